"""Warns about whole files: those that are deleted, scratch files, new dependencies, and a change that is too large."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from posixpath import basename

from ralph_bot.attempt.publish.policy import LOCK_FILES, compiled
from ralph_bot.attempt.verify.changes import read_edits
from ralph_bot.attempt.verify.diff.model import MAX_FILE_BYTES, MAX_WARNINGS_OF_A_KIND, Diff, is_fixture
from ralph_bot.git.objects import ABSENT
from ralph_bot.loop.model.result import CheckWarning, WarningKind
from ralph_bot.project import manifests
from ralph_bot.project.path_kinds import is_test
from ralph_bot.text.messages.numbers import count, listed

MAX_LINES = 500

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


def find(diff: Diff) -> Iterator[CheckWarning]:
    moved = set(diff.moved_from.values())
    if deleted := [file.name for file in diff.files if file.new_mode == ABSENT and file.path not in moved]:
        yield _listing(WarningKind.DELETED_FILE, f"The change deletes {count(len(deleted), 'file')}:", deleted)
    new = [file.name for file in diff.files if file.old_mode == ABSENT]
    if scratch := [path for path in new if _is_scratch(path, diff) and not diff.asks_for(basename(path))]:
        what = f"The change adds {'scratch files' if scratch[1:] else 'a scratch file'} that nobody asked for:"
        yield _listing(WarningKind.SCRATCH_FILE, what, scratch).replace(advice=_ADVICE)
    lines = _lines_to_review(diff)
    if (total := lines.total()) > MAX_LINES:
        largest = lines.most_common(5)
        size = f"{total:,} changed lines outside tests and lock files"
        message = f"The change is large: {size}, most in `{largest[0][0]}`."
        detail = "\n".join(f"{path}: {number:,}" for path, number in largest)
        yield CheckWarning(kind=WarningKind.LARGE_CHANGE, message=message, detail=detail)


def new_dependencies(diff: Diff) -> tuple[list[CheckWarning], list[str]]:
    """Return the warnings, and the manifests that cannot be read. A dependency that only moves is not new."""
    files = [file for file in diff.files if manifests.reader(file.name) and not is_fixture(file.name)]
    known: set[str] = set()
    declared, warnings = {}, []
    for path, old, new in read_edits(diff.objects, files, MAX_FILE_BYTES).values():
        before, after = manifests.dependencies(path, old), manifests.dependencies(path, new)
        if before is not None and after is not None:
            known |= before
            declared[path] = after
    for path, names in declared.items():
        if added := sorted(names - known):
            known |= names
            what = f"`{path}` adds the {'dependencies' if added[1:] else 'dependency'}"
            warnings.append(_listing(WarningKind.DEPENDENCY, what, added, most=8))
    return warnings[:MAX_WARNINGS_OF_A_KIND], [file.name for file in files if file.name not in declared]


def _listing(kind: WarningKind, what: str, names: list[str], most: int = 3) -> CheckWarning:
    detail = "\n".join(names) if names[most:] else ""
    return CheckWarning(kind=kind, message=f"{what} {listed(names, most=most)}.", detail=detail)


def _lines_to_review(diff: Diff) -> Counter[str]:
    lock_files = compiled(*LOCK_FILES)
    files = (file for file in diff.files if not (is_test(file.name) or lock_files.match_file(basename(file.name))))
    # Rust's tests may be in the same file as the code.
    pairs = zip(diff.old, diff.new, strict=True)
    tests = Counter({new.path: abs(len(new.test_lines) - len(old.test_lines)) for old, new in pairs})
    return Counter({file.name: diff.lines[file.path] for file in files}) - tests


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
