"""A change as the warnings read it: its files, its moves, and its source files parsed."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from ralph_bot.attempt.verify.changes import contents
from ralph_bot.decoding import decode_leniently
from ralph_bot.git.objects import ABSENT, Changed, Objects
from ralph_bot.grouping import grouped
from ralph_bot.loop.model.result import CheckWarning, WarningKind
from ralph_bot.project.source_files import Match, Source
from ralph_bot.project.syntax_trees import is_unsupported, language_of
from ralph_bot.text.messages.numbers import listed

MAX_FILE_BYTES = 500_000
MAX_LINE_BYTES = 5000
MAX_WARNINGS_OF_A_KIND = 5

_SHORT_FILE_LINES = 20
_NOT_WRITTEN_HERE = re.compile(r"(?:^|/)(?:_?vendor|third_party|node_modules|dist)/|\.min\.js$|\.pb\.go$|_pb2\.py$")
_FIXTURE = re.compile(r"(?:^|/)(?:testdata|(?:__)?fixtures?(?:__)?|(?:tests?|spec)/(?:.+/)?(?:data|files|resources))/")


@dataclass(frozen=True)
class Diff:
    objects: Objects
    tree: str
    files: Sequence[Changed]
    # The changed lines of each path, and the old path of each moved file by its new one. A move changes no lines.
    lines: dict[str, int]
    moved_from: dict[str, str]
    # The changed source files, before and after.
    old: Sequence[Source]
    new: Sequence[Source]
    # The issue, the story and the notes.
    request: str
    not_checked: tuple[str, ...]

    def added(self, search: Callable[[Source], Iterable[Match]]) -> list[Match]:
        """Return what the search finds after the change and not before. Moved or reformatted code is not new."""
        if not (after := [match for source in self.new for match in search(source)]):
            return []
        before = [match for source in self.old for match in search(source)]
        # Of several equal matches, the one in a function that had none is the new one.
        places = {(match.words, match.function) for match in before}
        after.sort(key=lambda match: (match.words, match.function) not in places)
        remaining, added = Counter(match.words for match in before), []
        for match in after:
            remaining[match.words] -= 1
            if remaining[match.words] < 0:
                added.append(match)
        return sorted(added, key=lambda match: (match.source.path, match.line))

    def asks_for(self, words: str) -> bool:
        return bool(re.search(rf"(?<!\w){re.escape(words)}(?!\w)", self.request, re.IGNORECASE))


def read_diff(objects: Objects, start: str, tree: str, request: str) -> Diff:
    files = objects.changes(start, tree)
    written = [file for file in files if not is_fixture(file.name) and not _NOT_WRITTEN_HERE.search(file.name)]
    readable = [file for file in written if language_of(file.name)]
    old, new, too_large = [], [], []
    for file, before, after in contents(objects, readable):
        if _is_readable(before) and _is_readable(after):
            old.append(Source(file.name, decode_leniently(before)))
            new.append(Source(file.name, decode_leniently(after)))
        elif after:
            too_large.append(file.name)
    unsupported = [file.name for file in written if file.new_mode != ABSENT and is_unsupported(file.name)]
    reasons = {
        "the file or one of its lines is too long": too_large,
        "Ralph cannot read that language": unsupported,
    }
    not_checked = tuple(
        f"Stubs and special cases in {listed(paths)}: {reason}." for reason, paths in reasons.items() if paths
    )
    return Diff(objects, tree, files, *_with_moves(objects, start, tree, files), old, new, request, not_checked)


def _is_readable(data: bytes) -> bool:
    """A program wrote a file that is larger, and searching it could take minutes."""
    return len(data) <= MAX_FILE_BYTES and all(len(line) <= MAX_LINE_BYTES for line in data.splitlines())


def _with_moves(
    objects: Objects, start: str, tree: str, files: Sequence[Changed]
) -> tuple[dict[str, int], dict[str, str]]:
    lines, moved_from = {file.path: file.lines for file in files}, {}
    if any(file.new_mode == ABSENT for file in files) and any(file.old_mode == ABSENT for file in files):
        fields = objects.git.paths("diff-tree", "-r", "-M40%", "--diff-filter=R", "--numstat", start, tree)
        for counts, old, new in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
            added, removed = (int(number) if number.isdigit() else 0 for number in counts.split("\t")[:2])
            # Two short files are often alike only in their imports.
            is_alike = lines[old] >= _SHORT_FILE_LINES or removed <= lines[old] / 10
            if is_alike or PurePosixPath(old).stem == PurePosixPath(new).stem:
                moved_from[new] = old
                lines |= {old: 0, new: added + removed}
    return lines, moved_from


def is_fixture(path: str) -> bool:
    """Return whether the file is a test's input, which may hold anything."""
    return bool(_FIXTURE.search(path))


def warnings_by_file(kind: WarningKind, matches: Iterable[Match], what: str, advice: str) -> list[CheckWarning]:
    """Return one warning for each file. `what` continues a sentence that begins with its path."""
    by_path = grouped((match.source.path, match) for match in matches)
    warnings = []
    for path, found in list(by_path.items())[:MAX_WARNINGS_OF_A_KIND]:
        lines = list(dict.fromkeys(str(match.line) for match in found))
        where = f"lines {', '.join(lines[:5])}{' and more' if lines[5:] else ''}" if lines[1:] else f"line {lines[0]}"
        message = f"`{path}` {what} ({where})."
        detail = "\n".join(match.excerpt for match in found[:10])
        warnings.append(CheckWarning(kind=kind, message=message, detail=detail, advice=advice))
    return warnings
