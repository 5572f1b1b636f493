"""Works out which tests each marker applies to, and which markers a change adds."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import chain

from ralph_bot.attempt.verify.weakening.cases import EARLY_RETURN, Marker, MarkerKind, Suite
from ralph_bot.attempt.verify.weakening.edit import Effect, Found
from ralph_bot.attempt.verify.weakening.matching import Placed
from ralph_bot.grouping import grouped

_SKIPS = (MarkerKind.SKIP, MarkerKind.CONDITIONAL_SKIP)
# More than the number of markers in any file.
_LATER = 2**30


class _Group:
    """Markers that apply to the same tests, by their rank in the file. They are compared once for all of them."""

    def __init__(self, path: str, markers: dict[int, Marker]) -> None:
        self.path, self.markers, self.texts = path, markers, frozenset(marker.text for marker in markers.values())
        self.conditional = sorted(rank for rank in markers if markers[rank].kind is MarkerKind.CONDITIONAL_SKIP)


class Skips:
    """The markers in some files, on one side of a change."""

    def __init__(self, suites: dict[str, Suite]) -> None:
        self._on_tests: defaultdict[tuple[str, int], list[_Group]] = defaultdict(list)
        # Markers that may apply to the tests of other files, such as `.only` or a skip in conftest.py.
        self._others: list[tuple[str, Marker]] = []
        for path, suite in suites.items():
            positions, users = sorted(test.position for test in suite.tests), _users(suite)
            groups: defaultdict[str | range, dict[int, Marker]] = defaultdict(dict)
            for rank, marker in enumerate(Counter(suite.markers).elements()):
                within = range(bisect_left(positions, marker.span[0]), bisect_right(positions, marker.span[1]))
                # A function that no test names is a setup method or an automatic fixture.
                if marker.kind in _SKIPS and (scope := marker.helper if marker.helper in users else within):
                    groups[scope][rank] = marker
                else:
                    self._others.append((path, marker))
            for scope, markers in groups.items():
                group = _Group(path, markers)
                for position in users[scope] if isinstance(scope, str) else positions[scope.start : scope.stop]:
                    self._on_tests[path, position].append(group)

    def always_skips(self, placed: Placed) -> bool:
        return any(len(group.markers) > len(group.conditional) for group in self._on(placed))

    def added_since(self, old: "Skips", pairs: list[tuple[Placed, Placed]], new_tests: list[Placed]) -> list[Found]:
        """Return the added markers. A conditional skip on a new test is not among them."""
        newly_skipped = _added((a[1].name, old._on(a), self._on(b)) for a, b in pairs if not old.always_skips(a))
        # No run can disprove the other kind: a test that returns early, or is expected to fail, is reported as passed.
        found = [
            Found(path, _describe(marker), "", None if marker.kind is MarkerKind.SKIP else Effect.SKIPS, names)
            for (path, marker), names in newly_skipped.items()
        ]
        found += [
            Found(path, _describe(marker), "It applies only to new tests.")
            for path, marker in _added((placed[1].name, [], self._on(placed)) for placed in new_tests)
            if marker.kind is MarkerKind.SKIP and (path, marker) not in newly_skipped
        ]
        return found + list(self._others_added(old))

    def _on(self, placed: Placed) -> list[_Group]:
        return self._on_tests[placed[0], placed[1].position]

    def _others_added(self, old: "Skips") -> Iterator[Found]:
        had = Counter(marker.text for _, marker in old._others)
        for path, marker in self._others:
            had[marker.text] -= 1
            if had[marker.text] >= 0:
                continue
            if marker.kind is MarkerKind.HOOK:
                yield Found(path, _describe(marker))
            elif marker.kind is MarkerKind.CONDITIONAL_SKIP:
                yield Found(path, _describe(marker), "Ralph cannot tell which tests it applies to.")
            else:
                yield Found(path, _describe(marker), effect=Effect.NARROWS)


def _users(suite: Suite) -> dict[str, list[int]]:
    """Return the positions of the tests that name each function that holds a marker."""
    helpers = {marker.helper for marker in suite.markers} - {""}
    tests = suite.tests if helpers else ()
    return grouped((name, test.position) for test in tests for name in helpers.intersection(test.header + test.words))


def _added(tests: Iterable[tuple[str, list[_Group], list[_Group]]]) -> dict[tuple[str, Marker], tuple[str, ...]]:
    """Return each new marker with the names of its tests, given each test's name and its groups before and after.

    A conditional skip that takes the place of another is not new. Those whose text the test had take a place first.
    """
    shared, rerank = cache(lambda old, new: old.texts & new.texts), cache(_known_first)
    # Tests are collected by group, and by how many of the group's conditional skips take the place of an old one.
    batches: dict[tuple[_Group, int], tuple[int, list[str]]] = {}
    for number, (name, before, after) in enumerate(tests):
        groups = [rerank(new, frozenset(shared(old, new) for old in before)) for new in after]
        places = sum(len(old.conditional) for old in before)
        limit = places and bisect_left(range(2 * _LATER), places, key=partial(_count_before, groups))
        for group in groups:
            batches.setdefault((group, bisect_left(group.conditional, limit)), (number, []))[1].append(name)
    in_order = sorted(
        (number, rank, group, taken)
        for (group, taken), (number, _) in batches.items()
        for rank in group.markers.keys() - group.conditional[:taken]
    )
    added: defaultdict[tuple[str, Marker], dict[tuple[_Group, int], None]] = defaultdict(dict)
    for _, rank, group, taken in in_order:
        added[group.path, group.markers[rank]][group, taken] = None
    # Markers that are new for the same tests share one tuple of names.
    names = cache(lambda *keys: tuple(name for key in keys for name in batches[key][1]))
    return {marker: names(*keys) for marker, keys in added.items()}


def _known_first(group: _Group, texts: frozenset[frozenset[str]]) -> _Group:
    known = set(chain(*texts))
    return _Group(group.path, {rank + _LATER * (m.text not in known): m for rank, m in group.markers.items()})


def _count_before(groups: list[_Group], rank: int) -> int:
    return sum(bisect_left(group.conditional, rank) for group in groups)


def _describe(marker: Marker) -> str:
    shown = marker.text if marker.text == EARLY_RETURN else f"`{marker.text}`"
    return f"added {shown}" + (f" to `{marker.test}`" if marker.test else "")
