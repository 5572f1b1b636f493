"""Finds what became of each test: the same test elsewhere, or the tests that it was merged or rewritten into."""

import re
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Set
from enum import Enum, auto
from itertools import pairwise, takewhile
from typing import NamedTuple

from ralph_bot.attempt.verify.weakening.cases import Case
from ralph_bot.grouping import grouped

ASSERTION = re.compile(
    r"(?i)assert|expect|should|require|raises|verify|check|must_|refute|\bt \. (?:error|fatal|fail|is|deep)|panic"
)
# Beyond this many pairs, only a test with the same name or the same body counts as the same test.
_MAX_PAIRS = 40_000
# Calls that say how a test checks its result, and not what it tests.
_MATCHER = re.compile(r"(?:to[A-Z]|is[A-Z]|Error|Fatal|\w*[eE]qual)\w*|if|for|func|function|async|in|ok|Run")
_FAILURE_MESSAGE = re.compile(r'\b(?:Errorf?|Fatalf?|Logf?|fail) \( "[^"]*"')
_LITERAL = re.compile(r'"[^"]*"|`[^`]*`|(?:- |\b)\d\w*|\b(?:[tT]rue|[fF]alse|None|null|nil)\b')
_ATOM = re.compile(r"(?:- ?(?=\d))?\w+")
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_FILLER = frozenset(("test", "should", "a", "an", "the", "it", "is"))

# A test, with the path of its file.
Placed = tuple[str, Case]


class Fate(Enum):
    MERGED = auto()
    REWRITTEN = auto()
    DELETED = auto()


class _Content(NamedTuple):
    path: str
    name: str
    calls: set[str]
    # The words in its literals, and all of its words.
    values: set[str]
    atoms: set[str]
    length: int


def match_tests(gone: list[Placed], come: list[Placed]) -> list[tuple[Placed, Placed]]:
    """Remove the matching tests from both lists and return them as pairs, the most certain first."""
    keys: tuple[Callable[[Placed], object], ...] = (
        lambda placed: placed[1],
        lambda placed: placed[1].words,
        lambda placed: (placed[0], placed[1].name),
        lambda placed: placed[1].name,
    )
    pairs = []
    for key in keys:
        waiting = grouped((key(placed), placed) for placed in come)
        unmatched = []
        for placed in gone:
            if waiting.get(key(placed)):
                pairs.append((placed, waiting[key(placed)].pop(0)))
            else:
                unmatched.append(placed)
        gone[:], come[:] = unmatched, [placed for left in waiting.values() for placed in left]
    for old in list(gone) if len(gone) * len(come) <= _MAX_PAIRS else []:
        if new := next((new for new in come if _is_renamed(old[1], new[1])), None):
            pairs.append((old, new))
            gone.remove(old)
            come.remove(new)
    return pairs


def _is_renamed(old: Case, new: Case) -> bool:
    """Return whether the body only grew, or had one identifier renamed. Mere similarity is not enough."""
    if len(old.words) == len(new.words):
        swaps = {pair for pair in zip(old.words, new.words, strict=True) if pair[0] != pair[1]}
        return len(swaps) == 1 and all(word.isidentifier() for word in swaps.pop())
    if not 0 < len(old.words) < len(new.words):
        return False
    kept = _common_length(old.words, new.words) + _common_length(reversed(old.words), reversed(new.words))
    # Words were added in one place, or at both ends. No word holds a line break.
    return kept >= len(old.words) or "\n".join(("", *old.words, "")) in "\n".join(("", *new.words, ""))


def _common_length(old: Iterable[str], new: Iterable[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, old, new)))


