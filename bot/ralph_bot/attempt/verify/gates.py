"""Runs the quality gates on exactly one tree."""

from ralph_bot.attempt.context import CommandResult, WorkContext
from ralph_bot.attempt.proposal import CheckResult, Proposal
from ralph_bot.attempt.publish.policy import matching
from ralph_bot.attempt.setup import switch_to
from ralph_bot.attempt.verify.gate_files import keep_files
from ralph_bot.attempt.verify.trials import run_gate, run_on
from ralph_bot.attempt.verify.untracked_files import missing_files
from ralph_bot.config import Gate
from ralph_bot.loop.model.result import Failure, Fault, GateResult
from ralph_bot.loop.model.steps import MergeStep, ReviewStep
from ralph_bot.loop.signature import signature


def check(ctx: WorkContext, proposal: Proposal) -> CheckResult:
    """Run the gates. A merge, or an open-ended step with no change, runs every gate whatever its `paths`."""
    if not (proposal.change.tree or ctx.task.plan.open_ended):
        return CheckResult()
    tree, changes, gates = proposal.change.tree or proposal.start, proposal.change.files, ctx.config.quality_gates
    results, red = {}, {}
    for name, gate in gates.items():
        if gate.paths and changes and not (isinstance(ctx.ticket.step, MergeStep) or matching(gate.paths, changes)):
            results[name] = GateResult(name=name, verdict="skipped", blocking=gate.blocking)
            continue
        results[name], ran = _run(ctx, tree, name, gate)
        if gate.blocking and not ran.passed:
            red[name] = ran
    if not red:
        return CheckResult(gates=list(results.values()))
    # The ignored files that a gate lacks count only if it fails for lack of them without the change too.
    lacking = {name: missing_files(ctx, f"{gates[name].cmd}\n{ran.output}") for name, ran in red.items()}
    before, paths, hosts = _run_without_the_change(ctx, list(red)), [], []
    for name, ran in red.items():
        old = before.get(name)
        results[name] = results[name].replace(already_broken=bool(old and _is_already_broken(ran, old)))
        lacked = missing_files(ctx, f"{gates[name].cmd}\n{old.output}") if old and not old.passed else []
        paths.append([path for path in lacked if path in lacking[name]])
        # A host is not the cause of a failure if the gate has passed while that host was blocked.
        hosts.append([host for host in ran.needed_hosts if not (old and old.passed and host in old.blocked_hosts)])
    failure = Failure(
        fault=Fault.GATE,
        message=" ".join(map(_how_it_failed, (results[name] for name in red), hosts)),
        detail="\n\n".join(f"[{name}]\n{results[name].output[-(7500 // len(red)) :]}" for name in red),
        paths=_if_each_has_some(paths),
        unreachable=min(ran.unreachable for ran in red.values()),
    )
    return CheckResult(failure=failure.needing(_if_each_has_some(hosts)), gates=list(results.values()))


def _run(ctx: WorkContext, tree: str, name: str, gate: Gate) -> tuple[GateResult, CommandResult]:
    ctx.display.phase(f"Gate: {name}")
    started = ctx.workspace.now()
    ran = first = run_gate(ctx, gate)
    # A second run costs less than an agent that looks for a fault which is not in its change.
    if gate.blocking and not (first.passed or first.is_missing or first.needed_hosts):
        ctx.workspace.restore(tree)
        ctx.display.phase(f"Gate: {name}, once more in case it is flaky")
        ran = run_gate(ctx, gate)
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
    ctx.workspace.restore(tree)
    return result, ran


def _run_without_the_change(ctx: WorkContext, red: list[str]) -> dict[str, CommandResult]:
    """Return the result of each failed gate on the starting commit, if there is one to compare with."""
    # A gate's result says nothing about a commit on which `setup` fails.
    if not ctx.task.project_exists or isinstance(ctx.ticket.step, ReviewStep) or ctx.broken_setup:
        return {}
    start, gates = ctx.ticket.start, ctx.config.quality_gates
    switch_to(ctx, start, forces_setup=isinstance(ctx.ticket.step, MergeStep))
    up_to_the_last_red = list(gates)[: list(gates).index(red[-1]) + 1]
    names = up_to_the_last_red if ctx.workspace.has_built else red
    return {name: run_on(ctx, start, run_gate, gates[name], f"Gate: {name}, without the change") for name in names}


def _is_already_broken(ran: CommandResult, before: CommandResult) -> bool:
    # How far a gate gets before its timeout differs from run to run.
    one, other = (each.timed_out or (each.code, signature(each.output)) for each in (ran, before))
    return one == other and not before.needed_hosts


def _if_each_has_some(causes: list[list[str]]) -> list[str]:
    """Join the failed gates' causes. While one gate fails for another reason, the agent still has something to fix."""
    return list(dict.fromkeys(cause for each in causes for cause in each)) if all(causes) else []


def _how_it_failed(gate: GateResult, needed_hosts: list[str]) -> str:
    why = ""
    if needed_hosts:
        why = f", because confinement blocks {', '.join(needed_hosts)}"
    elif gate.already_broken:
        why = ", as it does without the change" + ("" if gate.is_too_slow else ": it is already broken")
    return f"The gate {gate.name} {gate.verdict.replace('_', ' ')}{why}."
