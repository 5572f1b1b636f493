"""A change as the warnings read it: its files, its moves, and its source files parsed."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath
from typing import TypeVar

from ralph_bot.attempt.verify.changes import read_edits
from ralph_bot.git.objects import ABSENT, Objects
from ralph_bot.grouping import grouped
from ralph_bot.loop.model.result import CheckWarning, WarningKind
from ralph_bot.project.source_files import Match, Source
from ralph_bot.project.syntax_trees import language_of

# A program wrote a file that is larger, and searching it could take minutes.
MAX_FILE_BYTES = 500_000
MAX_LINE_LENGTH = 5000
MAX_WARNINGS_OF_A_KIND = 5

_SHORT_FILE_LINES = 20
_NOT_WRITTEN_HERE = re.compile(r"(?:^|/)(?:_?vendor|third_party|node_modules|dist)/|\.min\.js$|\.pb\.go$|_pb2\.py$")
_FIXTURE = re.compile(r"(?:^|/)(?:testdata|(?:__)?fixtures?(?:__)?|(?:tests?|spec)/(?:.+/)?(?:data|files|resources))/")

M = TypeVar("M", bound=Match)


class Diff:
    def __init__(self, objects: Objects, start: str, tree: str, request: str) -> None:
        """`request` is the text of the issue, the story and the notes."""
        self.objects, self.tree, self.request, self.files = objects, tree, request, objects.changes(start, tree)
        own = [file for file in self.files if not is_fixture(file.name) and not _NOT_WRITTEN_HERE.search(file.name)]
        edits = read_edits(objects, (file for file in own if language_of(file.name)), MAX_FILE_BYTES)
        edits = {file: edit for file, edit in edits.items() if not _has_a_long_line(f"{edit.old}\n{edit.new}")}
        self.old = [Source(edit.path, edit.old) for edit in edits.values()]
        self.new = [Source(edit.path, edit.new) for edit in edits.values()]
        self.unread = [file.name for file in own if file.new_mode != ABSENT and file not in edits]
        # The changed lines of each path, and the old path of each moved file by its new one. A move changes no lines.
        self.lines = {file.path: file.lines for file in self.files}
        self.moved_from: dict[str, str] = {}
        if any(file.new_mode == ABSENT for file in self.files) and any(file.old_mode == ABSENT for file in self.files):
            self._find_moves(start)

    def _find_moves(self, start: str) -> None:
        fields = self.objects.git.paths("diff-tree", "-r", "-M40%", "--diff-filter=R", "--numstat", start, self.tree)
        for counts, old, new in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
            added, removed = (int(number) if number.isdigit() else 0 for number in counts.split("\t")[:2])
            # Two short files are often alike only in their imports.
            is_alike = self.lines[old] >= _SHORT_FILE_LINES or removed <= self.lines[old] / 10
            if is_alike or PurePosixPath(old).stem == PurePosixPath(new).stem:
                self.moved_from[new] = old
                self.lines |= {old: 0, new: added + removed}

    def added(self, search: Callable[[Source], Iterable[M]]) -> list[M]:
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


def _has_a_long_line(text: str) -> bool:
    return any(len(line) > MAX_LINE_LENGTH for line in text.split("\n"))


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