class Successors:
    """The tests that may have taken the place of one that is gone."""

    def __init__(self, pairs: list[tuple[Placed, Placed]], added: list[Placed]) -> None:
        self._added = added
        self._changed, self._unchanged = [], {}
        # The tests that are on both sides, as (position, pair number) in each file: before, and after.
        self._kept: tuple[dict[str, list[tuple[int, int]]], ...] = (defaultdict(list), defaultdict(list))
        for number, pair in enumerate(pairs):
            (_, old), (path, new) = pair
            if (old.header, old.words) == (new.header, new.words):
                self._unchanged[new.words] = path, new
            else:
                self._changed.append(_gain(old, path, new))
            for kept, (file, test) in zip(self._kept, pair, strict=True):
                insort(kept[file], (test.position, number))
        self._new = [_content(*placed) for placed in added]

    def fates(self, gone: list[Placed]) -> list[tuple[Fate, str]]:
        """Return the fate of each test, with the name of the test that took its place."""
        if len(gone) * (len(self._new) + len(self._changed)) > _MAX_PAIRS:
            return [(Fate.DELETED, "")] * len(gone)
        return [self._fate(path, test) for path, test in gone]

    def _fate(self, path: str, test: Case) -> tuple[Fate, str]:
        old, twin = _content(path, test), self._unchanged.get(test.words)
        candidates = [*self._new, *(gain for gain, _ in self._changed), *([_content(*twin)] if twin else [])]
        candidates.sort(key=lambda new: _share(old.values, new.atoms), reverse=True)
        for new in candidates:
            if _share(old.values, new.atoms) >= 0.9 and _share(old.calls, new.atoms) >= 0.75:
                return Fate.MERGED, new.name
        place = _place(self._kept[0], path, test)
        for placed in self._added:
            if _place(self._kept[1], *placed) == place and _resembles(test, placed[1]):
                return Fate.REWRITTEN, placed[1].name
        # A test that grew by enough to hold this one may share its setup with it.
        candidates += [whole for gain, whole in self._changed if 2 * gain.length >= old.length]
        related = [new for new in candidates if _is_related(old, new)]
        nearby = [new for new in related if new.path == path] or related[:3]
        if nearby and _share(old.values, set().union(*(new.atoms for new in nearby))) > 0.6:
            return Fate.REWRITTEN, nearby[0].name
        return Fate.DELETED, ""


def _place(kept: dict[str, list[tuple[int, int]]], path: str, test: Case) -> tuple[str, int]:
    """Return the test's file, and the number of the nearest test above it that is on both sides."""
    index = bisect_left(kept[path], (test.position, 0))
    return path, kept[path][index - 1][1] if index else -1


def _resembles(old: Case, new: Case) -> bool:
    """Return whether the names are much alike, or the bodies are, and are too long for that to be chance."""
    before, after = ({part.lower() for part in _NAME_PART.findall(test.name)} - _FILLER for test in (old, new))
    shared = len(before & after)
    if 2 * shared > len(before | after) or (shared >= 3 and 2 * shared >= len(before)):
        return True
    return len(old.words) >= 40 and _share(set(pairwise(old.words)), set(pairwise(new.words))) >= 0.6


def _is_related(old: _Content, new: _Content) -> bool:
    """Return whether two tests call mostly the same functions, or share too many values for that to be chance."""
    return _share(old.calls, new.atoms) >= 0.5 or (len(old.values) >= 5 and _share(old.values, new.atoms) >= 0.8)


def _gain(old: Case, path: str, new: Case) -> tuple[_Content, _Content]:
    """Return what a changed test gained, and all that it holds."""
    whole = _content(path, new)
    gained = set(_atoms(new.header + new.words) - _atoms(old.header + old.words))
    return whole._replace(atoms=gained | whole.calls, length=len(new.words) - len(old.words)), whole


def _share(wanted: Set[object], present: Set[object]) -> float:
    return len(wanted & present) / len(wanted) if wanted else 1


def _content(path: str, test: Case) -> _Content:
    words = test.header + test.words
    code = _FAILURE_MESSAGE.sub("", " ".join(words))
    values = set(_atoms(_LITERAL.findall(code))) - set(_atoms([test.name]))
    calls = {name for name in called(test) if not ASSERTION.search(name) and not _MATCHER.fullmatch(name)}
    return _Content(path, test.name, calls, values or set(_atoms(test.words)), set(_atoms(words)), len(test.words))


def _atoms(words: Iterable[str]) -> Counter[str]:
    """Return the names and numbers in the words. A table may hold in one string what a test held in several."""
    return Counter(atom.replace(" ", "") for atom in _ATOM.findall(" ".join(words)))


def called(test: Case) -> set[str]:
    return {word for word, after in pairwise(test.words) if after == "(" and word.isidentifier()}
