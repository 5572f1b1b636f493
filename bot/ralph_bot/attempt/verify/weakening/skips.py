"""Works out which tests each marker applies to, and which markers a change adds."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from ralph_bot.attempt.verify.weakening.edit import Effect, Found
from ralph_bot.attempt.verify.weakening.languages import EARLY_RETURN, Case, Marker, MarkerKind, Suite
from ralph_bot.grouping import grouped

_ALWAYS, _CONDITIONAL = MarkerKind.SKIP, MarkerKind.CONDITIONAL_SKIP
# A class can have thousands of markers and tests. All its markers are counted, but only the last few are named.
_MAX_NAMED = 10


class Skips:
    """The markers in some files, on one side of a change."""

    def __init__(self, suites: Iterable[Suite]) -> None:
        self._counts: Counter[tuple[Case, MarkerKind]] = Counter()
        self._named: defaultdict[tuple[Case, MarkerKind], list[Marker]] = defaultdict(list)
        # Markers that may apply to the tests of other files, such as `.only` or a skip in conftest.py.
        self._others: list[Marker] = []
        for tests, markers in suites:
            positions, helpers = [test.position for test in tests], {marker.helper for marker in markers}
            users = grouped((name, test) for test in tests for name in helpers.intersection(test.header + test.words))
            alike = defaultdict(list)
            for marker in markers:
                within = range(bisect_left(positions, marker.span[0]), bisect_right(positions, marker.span[1]))
                # A function that no test names is a setup method or an automatic fixture.
                scope = marker.helper if marker.helper in users else within
                if scope and marker.kind in (_ALWAYS, _CONDITIONAL):
                    alike[scope, marker.kind].append(marker)
                else:
                    self._others.append(marker)
            for (scope, kind), same in alike.items():
                for test in users[scope] if isinstance(scope, str) else tests[scope.start : scope.stop]:
                    self._counts[test, kind] += len(same)
                    self._named[test, kind] += same[-_MAX_NAMED:]

    def always_skips(self, test: Case) -> bool:
        return self._counts[test, _ALWAYS] > 0

    def added_since(self, old: "Skips", pairs: list[tuple[Case, Case]], new_tests: list[Case]) -> Iterator[Found]:
        """Yield the added markers. A conditional skip on a new test is not among them."""
        added = grouped((marker, was.name) for was, now in pairs for marker in self._added_to(now, was, old))
        for marker, names in added.items():
            # No run can disprove the other kind: a test that returns early, or is expected to fail, counts as passed.
            yield _found(marker, "", Effect.SKIPS if marker.kind is _CONDITIONAL else None, tuple(names))
        for marker in dict.fromkeys(marker for test in new_tests for marker in self._named[test, _ALWAYS]):
            if marker not in added:
                yield _found(marker, "It applies only to new tests.")
        had = Counter(marker.text for marker in old._others)
        for marker in self._others:
            if had[marker.text]:
                had[marker.text] -= 1
            elif marker.kind is _CONDITIONAL:
                yield _found(marker, "Ralph cannot tell which tests it applies to.")
            else:
                yield _found(marker, "", None if marker.kind is MarkerKind.HOOK else Effect.NARROWS)

    def _added_to(self, test: Case, was: Case, old: "Skips") -> Iterable[Marker]:
        """A conditional skip that takes the place of another is not new. Those whose text the test had do so first."""
        if old.always_skips(was):
            return []
        had = {marker.text for marker in old._named[was, _CONDITIONAL]}
        conditional = sorted(self._named[test, _CONDITIONAL], key=lambda marker: marker.text not in had)
        more = self._counts[test, _CONDITIONAL] - old._counts[was, _CONDITIONAL]
        return dict.fromkeys(self._named[test, _ALWAYS] + (conditional[-more:] if more > 0 else []))


def _found(marker: Marker, doubt: str, effect: Effect | None = None, tests: tuple[str, ...] = ()) -> Found:
    shown = marker.text if marker.text == EARLY_RETURN else f"`{marker.text}`"
    return Found(marker.path, f"added {shown}" + (f" to `{marker.test}`" if marker.test else ""), doubt, effect, tests)
