"""Runs commands on variations of a story's tree, in the work tree, so that none uses another's build."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ralph_bot.config import Config
from ralph_bot.loop.model.result import Fault
from ralph_bot.work.context import WorkContext
from ralph_bot.work.models import StoryTests
from ralph_bot.work.runners.run import TestRun, run_tests
from ralph_bot.work.setup import outdates_setup, project_exists, run_setup
from ralph_bot.work.verify.gates import build
from ralph_bot.workspace.build_outputs import BuildOutputs, forget_bytecode, outputs_hidden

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
    def __init__(self, ctx: WorkContext, tree: str, outputs: BuildOutputs, needs_a_build: bool) -> None:
        self._ctx, self._outputs, self._tree = ctx, outputs, tree
        self.needs_a_build = needs_a_build
        # The trees that the work tree's files, and the result of `setup`, were last made from.
        self._current = self._set_up_for = tree
        self._has_run = False

    @property
    def held_a_build(self) -> bool:
        return self._outputs.held_a_build

    def restore_older_builds(self) -> bool:
        return self._outputs.restore_older_builds()

    def run(self, tree: str, commands: Sequence[str], when: str, timeout: float | None = None) -> list[TestRun] | None:
        """Run each command on the tree. Return None if `setup` fails on it."""
        ctx = self._ctx
        if self._has_run:
            self._outputs.hide()
        self._has_run = True
        self._check_out(tree)
        if self.needs_a_build or self._setup_is_outdated():
            self._set_up_for = tree
            if run_setup(ctx, Fault.SETUP) and tree != self._tree and project_exists(ctx.state):
                return None
            ctx.workspace.restore(tree)
        if self.needs_a_build:
            build(ctx, tree)
        runs = []
        for command in commands:
            ctx.display.phase(f"Proof, {when}: {command}")
            runs.append(run_tests(ctx, command, timeout or command_timeout(ctx.config)))
            ctx.workspace.restore(tree)
        return runs

    def close(self) -> None:
        self._check_out(self._tree)
        # Otherwise an installed copy of another tree would stay on a person's machine.
        if self._setup_is_outdated():
            run_setup(self._ctx, Fault.SETUP)
            self._ctx.workspace.restore(self._tree)

    def _check_out(self, tree: str) -> None:
        workspace = self._ctx.workspace
        if changes := workspace.objects.changes(self._current, tree):
            workspace.restore(tree)
            forget_bytecode(workspace.path, (change.path for change in changes))
        self._current = tree

    def _setup_is_outdated(self) -> bool:
        ctx = self._ctx
        if not (ctx.config.setup and project_exists(ctx.state)):
            return False
        return outdates_setup(ctx.config, ctx.workspace.objects.changes(self._set_up_for, self._current))


@contextmanager
def trials_from(ctx: WorkContext, tree: str, needs_a_build: bool = False) -> Iterator[Trials]:
    """The work tree must hold `tree`, and holds it again afterwards, with its build outputs."""
    with outputs_hidden(ctx.workspace, older_builds_too=True) as outputs:
        trials = Trials(ctx, tree, outputs, needs_a_build)
        try:
            yield trials
        except BaseException:
            ctx.workspace.restore(tree)
            raise
        trials.close()
