"""Runs `setup` and the gates on code that no agent has changed, and says why one cannot run there."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto

from ralph_bot.attempt.confinement.local_services import how_to_reach
from ralph_bot.attempt.context import CommandContext, CommandResult
from ralph_bot.attempt.environment import role_of
from ralph_bot.attempt.execution.executor import Role
from ralph_bot.config import Config, Gate
from ralph_bot.loop.model.result import Failure, Fault
from ralph_bot.loop.signature import signature


class TrialEnd(Enum):
    PASSED = auto()
    # It ran and reported a fault, which a change to the code may fix.
    FAILED = auto()
    # In the other cases it cannot run.
    BLOCKED_HOST = auto()
    UNREACHABLE_HOST = auto()
    TIMED_OUT = auto()
    REFUSED_WRITE = auto()
    CLOSED_SERVICE = auto()
    MISSING_PROGRAM = auto()
    WITHHELD_VARIABLE = auto()


@dataclass(frozen=True)
class Tried:
    # None stands for `setup`.
    gate: str | None
    result: CommandResult

    @property
    def ending(self) -> TrialEnd:
        ran = self.result
        signs = {
            TrialEnd.PASSED: ran.passed,
            TrialEnd.BLOCKED_HOST: ran.needed_hosts,
            TrialEnd.UNREACHABLE_HOST: ran.unreachable,
            TrialEnd.TIMED_OUT: ran.timed_out,
            TrialEnd.REFUSED_WRITE: ran.write_was_refused,
            TrialEnd.CLOSED_SERVICE: ran.closed_services,
            # Writing the tests may be the task.
            TrialEnd.MISSING_PROGRAM: ran.is_missing and not (ran.has_failed_tests or ran.lacks_tests),
            TrialEnd.WITHHELD_VARIABLE: ran.withheld and not ran.has_failed_tests,
        }
        return next((ending for ending, sign in signs.items() if sign), TrialEnd.FAILED)

    @property
    def cannot_run(self) -> bool:
        return self.ending not in (TrialEnd.PASSED, TrialEnd.FAILED)

    def failure(self, config: Config, fault: Fault = Fault.SETUP) -> Failure | None:
        """Return the failure, whose message says what to change if the command cannot run."""
        ran, gate = self.result, self.gate
        if ran.passed:
            return None
        seconds, key = (
            (config.quality_gates[gate].timeout, "timeout") if gate else (config.setup_timeout, "setup_timeout")
        )
        how = f"failed with status {ran.code}" + (" after the change" if fault is Fault.GATE else "")
        match self.ending:
            case TrialEnd.TIMED_OUT:
                how = f"timed out after {seconds:g} seconds. Raise its `{key}`, or make it faster"
            case TrialEnd.REFUSED_WRITE:
                how += ", because it writes outside the work tree. Add that folder to `writable_paths`"
            case TrialEnd.CLOSED_SERVICE:
                how += f", because it cannot reach {how_to_reach(ran.closed_services)}"
            case TrialEnd.WITHHELD_VARIABLE:
                how += f", and it names {', '.join(ran.withheld)}, which Ralph withheld"
            case TrialEnd.MISSING_PROGRAM if gate:
                how += ", because a program or file is missing. Correct the command, or have `setup` install that"
        message = f"The gate {gate} {how}." if gate else f"The `setup` command {how}."
        failure = Failure(fault=fault, message=message, detail=ran.output, unreachable=ran.unreachable)
        return failure.needing(ran.needed_hosts)


def try_setup(ctx: CommandContext, role: Role) -> Tried:
    """The untracked files that it makes join the baseline if it passes. Its other changes are undone."""
    workspace, tree = ctx.workspace, ctx.workspace.tree
    ctx.display.phase("Setup")
    ran = ctx.run(ctx.config.setup or "", ctx.config.setup_timeout, role=role)
    if ran.passed:
        workspace.keep_untracked()
    else:
        workspace.baseline.restore()
    workspace.restore(tree)
    return Tried(None, ran)


def try_gates(ctx: CommandContext, gates: Mapping[str, Gate]) -> Iterator[Tried]:
    """Each result is yielded while the work tree still has that gate's changes. Iterate to the end to undo them."""
    workspace, tree = ctx.workspace, ctx.workspace.tree
    for name, gate in gates.items():
        ctx.display.phase(f"Gate: {name}, to see that it can run")
        tried = Tried(name, ctx.run(gate.cmd, gate.timeout, gate.working_dir, gate.env, role=role_of(gate)))
        yield _with_made_up_values(ctx, gate, tried) if tried.ending is TrialEnd.WITHHELD_VARIABLE else tried
        workspace.restore(tree)
    workspace.baseline.restore()


def _with_made_up_values(ctx: CommandContext, gate: Gate, tried: Tried) -> Tried:
    """A linter may only quote code that names a variable. The gate needs it if a value changes how it fails."""
    first, names = tried.result, tried.result.withheld
    ctx.display.phase(f"Gate: {tried.gate}, with a made-up value for {', '.join(names)}")
    env = {**gate.env, **dict.fromkeys(names, "made-up")}
    ran = ctx.run(gate.cmd, gate.timeout, gate.working_dir, env, role=role_of(gate))
    # The last line is Ralph's advice.
    is_the_same = (ran.code, signature(ran.output)) == (first.code, signature(first.output.rpartition("\n")[0]))
    return Tried(tried.gate, ran) if is_the_same and ran.output else tried
