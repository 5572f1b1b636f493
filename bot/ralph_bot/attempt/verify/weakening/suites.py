"""Tests that a change deletes, empties, skips or focuses. One that is moved, renamed or merged is still there."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import filterfalse

from ralph_bot.attempt.verify.changes import Edit
from ralph_bot.attempt.verify.weakening.findings import Effect, Found
from ralph_bot.attempt.verify.weakening.matching import ASSERTION, Successors, called, match_tests
from ralph_bot.attempt.verify.weakening.permissions import to_suppress
from ralph_bot.grouping import grouped
from ralph_bot.project.path_kinds import is_code, is_source
from ralph_bot.project.test_suites import EARLY_RETURN, Case, Marker, MarkerKind, Suite, read_suite

_NAME = re.compile(r"\w+")
_VACUOUS = re.compile(
    r"(?i)(?:assert(?: \. ok|true| !)? \( true \)|assert true\b|expect \( true \) \. \w+ \( (?:true )?\))"
)
# This is stricter than ASSERTION, which the name of the tested function may match.
_CHECKS = re.compile(
    r"(?i)\b(?:assert|raises|warns|should(?: \.|_?be|_panic)|must_|refute|require \.|pytest \. fail|expect\w+ [(<])"
    r"|[)>] \. (?:to(?:Be|Equal|Strict|Match|Have|Contain|Throw|Satisfy|\b)|not\b|resolves|rejects|expect \( \d)"
    r"|\bt \. (?:error|fatal|fail|is|not|deep|true|false|throws|equal|ok|snapshot)|\bverify \( \w+ \) \."
)
_DEFINED = re.compile(r"\b(?:def|function|func|fn|const|void) (\w+)")
_SILENCER = re.compile(
    r"^[ \t]*(# *(?:ruff|flake8): *noqa$|# *mypy: *ignore-errors|# *pylint: *skip-file|// *@ts-nocheck"
    r"|/\* *eslint-disable *\*/|//go:build +ignore|//nolint:all|#!\[allow\((?:warnings|clippy::all)\)\])",
    re.MULTILINE,
)
_BUILD_TAG = re.compile(r"^//(?:go:build| \+build) +\S+", re.MULTILINE)
_ALWAYS, _CONDITIONAL = MarkerKind.SKIP, MarkerKind.CONDITIONAL_SKIP
# A class can have thousands of markers and tests. All its markers are counted, but only the last few are named.
_MAX_NAMED = 10


def weakened(edits: list[Edit]) -> list[Found]:
    before = [read_suite(edit.path, edit.old) for edit in edits]
    after = [read_suite(edit.path, edit.new) for edit in edits]
    gone, come = ([test for suite in side for test in suite.tests] for side in (before, after))
    pairs, old_skips, skips = match_tests(gone, come), Skips(before), Skips(after)
    found = []
    if gone:
        # A test that is always skipped takes the place of no other.
        added = [test for test in come if not skips.always_skips(test)]
        successors = Successors(gone, [pair for pair in pairs if not skips.always_skips(pair[1])], added)
        removed, with_new_tests = _removed_names(edits), {test.path for test in added}
        for test in filterfalse(successors.is_merged, gone):
            doubt = ""
            if (successor := successors.rewritten_as(test)) is not None:
                doubt = f"It may have been rewritten as `{successor}`."
            elif old_skips.always_skips(test):
                doubt = "It was already skipped."
            elif test.path in with_new_tests and (obsolete := called(test) & removed):
                doubt = f"It called `{min(obsolete)}`, which the change removes, and the file has new tests."
            found.append(Found(test.path, f"deleted the test `{test.name}`", doubt, Effect.DELETES, (test.name,)))
    found += [
        Found(new.path, f"removed every assertion from `{new.name}`")
        for old, new in pairs
        if _asserts(old) and not _asserts(new) and not _delegates(old, new)
    ]
    return [*found, *skips.added_since(old_skips, pairs, come), *_silenced(edits)]


def without_assertions(edits: list[Edit]) -> Iterator[Found]:
    """Report the new tests that only run code. That raises coverage, and shows little."""
    gone = [test for path, old, _ in edits for test in read_suite(path, old).tests]
    come = [test for path, _, new in edits for test in read_suite(path, new).tests]
    match_tests(gone, come)
    defined = {path: set(_DEFINED.findall(new)) for path, _, new in edits}
    for test in come:
        code = _VACUOUS.sub("", " ".join(test.header + test.words))
        if not (_CHECKS.search(code) or any(map(ASSERTION.search, called(test) & defined[test.path]))):
            yield Found(test.path, f"added the test `{test.name}`", "It asserts nothing.")


def _removed_names(edits: list[Edit]) -> set[str]:
    """Return the names that the changed code held, and that no changed file holds any more."""
    before = {word for path, old, _ in edits if is_source(path) and is_code(path) for word in _NAME.findall(old)}
    return before.difference(*(_NAME.findall(edit.new) for edit in edits))


def _asserts(test: Case) -> bool:
    return bool(ASSERTION.search(_VACUOUS.sub("", " ".join(test.words))))


def _delegates(old: Case, new: Case) -> bool:
    """Return whether the test calls something new, to which its assertions may have moved."""
    return any(
        not ASSERTION.search(name) and name not in ("print", "log", "Log", "ok", "toBe")
        for name in called(new) - set(old.words)
    )


def _silenced(edits: list[Edit]) -> list[Found]:
    return [
        Found(path, f"added `{marker}` for the whole file", request=to_suppress(marker))
        for path, old, new in edits
        if old and is_source(path)
        for marker in sorted(_silencers(path, new, old) - _silencers(path, old, old))
    ]


def _silencers(path: str, text: str, old: str) -> set[str]:
    """Return the markers that silence a whole file. A first build tag excludes a Go test from `go test`."""
    tags = _BUILD_TAG.findall(text) if path.endswith("_test.go") and not _BUILD_TAG.search(old) else []
    return {*_SILENCER.findall(text), *tags}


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
