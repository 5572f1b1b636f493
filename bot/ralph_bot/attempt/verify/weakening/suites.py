"""Tests that a change deletes, empties, skips or focuses. One that is moved, renamed or merged is still there."""

import re
from itertools import filterfalse

from ralph_bot.attempt.verify.weakening.edit import Edit, Effect, Found
from ralph_bot.attempt.verify.weakening.languages import Case, read_suite
from ralph_bot.attempt.verify.weakening.matching import ASSERTION, Successors, called, match_tests
from ralph_bot.attempt.verify.weakening.skips import Skips
from ralph_bot.project.path_kinds import is_code, is_source

_NAME = re.compile(r"\w+")
_VACUOUS = re.compile(
    r"(?i)(?:assert(?: \. ok|true| !)? \( true \)|assert true\b|expect \( true \) \. \w+ \( (?:true )?\))"
)
_SILENCER = re.compile(
    r"^[ \t]*(# *(?:ruff|flake8): *noqa$|# *mypy: *ignore-errors|# *pylint: *skip-file|// *@ts-nocheck"
    r"|/\* *eslint-disable *\*/|//go:build +ignore|//nolint:all|#!\[allow\((?:warnings|clippy::all)\)\])",
    re.MULTILINE,
)
_BUILD_TAG = re.compile(r"^//(?:go:build| \+build) +\S+", re.MULTILINE)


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
        Found(path, f"added `{marker}` for the whole file")
        for path, old, new in edits
        if old and is_source(path)
        for marker in sorted(_silencers(path, new, old) - _silencers(path, old, old))
    ]


def _silencers(path: str, text: str, old: str) -> set[str]:
    """Return the markers that silence a whole file. A first build tag excludes a Go test from `go test`."""
    tags = _BUILD_TAG.findall(text) if path.endswith("_test.go") and not _BUILD_TAG.search(old) else []
    return {*_SILENCER.findall(text), *tags}
