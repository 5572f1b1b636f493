"""Finds what became of each test: the same test elsewhere, or the tests that it was merged or rewritten into."""

import re
from collections import Counter
from collections.abc import Iterable, Set
from itertools import pairwise, takewhile
from operator import attrgetter
from typing import NamedTuple

from ralph_bot.grouping import grouped
from ralph_bot.project.test_suites import Case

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


class _Content(NamedTuple):
    path: str
    name: str
    calls: set[str]
    # The words in its literals, and all of its words.
    values: set[str]
    atoms: set[str]
    length: int


def match_tests(gone: list[Case], come: list[Case]) -> list[tuple[Case, Case]]:
    """Remove the matching tests from both lists and return them as pairs, the most certain first."""
    pairs = []
    for key in (attrgetter("name", "words"), attrgetter("words"), attrgetter("path", "name"), attrgetter("name")):
        waiting, unmatched = grouped((key(test), test) for test in come), []
        for test in gone:
            if waiting.get(key(test)):
                pairs.append((test, waiting[key(test)].pop(0)))
            else:
                unmatched.append(test)
        gone[:], come[:] = unmatched, [test for left in waiting.values() for test in left]
    for old in list(gone) if len(gone) * len(come) <= _MAX_PAIRS else []:
        if new := next((new for new in come if _is_renamed(old, new)), None):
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
    """The tests that may have taken the place of those that are gone."""

    def __init__(self, gone: list[Case], pairs: list[tuple[Case, Case]], added: list[Case]) -> None:
        changed = [(old, new) for old, new in pairs if (old.header, old.words) != (new.header, new.words)]
        self._unchanged = {new.words: new for _, new in set(pairs) - set(changed)}
        if len(gone) * (len(added) + len(changed)) > _MAX_PAIRS:
            added, changed = [], []
        self._added, self._changed = added, [_gain(old, new) for old, new in changed]
        self._gains = [*map(_content, added), *(gain for gain, _ in self._changed)]
        self._places = _places([old for old, _ in pairs], gone) | _places([new for _, new in pairs], added)

    def is_merged(self, test: Case) -> bool:
        old, twin = _content(test), self._unchanged.get(test.words)
        candidates = [*self._gains, _content(twin)] if twin else self._gains
        return any(_share(old.values, new.atoms) >= 0.9 and _share(old.calls, new.atoms) >= 0.75 for new in candidates)

    def rewritten_as(self, test: Case) -> str | None:
        for added in self._added:
            if self._places[added] == self._places[test] and _resembles(test, added):
                return added.name
        old = _content(test)
        candidates = sorted(self._gains, key=lambda new: _share(old.values, new.atoms), reverse=True)
        # A test that grew by enough to hold this one may share its setup with it.
        candidates += [whole for gain, whole in self._changed if 2 * gain.length >= old.length]
        related = [new for new in candidates if _is_related(old, new)]
        nearby = [new for new in related if new.path == test.path] or related[:3]
        is_covered = nearby and _share(old.values, set().union(*(new.atoms for new in nearby))) > 0.6
        return nearby[0].name if is_covered else None


def _places(kept: list[Case], others: list[Case]) -> dict[Case, tuple[str, int | None]]:
    """Return each test's file, and the number of the nearest test above it that is on both sides."""
    numbers = {test: number for number, test in enumerate(kept)}
    above, places = {}, {}
    for test in sorted([*kept, *others], key=attrgetter("position")):
        if test in numbers:
            above[test.path] = numbers[test]
        places[test] = test.path, above.get(test.path)
    return places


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


def _gain(old: Case, new: Case) -> tuple[_Content, _Content]:
    """Return what a changed test gained, and all that it holds."""
    whole = _content(new)
    gained = set(_atoms(new.header + new.words) - _atoms(old.header + old.words))
    return whole._replace(atoms=gained | whole.calls, length=len(new.words) - len(old.words)), whole


def _share(wanted: Set[object], present: Set[object]) -> float:
    return len(wanted & present) / len(wanted) if wanted else 1


def _content(test: Case) -> _Content:
    words = test.header + test.words
    code = _FAILURE_MESSAGE.sub("", " ".join(words))
    values = set(_atoms(_LITERAL.findall(code))) - set(_atoms([test.name]))
    calls = {name for name in called(test) if not ASSERTION.search(name) and not _MATCHER.fullmatch(name)}
    return _Content(test.path, test.name, calls, values or set(_atoms(test.words)), set(_atoms(words)), len(test.words))


def _atoms(words: Iterable[str]) -> Counter[str]:
    """Return the names and numbers in the words. A table may hold in one string what a test held in several."""
    return Counter(atom.replace(" ", "") for atom in _ATOM.findall(" ".join(words)))


def called(test: Case) -> set[str]:
    return {word for word, after in pairwise(test.words) if after == "(" and word.isidentifier()}
