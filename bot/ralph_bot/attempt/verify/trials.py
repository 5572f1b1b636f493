"""Runs commands on a tree, or on variations of a story's: under the same conditions, and without another's build."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from ralph_bot.attempt.context import CommandResult, Display, WorkContext
from ralph_bot.attempt.environment import role_of
from ralph_bot.attempt.proposal import Conditions, StoryTests
from ralph_bot.attempt.setup import switch_to
from ralph_bot.attempt.test_run import TestRun, run_tests
from ralph_bot.config import Gate

SHORTEST_TIMEOUT = 600

T = TypeVar("T")


@dataclass(frozen=True)
class _PhasesOnly:
    """Hides the output of runs that are meant to fail, whose stack traces would look like faults of the change."""

    display: Display

    def phase(self, title: str) -> None:
        self.display.phase(title)

    def output(self, line: str) -> None:
        pass


def run_gate(ctx: WorkContext, gate: Gate) -> CommandResult:
    return ctx.run(gate.cmd, gate.timeout, gate.working_dir, gate.env, role=role_of(gate))


def as_gate(ctx: WorkContext, command: str, timeout: float | None = None) -> Gate:
    """Describe a story's or a finding's command, which runs as it is written. It may take as long as any gate."""
    longest = max([SHORTEST_TIMEOUT, *(gate.timeout for gate in ctx.config.quality_gates.values())])
    return Gate.model_construct(cmd=command, timeout=timeout or longest)


def run_on(
    ctx: WorkContext, tree: str, run: Callable[[WorkContext, Gate], T], gate: Gate, title: str, *, builds: bool = False
) -> T:
    """The work tree must hold the tree, and holds it again afterwards. With `builds`, new files stay too."""
    ctx.display.phase(title)
    result = run(ctx, gate)
    ctx.workspace.restore(tree, keeps_new_files=builds)
    return result


def build(ctx: WorkContext, tree: str) -> None:
    """Build the tree by running every gate, since nothing says which one builds. Their results are ignored."""
    for name, gate in ctx.config.quality_gates.items():
        # The other tree may not ignore the same files.
        run_on(ctx, tree, run_gate, gate, f"Gate: {name}, for what it builds", builds=True)


def run_variation(
    ctx: WorkContext, tests: StoryTests, tree: str, commands: Sequence[str], when: str, timeout: float | None = None
) -> list[TestRun]:
    """Switch to the tree, and run each command. There are no runs if `setup` fails on it."""
    builds = tests.conditions is not Conditions.SOURCES
    # `setup` may be what builds.
    failure = switch_to(ctx, tree, tests.conditions is not Conditions.OLDER_BUILDS, forces_setup=builds)
    if failure and tree != tests.change.tree and ctx.task.project_exists:
        return []
    if tree != tests.change.tree:
        ctx = replace(ctx, display=_PhasesOnly(ctx.display))
    if builds:
        build(ctx, tree)
    gates = (as_gate(ctx, command, timeout) for command in commands)
    return [run_on(ctx, tree, run_tests, gate, f"Proof, {when}: {gate.cmd}", builds=True) for gate in gates]


def run_control(ctx: WorkContext, tests: StoryTests, commands: Sequence[str]) -> list[TestRun]:
    """Run the commands on the new code again. A failure on other code counts only if they pass here."""
    return run_variation(ctx, tests, tests.change.tree, commands, "with the change, as a control")


def return_to_the_change(ctx: WorkContext, tests: StoryTests) -> None:
    """End the variations. Otherwise `setup` could leave a copy of other code installed on a person's machine."""
    if ctx.workspace.tree != tests.change.tree:
        switch_to(ctx, tests.change.tree)


def exhausted_limit(tests: StoryTests) -> str | None:
    """Return the configuration key that allows no further run of the story's tests, if there is one."""
    if tests.runs_left <= 0:
        return "`max_proof_runs`"
    is_too_late = time.monotonic() + sum(run.result.seconds for run in tests.runs) > tests.deadline
    return "`proof_budget`" if is_too_late else None
