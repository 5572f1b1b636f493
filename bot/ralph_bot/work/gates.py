"""Runs the quality gates on exactly one tree."""

from ralph_bot.config import Gate
from ralph_bot.loop.result import Failure, Fault, GateResult
from ralph_bot.loop.signature import signature
from ralph_bot.repo.objects import Changed
from ralph_bot.repo.vetting import matching
from ralph_bot.work.job import Job, Ran
from ralph_bot.work.setup import project_exists, run_setup


def run_gates(job: Job, tree: str, changes: list[Changed] | None) -> tuple[list[GateResult], Failure | None]:
    """The files must already be `tree`. With `changes` None, no gate is skipped for its `paths`."""
    gates = job.config.quality_gates
    results, red = [], {}
    for name, gate in gates.items():
        if gate.paths and changes is not None and not matching(gate.paths, changes):
            results.append(GateResult(name=name, verdict="skipped", blocking=gate.blocking))
            continue
        job.display.phase(f"Gate: {name}")
        ran = _run(job, gate, tree)
        result = GateResult(
            name=name,
            verdict="passed" if ran.passed else "timed_out" if ran.timed_out else "failed",
            blocking=gate.blocking,
            seconds=ran.seconds,
            output="" if ran.passed else ran.output,
        )
        results.append(result)
        if gate.blocking and not ran.passed:
            red[name] = (result, ran)
    if not red:
        return results, None

    if project_exists(job.state):
        start = job.ticket.start
        job.workspace.restore(start)
        if changes and matching(job.config.dependency_files, changes):
            run_setup(job, Fault.SETUP)
        for name, (result, ran) in red.items():
            job.display.phase(f"Gate: {name}, without the change")
            result.already_broken = _same_failure(ran, _run(job, gates[name], start))
        job.workspace.restore(tree)
    return results, _failure([result for result, _ in red.values()])


def _run(job: Job, gate: Gate, tree: str) -> Ran:
    ran = job.run(gate.cmd, gate.timeout, gate.working_dir, gate.env)
    job.workspace.restore(tree)
    return ran


def _same_failure(one: Ran, other: Ran) -> bool:
    return (one.code, one.timed_out, signature(one.output)) == (other.code, other.timed_out, signature(other.output))


def _failure(red: list[GateResult]) -> Failure:
    message = " ".join(
        f"The gate {gate.name} {gate.verdict.replace('_', ' ')}"
        + (", as it does without the change: it is already broken." if gate.already_broken else ".")
        for gate in red
    )
    share = 7500 // len(red)
    detail = "\n\n".join(f"[{gate.name}]\n{gate.output[-share:]}" for gate in red)
    return Failure(fault=Fault.GATE, message=message, detail=detail)
