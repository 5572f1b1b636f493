"""Runs commands on variations of a story's tree, each under the same conditions and without another's build."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.models import Conditions, StoryTests
from ralph_bot.attempt.setup import switch_to
from ralph_bot.attempt.test_run import TestRun, run_tests
from ralph_bot.attempt.verify.gates import build
from ralph_bot.config import Config

SHORTEST_TIMEOUT = 600


def command_timeout(config: Config) -> float:
    return max([SHORTEST_TIMEOUT, *(gate.timeout for gate in config.quality_gates.values())])


def exhausted_limit(tests: StoryTests) -> str | None:
    """Return the configuration key that allows no further run of the story's tests, if there is one."""
    if tests.runs_left <= 0:
        return "`max_proof_runs`"
    return (
        "`proof_budget`" if time.monotonic() + sum(run.result.seconds for run in tests.runs) > tests.deadline else None
    )


class Trials:
    def __init__(self, ctx: WorkContext, tree: str, conditions: Conditions) -> None:
        self._ctx, self._tree, self.conditions = ctx, tree, conditions

    def run(self, tree: str, commands: Sequence[str], when: str, timeout: float | None = None) -> list[TestRun] | None:
        """Run each command on the tree. Return None if `setup` fails on it."""
        ctx, builds = self._ctx, self.conditions is not Conditions.SOURCES
        # `setup` may be what builds.
        failure = switch_to(ctx, tree, self.conditions is not Conditions.OLDER_BUILDS, forces_setup=builds)
        if failure and tree != self._tree and ctx.task.project_exists:
            return None
        if builds:
            build(ctx, tree)
        runs = []
        for command in commands:
            ctx.display.phase(f"Proof, {when}: {command}")
            runs.append(run_tests(ctx, command, timeout or command_timeout(ctx.config)))
            ctx.workspace.restore(tree, keeps_new_files=True)
        return runs

    def control(self, commands: Sequence[str]) -> list[TestRun]:
        """Run the commands on the new code again. A failure on other code counts only if they pass here."""
        return self.run(self._tree, commands, "with the change, as a control") or []


@contextmanager
def trials_from(ctx: WorkContext, tree: str, conditions: Conditions = Conditions.SOURCES) -> Iterator[Trials]:
    """The work tree must hold `tree`, and holds it again afterwards."""
    yield Trials(ctx, tree, conditions)
    # Otherwise `setup` could leave a copy of other code installed on a person's machine.
    if ctx.workspace.tree != tree:
        switch_to(ctx, tree)
