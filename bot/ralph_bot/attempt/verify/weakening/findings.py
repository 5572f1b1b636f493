"""What the search finds, and how a finding is checked against the tests that really run before and after."""

from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from functools import cache, partial
from typing import NamedTuple

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.setup import switch_to
from ralph_bot.attempt.test_run import TestRun, run_tests
from ralph_bot.attempt.verify.trials import run_on
from ralph_bot.config import Gate
from ralph_bot.git.objects import Changed
from ralph_bot.project.path_kinds import is_test
from ralph_bot.project.runners.commands import parse_command
from ralph_bot.project.runners.reports import Ending


class Effect(Enum):
    """What a finding does to the set of tests that run, which a run of the tests can confirm or disprove."""

    DELETES = auto()
    # It skips them under a condition.
    SKIPS = auto()
    # It may leave any test out, as `.only` and `--ignore` do.
    NARROWS = auto()


class Found(NamedTuple):
    path: str
    what: str
    # Why this may be harmless. A finding with a doubt is a warning, and one without is refused.
    doubt: str = ""
    effect: Effect | None = None
    # The tests that it deletes or skips, by the names that they had before the change.
    tests: tuple[str, ...] = ()
    # How a writer would ask for it, unless it is an exclusion or concerns tests. See permissions.py.
    request: str = ""


def confirm(ctx: WorkContext, start: str, tree: str, changes: Sequence[Changed], found: list[Found]) -> list[Found]:
    """Drop the findings that the runs disprove, and add a doubt to those that they show to be harmless here."""
    certain = [finding for finding in found if not finding.doubt]
    # If one finding cannot be disproved, the change is refused whatever the runs show.
    if not certain or not all(finding.effect for finding in certain) or not (gates := _test_gates(ctx)):
        return found
    before, after = _tests_on(ctx, gates, start, "without the change"), _tests_on(ctx, gates, tree, "with the change")
    deletes = any(finding.effect is Effect.DELETES and is_test(finding.path) for finding in certain)
    old_tests = _Tests([])
    if deletes and after.passed.total() >= before.ran.total() > 0 and before.ran - after.passed:
        old = ctx.workspace.objects.without(tree, (change for change in changes if is_test(change.path)))
        old_tests = _tests_on(ctx, gates, old, "with the old tests")
    switch_to(ctx, tree)
    # Thousands of markers on one class give as many findings about the same tests.
    judge = cache(partial(_doubt, before, after, old_tests))
    doubts = (each.doubt or judge(each.effect, is_test(each.path), each.tests) for each in found)
    return [each._replace(doubt=doubt) for each, doubt in zip(found, doubts, strict=True) if doubt is not None]


class _Tests:
    """How many tests of each name passed, ran or were skipped."""

    def __init__(self, runs: list[TestRun]) -> None:
        self.passed, failed, self.skipped = (
            Counter(test.declared_name for run in runs for test in run.that(ending))
            for ending in (Ending.PASSED, Ending.FAILED, Ending.SKIPPED)
        )
        self.ran = self.passed + failed
        self.is_complete = bool(self.passed) and not any(run.has_load_error or run.result.timed_out for run in runs)

    def pass_all_of(self, before: "_Tests", name: str) -> bool:
        return self.passed[name] >= before.ran[name] > 0

    def only_skipped(self, name: str) -> bool:
        return bool(self.skipped[name]) and not self.ran[name]


def _doubt(
    before: _Tests, after: _Tests, old: _Tests, effect: Effect, in_a_test: bool, names: tuple[str, ...]
) -> str | None:
    """Return why a finding may be harmless, if it may. Return None if the runs disprove it."""
    if effect is Effect.NARROWS:
        all_still_run = before.is_complete and after.is_complete and not before.ran - after.ran
        return "Every test that the gates ran before still runs." if all_still_run else ""
    if all(map(before.only_skipped, names)):
        return "The gates skipped it before the change too."
    if effect is Effect.SKIPS:
        still_pass = all(after.pass_all_of(before, name) or before.only_skipped(name) for name in names)
        return "It still ran and passed here, but may be skipped elsewhere." if still_pass else ""
    if all(after.pass_all_of(before, name) for name in names):
        return None
    still_pass = in_a_test and all(old.pass_all_of(before, name) for name in names)
    return "It still passes on the new code, and no fewer tests run than before." if still_pass else ""


def _test_gates(ctx: WorkContext) -> list[Gate]:
    """Return the gates up to the last one that runs tests. Those before it may build what it needs."""
    gates = dict(ctx.config.quality_gates)
    for name, gate in reversed(ctx.config.quality_gates.items()):
        if "test" in f"{name} {gate.cmd}" or parse_command(gate.cmd, ctx.workspace.path, gate.working_dir).invocations:
            break
        del gates[name]
    return list(gates.values())


def _tests_on(ctx: WorkContext, gates: list[Gate], tree: str, when: str) -> _Tests:
    switch_to(ctx, tree)
    return _Tests([run_on(ctx, tree, run_tests, gate, f"Listing the tests, {when}: {gate.cmd}") for gate in gates])
