"""Works out which tests each marker applies to, and which markers a change adds."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator

from ralph_bot.work.verify.weakening.cases import EARLY_RETURN, Case, Marker, MarkerKind, Suite
from ralph_bot.work.verify.weakening.edit import Effect, Found
from ralph_bot.work.verify.weakening.matching import Placed

_SKIPS = (MarkerKind.SKIP, MarkerKind.CONDITIONAL_SKIP)


class Skips:
    """The markers in some files, on one side of a change."""

    def __init__(self, suites: dict[str, Suite]) -> None:
        self._on_tests: defaultdict[tuple[str, int], Counter[Marker]] = defaultdict(Counter)
        # Markers that may apply to the tests of other files, such as `.only` or a skip in conftest.py.
        self._others: list[tuple[str, Marker]] = []
        for path, suite in suites.items():
            tests = sorted(suite.tests, key=_position)
            users = _users(suite)
            for marker, count in Counter(suite.markers).items():
                first, last = marker.span
                within = tests[bisect_left(tests, first, key=_position) : bisect_right(tests, last, key=_position)]
                # A function that no test names is a setup method or an automatic fixture.
                covered = (users.get(marker.helper) or within) if marker.kind in _SKIPS else []
                for test in covered:
                    self._on_tests[path, test.position][marker] += count
                if not covered:
                    self._others += [(path, marker)] * count

    def always_skips(self, placed: Placed) -> bool:
        return any(marker.kind is MarkerKind.SKIP for marker in self._on(placed))

    def added_since(self, old: "Skips", pairs: list[tuple[Placed, Placed]], new_tests: list[Placed]) -> list[Found]:
        """Return the added markers. A conditional skip on a new test is not among them."""
        newly_skipped: defaultdict[tuple[str, Marker], list[str]] = defaultdict(list)
        for before, after in pairs:
            if not old.always_skips(before):
                for marker in _added(old._on(before), self._on(after)):
                    newly_skipped[after[0], marker].append(before[1].name)
        # No run can disprove the other kind: a test that returns early, or is expected to fail, is reported as passed.
        found = [
            Found(
                path,
                _describe(marker),
                "",
                Effect.SKIPS if marker.kind is MarkerKind.CONDITIONAL_SKIP else None,
                tuple(names),
            )
            for (path, marker), names in newly_skipped.items()
        ]
        on_new_tests = dict.fromkeys((placed[0], marker) for placed in new_tests for marker in self._on(placed))
        found += [
            Found(path, _describe(marker), "It applies only to new tests.")
            for path, marker in on_new_tests
            if marker.kind is MarkerKind.SKIP and (path, marker) not in newly_skipped
        ]
        return found + list(self._others_added(old))

    def _on(self, placed: Placed) -> Counter[Marker]:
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


def _position(test: Case) -> int:
    return test.position


def _users(suite: Suite) -> dict[str, list[Case]]:
    """Return the tests that name each function that holds a marker."""
    helpers, users = {marker.helper for marker in suite.markers} - {""}, defaultdict(list)
    for test in suite.tests if helpers else ():
        for name in helpers.intersection(test.header + test.words):
            users[name].append(test)
    return users


def _added(old: Counter[Marker], new: Counter[Marker]) -> list[Marker]:
    """Return a test's new markers. One that takes the place of another of its kind is not new."""
    had, texts = Counter(marker.kind for marker in old.elements()), {marker.text for marker in old}
    added = []
    for marker in sorted(new.elements(), key=lambda marker: marker.text not in texts):
        had[marker.kind] -= 1
        if had[marker.kind] < 0:
            added.append(marker)
    return added


def _describe(marker: Marker) -> str:
    shown = marker.text if marker.text == EARLY_RETURN else f"`{marker.text}`"
    return f"added {shown}" + (f" to `{marker.test}`" if marker.test else "")
