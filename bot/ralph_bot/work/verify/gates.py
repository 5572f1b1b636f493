"""Runs the quality gates on exactly one tree."""

from collections.abc import Sequence

from ralph_bot.config import Gate
from ralph_bot.git.objects import Changed
from ralph_bot.loop.model.result import Failure, Fault, GateResult
from ralph_bot.loop.model.ticket import Step
from ralph_bot.loop.signature import signature
from ralph_bot.publish.policy import matching
from ralph_bot.work.context import CommandResult, WorkContext
from ralph_bot.work.models import Evidence, Proposal
from ralph_bot.work.setup import outdates_setup, project_exists, run_setup
from ralph_bot.work.verify.gate_files import keep_files
from ralph_bot.workspace.build_outputs import forget_bytecode, outputs_hidden


def check(ctx: WorkContext, proposal: Proposal) -> Evidence:
    """Run the gates. A merge, or an open-ended step with no change, runs every gate whatever its `paths`."""
    if not (proposal.change.tree or ctx.is_open_ended):
        return Evidence()
    tree, changes = proposal.change.tree or proposal.start, proposal.change.files
    workspace, everything = ctx.workspace, ctx.ticket.step is Step.MERGE or not changes
    workspace.untracked.clean()
    forget_bytecode(workspace.path, (change.path for change in changes))
    results, red = [], {}
    for name, gate in ctx.config.quality_gates.items():
        if gate.paths and not everything and not matching(gate.paths, changes):
            results.append(GateResult(name=name, verdict="skipped", blocking=gate.blocking))
            continue
        ctx.display.phase(f"Gate: {name}")
        started = workspace.now()
        ran = first = _run(ctx, gate)
        # A second run costs less than an agent that looks for a fault which is not in its change.
        if gate.blocking and not first.passed and not first.is_missing:
            workspace.restore(tree)
            ctx.display.phase(f"Gate: {name}, once more in case it is flaky")
            ran = _run(ctx, gate)
        result = GateResult(
            name=name,
            verdict="passed" if ran.passed else "timed_out" if ran.timed_out else "failed",
            blocking=gate.blocking,
            seconds=ran.seconds,
            output="" if ran.passed else ran.output,
            flaky=ran.passed and not first.passed,
            ran_no_tests=ran.ran_no_tests,
            kept_files=keep_files(ctx, name, gate, started) if gate.keep else [],
        )
        workspace.restore(tree)
        results.append(result)
        if gate.blocking and not ran.passed:
            red[name] = ran
    if red and project_exists(ctx.state):
        broken = _fail_without_the_change(ctx, tree, changes, red)
        results = [result.replace(already_broken=result.name in broken) for result in results]
    failed = [result for result in results if result.blocking and result.is_red]
    return Evidence(_failure(failed) if failed else None, gates=tuple(results))


def build(ctx: WorkContext, tree: str) -> None:
    """Build the tree by running every gate, since nothing says which one builds. Their results are ignored."""
    for name, gate in ctx.config.quality_gates.items():
        ctx.display.phase(f"Gate: {name}, for what it builds")
        _run(ctx, gate)
        ctx.workspace.restore(tree)


def _fail_without_the_change(
    ctx: WorkContext, tree: str, changes: Sequence[Changed], red: dict[str, CommandResult]
) -> set[str]:
    """Return the names of the failed gates that fail in the same way on the starting commit."""
    workspace, start, gates, broken = ctx.workspace, ctx.ticket.start, ctx.config.quality_gates, set()
    with outputs_hidden(workspace) as outputs:
        workspace.restore(start)
        if outputs.held_a_build or ctx.ticket.step is Step.MERGE or outdates_setup(ctx.config, changes):
            run_setup(ctx, Fault.SETUP)
        up_to_the_last_red = list(gates)[: list(gates).index(list(red)[-1]) + 1]
        for name in up_to_the_last_red if outputs.held_a_build else red:
            ctx.display.phase(f"Gate: {name}, without the change")
            before = _run(ctx, gates[name])
            workspace.restore(start)
            if name in red and _same_failure(red[name], before):
                broken.add(name)
        workspace.restore(tree)
    return broken


def _run(ctx: WorkContext, gate: Gate) -> CommandResult:
    return ctx.run(gate.cmd, gate.timeout, gate.working_dir, gate.env)


def _same_failure(one: CommandResult, other: CommandResult) -> bool:
    # How far a gate gets before its timeout differs from run to run.
    if one.timed_out or other.timed_out:
        return one.timed_out and other.timed_out
    return (one.code, signature(one.output)) == (other.code, signature(other.output))


def _failure(red: list[GateResult]) -> Failure:
    message = " ".join(
        f"The gate {gate.name} {gate.verdict.replace('_', ' ')}"
        + (", as it does without the change" if gate.already_broken else "")
        + (": it is already broken." if gate.already_broken and not gate.is_too_slow else ".")
        for gate in red
    )
    share = 7500 // len(red)
    detail = "\n\n".join(f"[{gate.name}]\n{gate.output[-share:]}" for gate in red)
    return Failure(fault=Fault.GATE, message=message, detail=detail)
