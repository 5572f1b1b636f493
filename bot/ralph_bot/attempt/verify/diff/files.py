"""Warns about whole files: those that are deleted, scratch files, new dependencies, and a change that is too large."""

import re
from pathlib import PurePosixPath

from ralph_bot.attempt.models import Evidence
from ralph_bot.attempt.publish.policy import LOCK_FILES, compiled
from ralph_bot.attempt.verify.changes import contents
from ralph_bot.attempt.verify.diff.model import MAX_FILE_BYTES, MAX_WARNINGS_OF_A_KIND, Diff, is_fixture
from ralph_bot.decoding import decode_leniently
from ralph_bot.git.objects import ABSENT
from ralph_bot.loop.model.result import CheckWarning, WarningKind
from ralph_bot.project import manifests
from ralph_bot.project.path_kinds import is_test
from ralph_bot.text.messages.numbers import count, listed


def deleted_files(diff: Diff) -> list[CheckWarning]:
    moved = set(diff.moved_from.values())
    paths = [file.name for file in diff.files if file.new_mode == ABSENT and file.path not in moved]
    if not paths:
        return []
    message = f"The change deletes {count(len(paths), 'file')}: {listed(paths)}."
    return [CheckWarning(kind=WarningKind.DELETED_FILE, message=message, detail="\n".join(paths) if paths[3:] else "")]


def new_dependencies(diff: Diff) -> Evidence:
    """A dependency that only moves between groups, or between the changed manifests, is not new."""
    files = [file for file in diff.files if manifests.reader(file.name) and not is_fixture(file.name)]
    known: set[str] = set()
    declared, unreadable = {}, []
    for file, old, new in contents(diff.objects, files):
        before, after = _names(file.name, old), _names(file.name, new)
        if before is None or after is None:
            unreadable.append(file.name)
        else:
            known |= before
            declared[file.name] = after
    warnings = []
    for path, names in declared.items():
        if added := sorted(names - known):
            known |= names
            message = f"`{path}` adds the {'dependencies' if added[1:] else 'dependency'} {listed(added, most=8)}."
            detail = "\n".join(added) if added[8:] else ""
            warnings.append(CheckWarning(kind=WarningKind.DEPENDENCY, message=message, detail=detail))
    reason = f"New dependencies in {listed(unreadable)}: the file is too large, or does not parse."
    return Evidence(warnings=tuple(warnings[:MAX_WARNINGS_OF_A_KIND]), not_checked=(reason,) if unreadable else ())


def _names(path: str, data: bytes) -> set[str] | None:
    return manifests.dependencies(path, decode_leniently(data)) if len(data) <= MAX_FILE_BYTES else None


MAX_LINES = 500


def large_change(diff: Diff) -> list[CheckWarning]:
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


_ADVICE = "Delete these files, unless the task needs them. Put a summary of your work in your report."
_BACKUP = re.compile(r"(?i)(?:\.(?:bak|backup|orig|rej|old|tmp|sw[op]|pyc)|~|(?:^|/)(?:\.DS_Store|nohup\.out))$")
_COPY = re.compile(r"(?i)(.+)(?:[._-](?:old|orig|original|bak|backup|fixed)| copy(?: \d+)?)(\.\w+)")
_LOG = re.compile(r"(?i)\.log$|(?:^|/)(?:debug|test)[_-]?(?:out|output|results?|log)\.(?:txt|json|xml)$")
# These names are scratch files only at the top of the repository.
_THROWAWAY = re.compile(
    r"(?i)(?:scratch|tmp|temp|repro|reproduce)(?:[_-][\w-]+|\d*)\.(?:py|[cm]?[jt]s|sh|txt|json|md)"
    r"|(?:debug|try|quick)[_-][\w-]+\.(?:py|[cm]?[jt]s|sh|txt|json)|debug\.(?:py|txt)"
    r"|(?:out|output|results?|stdout|stderr)\.txt|[\w-]+\.out|(?:tmp|temp|scratch)/.*"
)
_SUMMARY = re.compile(
    r"(?i:(?:[\w-]+[_-])?(?:summary|implementation|notes|report|plan|solution|fix|fixes|complete|walkthrough)\.(?:md|txt))"
    r"|(?i:implementation[\w-]*\.md|changes[_-]made\.md)|.*/[A-Z_]+_(?:SUMMARY|COMPLETE)\.md"
)
_RELEASE_NOTES = re.compile(r"(?i)release|upgrad|migrat")


def scratch_files(diff: Diff) -> list[CheckWarning]:
    new = [file.name for file in diff.files if file.old_mode == ABSENT]
    paths = [path for path in new if _is_scratch(path, diff) and not diff.asks_for(PurePosixPath(path).name)]
    if not paths:
        return []
    what = "a scratch file" if len(paths) == 1 else "scratch files"
    message = f"The change adds {what} that nobody asked for: {listed(paths)}."
    detail = "\n".join(paths) if paths[3:] else ""
    return [CheckWarning(kind=WarningKind.SCRATCH_FILE, message=message, detail=detail, advice=_ADVICE)]


def _is_scratch(path: str, diff: Diff) -> bool:
    if is_fixture(path):
        return False
    if _BACKUP.search(path):
        return True
    if path in diff.moved_from and not _COPY.fullmatch(path):
        return False
    if _LOG.search(path):
        return "/" not in path or not is_test(path)
    if (copy := _COPY.fullmatch(path)) and not is_test(path):
        return bool(diff.objects.files_under(diff.tree, copy[1] + copy[2]))
    if _SUMMARY.fullmatch(path) and not _RELEASE_NOTES.search(path):
        return not diff.asks_for(re.sub("[_-]", " ", PurePosixPath(path).stem))
    return bool(_THROWAWAY.fullmatch(path))
