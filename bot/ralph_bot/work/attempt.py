"""One attempt at a ticket, in a work tree. Actions and the laptop share it."""

import time
from typing import assert_never

from ralph_bot.agents.registry import choose_agent
from ralph_bot.errors import BadInput
from ralph_bot.git.command import GitError
from ralph_bot.loop.model.result import Failure, Fault, Outcome, Result
from ralph_bot.loop.model.ticket import Step
from ralph_bot.plan.story import Plan
from ralph_bot.prompts.builder import Material
from ralph_bot.sanitize.escape import shortened
from ralph_bot.work.context import Job
from ralph_bot.work.propose.agent import ask
from ralph_bot.work.propose.report import read_planned, read_report, read_verdict
from ralph_bot.work.propose.verify_command import make_repeatable, repeatable
from ralph_bot.work.setup import project_exists, run_setup, with_plans_command, with_proposed_gates
from ralph_bot.work.verify.pipeline import take_change, verify
from ralph_bot.work.verify.proof import recheck
from ralph_bot.workspace.build_outputs import bring_back_after_a_crash

MAX_DIFF = 200_000


def attempt(job: Job) -> Result:
    started = time.monotonic()
    job.config = with_plans_command(with_proposed_gates(job.config, job.state, job.ticket), job.state)
    result = Result(ticket=job.ticket.id)
    job.workspace.begin(job.ticket.start)
    bring_back_after_a_crash(job.workspace)
    result.failure = _prepare(job)
    try:
        if result.failure is None:
            _take_step(job, result)
    except GitError as error:
        if not result.agent_ran:
            raise
        # A crash would lose the run, and its cost would never be counted.
        message = "Git could not use the work tree after the agent had run."
        result.tree, result.failure = None, Failure(fault=Fault.AGENT, message=message, detail=str(error))
    result.usage.seconds = time.monotonic() - started
    return Result.model_validate_json(job.environment.secrets.redact(result.model_dump_json()))


def _take_step(job: Job, result: Result) -> None:
    match job.ticket.step:
        case Step.PLAN | Step.SPLIT:
            _plan(job, result)
        case Step.REVIEW:
            _review(job, result)
        case Step.MERGE:
            _merge(job, result)
        case Step.STORY | Step.REPAIR | Step.FEEDBACK:
            _build(job, result)
        case _:
            assert_never(job.ticket.step)


def _prepare(job: Job) -> Failure | None:
    failure, only_reads = None, job.ticket.step is Step.REVIEW and not job.ticket.recheck
    if job.config.setup and project_exists(job.state) and not only_reads:
        failure = run_setup(job, Fault.SETUP)
        job.workspace.restore(job.ticket.start)
    job.workspace.note_what_is_here()
    return failure


def _consult(job: Job, result: Result, material: Material) -> str:
    """Run the one agent, put its report in the result, and give its final message."""
    try:
        agent = choose_agent(job.config, job.environment.for_agent, job.ticket.agent)
    except BadInput as error:
        result.failure = Failure(fault=Fault.AGENT_MISSING, message=str(error))
        return ""
    job.workspace.hand_over()
    try:
        answer = ask(job, agent, material)
    except BaseException:
        job.workspace.take_back()
        raise
    open_ended = job.ticket.step is Step.STORY and job.state.plan is not None and job.state.plan.open_ended
    result.report = read_report(answer.text, Outcome.MORE if open_ended else Outcome.DONE)
    result.report.verify = result.report.verify and repeatable(result.report.verify, job.workspace.path)
    result.usage, result.failure = answer.usage, answer.failure
    result.agent_ran = not (answer.failure and answer.failure.fault is Fault.AGENT_MISSING)
    job.workspace.take_back()
    return answer.text


def _plan(job: Job, result: Result) -> None:
    planned = read_planned(_consult(job, result, Material()))
    _discard(job)
    if isinstance(planned, Plan):
        make_repeatable(planned, job.workspace.path)
        result.plan, result.report.summary = planned, f"Wrote {len(planned.user_stories)} stories."
    else:
        result.failure = result.failure or planned


def _review(job: Job, result: Result) -> None:
    ticket = job.ticket
    result.regressions = recheck(job)
    if result.regressions:
        result.report.summary = f"Later changes broke {', '.join(result.regressions)}."
    elif not ticket.may_use_agent:
        result.report.summary = "No agent: the stories' `verify` commands ran again, and still pass."
    if result.regressions or not ticket.may_use_agent:
        return
    diff = job.workspace.objects.diff(ticket.merge_base, ticket.start) if ticket.merge_base else ""
    text = _consult(job, result, Material(output=shortened(diff, MAX_DIFF) or "Nothing has been changed."))
    _discard(job)
    result.verdict = read_verdict(text)
    result.report.outcome = Outcome.DONE
    result.report.summary = result.verdict.summary if result.verdict else "The review gave no usable verdict."


def _discard(job: Job) -> None:
    job.workspace.restore(job.ticket.start)
    job.workspace.loose.set_aside_newly_ignored(but=job.bookkeeping)


def _merge(job: Job, result: Result) -> None:
    """The agent is called only for conflicts, or for a clean merge that fails the gates."""
    assert job.ticket.base
    job.display.phase(f"Merging {job.state.base_branch}")
    conflicts = job.workspace.merge(job.ticket.base)
    output = ""
    if not conflicts:
        verify(job, result, [])
        if not (result.failure and result.failure.fault is Fault.GATE and job.ticket.may_use_agent):
            return
        output = result.failure.detail
    elif not job.ticket.may_use_agent:
        result.failure = Failure(fault=Fault.CONFLICT, message=f"The merge has conflicts in {', '.join(conflicts)}.")
        return
    _consult(job, result, Material(conflicts=conflicts, output=output))
    _judge(job, result, conflicts)


def _build(job: Job, result: Result) -> None:
    ticket, last = job.ticket, job.ticket.last_attempt
    patch = job.patch if last and last.has_patch else b""
    applied = bool(patch) and job.workspace.apply(patch)
    has_news = any(note.is_news for note in ticket.notes)
    if applied and last and last.finished and not (has_news and ticket.may_use_agent):
        result.report = last.finished
        verify(job, result, [])
    elif ticket.may_use_agent:
        _consult(job, result, Material(patch=patch.decode(errors="replace"), patch_applied=applied))
        _judge(job, result, [])
    else:
        result.failure = Failure(fault=Fault.CONFLICT, message="The kept patch no longer applies to the branch.")


def _judge(job: Job, result: Result, conflicts: list[str]) -> None:
    hidden = [path for path in job.workspace.loose.set_aside_newly_ignored(but=job.bookkeeping) if "cache" not in path]
    if result.failure or result.report.outcome in (Outcome.FAILED, Outcome.QUESTION):
        # Unfinished work is not gated, but it is kept for the next attempt.
        take_change(job, result)
        return
    verify(job, result, conflicts)
    if hidden and result.failure and result.failure.fault in (Fault.GATE, Fault.UNPROVEN):
        ignored = ", ".join(hidden[:10])
        result.failure.detail = (
            f"Git ignores these new files, so the gates ran without them: {ignored}\n\n{result.failure.detail}"
        )
