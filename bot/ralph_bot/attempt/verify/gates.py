"""Runs the quality gates on exactly one tree."""

from ralph_bot.attempt.context import CommandResult, WorkContext
from ralph_bot.attempt.environment import role_of
from ralph_bot.attempt.models import Evidence, Proposal
from ralph_bot.attempt.publish.policy import matching
from ralph_bot.attempt.setup import switch_to
from ralph_bot.attempt.verify.gate_files import keep_files
from ralph_bot.attempt.verify.untracked_files import missing_files
from ralph_bot.config import Gate
from ralph_bot.loop.model.result import Failure, Fault, GateResult
from ralph_bot.loop.model.steps import MergeStep, ReviewStep
from ralph_bot.loop.signature import signature


def check(ctx: WorkContext, proposal: Proposal) -> Evidence:
    """Run the gates. A merge, or an open-ended step with no change, runs every gate whatever its `paths`."""
    if not (proposal.change.tree or ctx.task.plan.open_ended):
        return Evidence()
    tree, changes = proposal.change.tree or proposal.start, proposal.change.files
    workspace, everything = ctx.workspace, isinstance(ctx.ticket.step, MergeStep) or not changes
    results, red, gates = [], {}, ctx.config.quality_gates
    for name, gate in gates.items():
        if gate.paths and not everything and not matching(gate.paths, changes):
            results.append(GateResult(name=name, verdict="skipped", blocking=gate.blocking))
            continue
        ctx.display.phase(f"Gate: {name}")
        started = workspace.now()
        ran = first = _run(ctx, gate)
        # A second run costs less than an agent that looks for a fault which is not in its change.
        if gate.blocking and not (first.passed or first.is_missing or first.needed_hosts):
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
    lacking = {name: missing_files(ctx, f"{gates[name].cmd}\n{ran.output}") for name, ran in red.items()}
    # A gate's result says nothing about a commit on which `setup` fails.
    can_compare = red and ctx.task.project_exists and not (isinstance(ctx.ticket.step, ReviewStep) or ctx.broken_setup)
    before = _run_without_the_change(ctx, red) if can_compare else {}
    lacking = {
        name: [path for path in missing_files(ctx, f"{gates[name].cmd}\n{ran.output}") if path in lacking[name]]
        for name, ran in before.items()
        if not ran.passed
    }
    broken = {name for name, ran in before.items() if _same_failure(red[name], ran) and not ran.needed_hosts}
    results = [result.replace(already_broken=result.name in broken) for result in results]
    failed = [result for result in results if result.blocking and result.is_red]
    needed = {name: _needed_hosts(ran, before.get(name)) for name, ran in red.items()}
    # While one gate fails for another reason, the agent still has something to fix.
    absent = [lacking.get(name, []) for name in red]
    paths = list(dict.fromkeys(path for each in absent for path in each)) if all(absent) else []
    outage = min((ran.unreachable for ran in red.values()), default="")
    failure = _failure(failed, needed).replace(paths=paths, unreachable=outage) if failed else None
    return Evidence(failure, gates=tuple(results))


def build(ctx: WorkContext, tree: str) -> None:
    """Build the tree by running every gate, since nothing says which one builds. Their results are ignored."""
    for name, gate in ctx.config.quality_gates.items():
        ctx.display.phase(f"Gate: {name}, for what it builds")
        _run(ctx, gate)
        # The other tree may not ignore the same files.
        ctx.workspace.restore(tree, keeps_new_files=True)


def _run_without_the_change(ctx: WorkContext, red: dict[str, CommandResult]) -> dict[str, CommandResult]:
    """Return the result of each failed gate on the starting commit."""
    workspace, start, gates, results = ctx.workspace, ctx.ticket.start, ctx.config.quality_gates, {}
    switch_to(ctx, start, forces_setup=isinstance(ctx.ticket.step, MergeStep))
    up_to_the_last_red = list(gates)[: list(gates).index(list(red)[-1]) + 1]
    for name in up_to_the_last_red if workspace.has_built else red:
        ctx.display.phase(f"Gate: {name}, without the change")
        results[name] = _run(ctx, gates[name])
        workspace.restore(start)
    return {name: results[name] for name in red}


def _run(ctx: WorkContext, gate: Gate) -> CommandResult:
    return ctx.run(gate.cmd, gate.timeout, gate.working_dir, gate.env, role=role_of(gate))


def _needed_hosts(ran: CommandResult, before: CommandResult | None) -> list[str]:
    """A host is not the cause of a failure if the gate has passed while that host was blocked."""
    return [host for host in ran.needed_hosts if not (before and before.passed and host in before.blocked_hosts)]


def _same_failure(one: CommandResult, other: CommandResult) -> bool:
    # How far a gate gets before its timeout differs from run to run.
    if one.timed_out or other.timed_out:
        return one.timed_out and other.timed_out
    return (one.code, signature(one.output)) == (other.code, signature(other.output))


def _failure(red: list[GateResult], needed_hosts: dict[str, list[str]]) -> Failure:
    message = " ".join(f"The gate {gate.name} {_how_it_failed(gate, needed_hosts[gate.name])}." for gate in red)
    share = 7500 // len(red)
    detail = "\n\n".join(f"[{gate.name}]\n{gate.output[-share:]}" for gate in red)
    # While one gate fails for another reason, the agent still has something to fix.
    hosts = [host for needed in needed_hosts.values() for host in needed] if all(needed_hosts.values()) else []
    return Failure(fault=Fault.GATE, message=message, detail=detail).needing(hosts)


def _how_it_failed(gate: GateResult, needed_hosts: list[str]) -> str:
    verdict = gate.verdict.replace("_", " ")
    if needed_hosts:
        return f"{verdict}, because confinement blocks {', '.join(needed_hosts)}"
    if not gate.already_broken:
        return verdict
    return f"{verdict}, as it does without the change" + ("" if gate.is_too_slow else ": it is already broken")
