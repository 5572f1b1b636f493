"""Tests that a change deletes, empties, skips or focuses. One that is moved or renamed is still there."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import pairwise, takewhile

from ralph_bot.work.verify.weakening.edit import Edit, Found
from ralph_bot.work.verify.weakening.languages import Case, read_suite

_SOURCE = re.compile(r"\.(?:py|[cm]?[jt]sx?|go|rs|java|kt)$")
_ASSERTION = re.compile(
    r"(?i)assert|expect|should|require|raises|verify|check|\bt \. (?:error|fatal|fail|is|deep)|panic"
)
_VACUOUS = re.compile(
    r"(?i)(?:assert(?: \. ok|true| !)? \( true \)|assert true\b|expect \( true \) \. \w+ \( (?:true )?\))"
)
_SILENCER = re.compile(
    r"^[ \t]*(# *(?:ruff|flake8): *noqa$|# *mypy: *ignore-errors|# *pylint: *skip-file|// *@ts-nocheck"
    r"|/\* *eslint-disable *\*/|//go:build +ignore|//nolint:all|#!\[allow\((?:warnings|clippy::all)\)\])",
    re.MULTILINE,
)
_BUILD_TAG = re.compile(r"^//go:build +\S+", re.MULTILINE)
# Beyond this many pairs, only a test with the same name or the same body counts as the same test.
_MAX_PAIRS = 40_000

_Placed = tuple[str, Case]


def is_source(path: str) -> bool:
    return bool(_SOURCE.search(path))


def weakened(edits: list[Edit]) -> list[Found]:
    suites = [(edit.path, read_suite(edit.path, edit.old), read_suite(edit.path, edit.new)) for edit in edits]
    gone = [(path, test) for path, old, _ in suites for test in old.tests]
    come = [(path, test) for path, _, new in suites for test in new.tests]
    pairs = _match_tests(gone, come)
    found = [(path, f"deleted the test `{test.name}`") for path, test in gone]
    found += [
        (path, f"removed every assertion from `{new.name}`")
        for (_, old), (path, new) in pairs
        if _asserts(old) and not _asserts(new) and not _delegates(old, new)
    ]
    renamed = {old.name: new.name for (_, old), (_, new) in pairs}
    had = Counter((marker, renamed.get(test, test)) for _, old, _ in suites for marker, test in old.markers)
    for path, _, suite in suites:
        for marker, test in suite.markers:
            had[marker, test] -= 1
            if had[marker, test] < 0:
                shown = marker if marker.startswith("an ") else f"`{marker}`"
                found.append((path, f"added {shown}" + (f" to `{test}`" if test else "")))
    return found + _silenced(edits)


def _match_tests(gone: list[_Placed], come: list[_Placed]) -> list[tuple[_Placed, _Placed]]:
    """Remove the matching tests from both lists and return them as pairs, the most certain first."""
    keys: tuple[Callable[[_Placed], object], ...] = (
        lambda placed: placed[1],
        lambda placed: placed[1].words,
        lambda placed: (placed[0], placed[1].name),
        lambda placed: placed[1].name,
    )
    pairs = []
    for key in keys:
        waiting: dict[object, list[_Placed]] = {}
        for placed in come:
            waiting.setdefault(key(placed), []).append(placed)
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


def _asserts(test: Case) -> bool:
    return bool(_ASSERTION.search(_VACUOUS.sub("", " ".join(test.words))))


def _delegates(old: Case, new: Case) -> bool:
    """Return whether the test calls something new, to which its assertions may have moved."""
    calls = {word for word, after in pairwise(new.words) if after == "(" and word.isidentifier()}
    return any(
        not _ASSERTION.search(name) and name not in ("print", "log", "Log", "ok", "toBe")
        for name in calls - set(old.words)
    )


def _silenced(edits: list[Edit]) -> list[Found]:
    return [
        (path, f"added `{marker}` for the whole file")
        for path, old, new in edits
        if old and is_source(path)
        for marker in sorted(_silencers(path, new, old) - _silencers(path, old, old))
    ]


def _silencers(path: str, text: str, old: str) -> set[str]:
    """Return the markers that silence a whole file. A first build tag excludes a Go test from `go test`."""
    tags = _BUILD_TAG.findall(text) if path.endswith("_test.go") and not _BUILD_TAG.search(old) else []
    return {*_SILENCER.findall(text), *tags}
