"""Warns about a change that is too large to review well."""

from ralph_bot.attempt.publish.policy import LOCK_FILES, compiled
from ralph_bot.attempt.verify.diff.model import Diff
from ralph_bot.loop.model.result import CheckWarning, WarningKind
from ralph_bot.project.path_kinds import is_test

MAX_LINES = 500


def find(diff: Diff) -> list[CheckWarning]:
    lock_files = compiled(*LOCK_FILES)
    lines = {
        file.name: diff.lines[file.path]
        for file in diff.files
        if not is_test(file.name) and not lock_files.match_file(file.name.rpartition("/")[2])
    }
    if sum(lines.values()) <= MAX_LINES:
        return []
    # Rust's tests may be in the same file as the code.
    for old, new in zip(diff.old, diff.new, strict=True):
        if new.path in lines:
            lines[new.path] = max(0, lines[new.path] - abs(len(new.test_lines) - len(old.test_lines)))
    if (total := sum(lines.values())) <= MAX_LINES:
        return []
    largest = sorted(lines, key=lambda path: -lines[path])[:5]
    message = f"The change is large: {total:,} changed lines outside tests and lock files, most in `{largest[0]}`."
    detail = "\n".join(f"{path}: {lines[path]:,}" for path in largest if lines[path])
    return [CheckWarning(kind=WarningKind.LARGE_CHANGE, message=message, detail=detail)]
