"""Lists the dependencies that a change adds to the project's manifests."""

from ralph_bot.attempt.models import Evidence
from ralph_bot.attempt.verify.diff.model import MAX_FILE_BYTES, MAX_WARNINGS_OF_A_KIND, Diff, is_fixture
from ralph_bot.attempt.verify.file_texts import contents
from ralph_bot.decoding import decode_leniently
from ralph_bot.loop.model.result import CheckWarning, WarningKind
from ralph_bot.project import manifests
from ralph_bot.text.messages.numbers import listed


def find(diff: Diff) -> Evidence:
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
