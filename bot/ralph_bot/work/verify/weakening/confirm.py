"""Checks a finding against the tests that really run before and after the change."""

from collections import Counter
from collections.abc import Sequence

from ralph_bot.config import Gate
from ralph_bot.git.objects import Changed
from ralph_bot.loop.model.result import Fault
from ralph_bot.work.context import WorkContext
from ralph_bot.work.path_kinds import is_test
from ralph_bot.work.runners.commands import parse_command
from ralph_bot.work.runners.outcomes import Ending
from ralph_bot.work.runners.run import TestRun, run_tests
from ralph_bot.work.setup import outdates_setup, run_setup
from ralph_bot.work.verify.weakening.edit import Effect, Found
from ralph_bot.workspace.build_outputs import BuildOutputs, forget_bytecode, outputs_hidden


def confirm(ctx: WorkContext, start: str, tree: str, changes: Sequence[Changed], found: list[Found]) -> list[Found]:
    """Drop the findings that the runs disprove, and add a doubt to those that they show to be harmless here."""
    certain = [finding for finding in found if not finding.doubt]
    # If one finding cannot be disproved, the change is refused whatever the runs show.
    if not certain or not all(finding.effect for finding in certain) or not (gates := _test_gates(ctx)):
        return found
    with outputs_hidden(ctx.workspace) as outputs:
        runs = _Runs(ctx, gates, tree, outputs)
        try:
            before, after = runs.on(start, "without the change"), runs.on(tree, "with the change")
            deletes = any(finding.effect is Effect.DELETES and is_test(finding.path) for finding in certain)
            old_tests = _Tests([])
            if deletes and after.passed.total() >= before.ran.total() > 0 and before.ran - after.passed:
                old = ctx.workspace.objects.without(tree, (change for change in changes if is_test(change.path)))
                old_tests = runs.on(old, "with the old tests")
        finally:
            runs.check_out(tree)
    judged = (finding if finding.doubt else _judge(finding, before, after, old_tests) for finding in found)
    return [finding for finding in judged if finding]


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


def _judge(finding: Found, before: _Tests, after: _Tests, old_tests: _Tests) -> Found | None:
    names, doubt = finding.tests, ""
    if finding.effect is Effect.NARROWS:
        if before.is_complete and after.is_complete and not before.ran - after.ran:
            doubt = "Every test that the gates ran before still runs."
    elif all(map(before.only_skipped, names)):
        doubt = "The gates skipped it before the change too."
    elif finding.effect is Effect.SKIPS:
        if all(after.pass_all_of(before, name) or before.only_skipped(name) for name in names):
            doubt = "It still ran and passed here, but may be skipped elsewhere."
    elif all(after.pass_all_of(before, name) for name in names):
        return None
    elif is_test(finding.path) and all(old_tests.pass_all_of(before, name) for name in names):
        doubt = "It still passes on the new code, and no fewer tests run than before."
    return finding._replace(doubt=doubt)


def _test_gates(ctx: WorkContext) -> list[Gate]:
    """Return the gates up to the last one that runs tests. Those before it may build what it needs."""
    gates = list(ctx.config.quality_gates.items())
    while gates:
        name, gate = gates[-1]
        if "test" in f"{name} {gate.cmd}" or parse_command(gate.cmd, ctx.workspace.path, gate.working_dir).invocations:
            break
        gates.pop()
    return [gate for _, gate in gates]


class _Runs:
    """Runs the gates on one tree after another, each with its own build."""

    def __init__(self, ctx: WorkContext, gates: list[Gate], tree: str, outputs: BuildOutputs) -> None:
        self._ctx, self._gates, self._tree, self._outputs = ctx, gates, tree, outputs

    def on(self, tree: str, when: str) -> _Tests:
        ctx, runs = self._ctx, []
        self._outputs.hide()
        self.check_out(tree, self._outputs.held_a_build)
        for gate in self._gates:
            ctx.display.phase(f"Listing the tests, {when}: {gate.cmd}")
            runs.append(run_tests(ctx, gate.cmd, gate.timeout, gate.working_dir, gate.env, is_exempt=not gate.confine))
            ctx.workspace.restore(tree)
        return _Tests(runs)

    def check_out(self, tree: str, needs_setup: bool = False) -> None:
        ctx, changes = self._ctx, self._ctx.workspace.objects.changes(self._tree, tree)
        ctx.workspace.restore(tree)
        forget_bytecode(ctx.workspace.path, (change.path for change in changes))
        self._tree = tree
        if needs_setup or outdates_setup(ctx.config, changes):
            run_setup(ctx, Fault.SETUP)
            ctx.workspace.restore(tree)
