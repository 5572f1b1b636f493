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
from ralph_bot.work.context import WorkContext
from ralph_bot.work.propose.agent import ask
from ralph_bot.work.propose.report import read_planned, read_report, read_verdict
from ralph_bot.work.propose.verify_command import make_repeatable, repeatable
from ralph_bot.work.setup import project_exists, run_setup, with_plans_command, with_proposed_gates
from ralph_bot.work.verify.pipeline import take_change, verify
from ralph_bot.work.verify.proof import recheck
from ralph_bot.workspace.build_outputs import restore_after_crash

MAX_DIFF = 200_000


def attempt(ctx: WorkContext) -> Result:
    started = time.monotonic()
    ctx.config = with_plans_command(with_proposed_gates(ctx.config, ctx.state, ctx.ticket), ctx.state)
    result = Result(ticket=ctx.ticket.id)
    ctx.workspace.begin(ctx.ticket.start)
    restore_after_crash(ctx.workspace)
    result.failure = _prepare(ctx)
    try:
        if result.failure is None:
            _take_step(ctx, result)
    except GitError as error:
        if not result.agent_ran:
            raise
        # A crash would lose the run, and its cost would never be counted.
        message = "Git could not use the work tree after the agent had run."
        result.tree, result.failure = None, Failure(fault=Fault.AGENT, message=message, detail=str(error))
    result.usage.seconds = time.monotonic() - started
    return Result.model_validate_json(ctx.environment.secrets.redact(result.model_dump_json()))


def _take_step(ctx: WorkContext, result: Result) -> None:
    match ctx.ticket.step:
        case Step.PLAN | Step.SPLIT:
            _plan(ctx, result)
        case Step.REVIEW:
            _review(ctx, result)
        case Step.MERGE:
            _merge(ctx, result)
        case Step.STORY | Step.REPAIR | Step.FEEDBACK:
            _build(ctx, result)
        case _:
            assert_never(ctx.ticket.step)


def _prepare(ctx: WorkContext) -> Failure | None:
    failure, only_reads = None, ctx.ticket.step is Step.REVIEW and not ctx.ticket.recheck
    if ctx.config.setup and project_exists(ctx.state) and not only_reads:
        failure = run_setup(ctx, Fault.SETUP)
        ctx.workspace.restore(ctx.ticket.start)
    ctx.workspace.record_existing_files()
    return failure


def _consult(ctx: WorkContext, result: Result, material: Material) -> str:
    """Run the one agent, put its report in the result, and give its final message."""
    try:
        agent = choose_agent(ctx.config, ctx.environment.for_agent, ctx.ticket.agent)
    except BadInput as error:
        result.failure = Failure(fault=Fault.AGENT_MISSING, message=str(error))
        return ""
    ctx.workspace.save_git_state()
    try:
        answer = ask(ctx, agent, material)
    except BaseException:
        ctx.workspace.restore_git_state()
        raise
    open_ended = ctx.ticket.step is Step.STORY and ctx.state.plan is not None and ctx.state.plan.open_ended
    result.report = read_report(answer.text, Outcome.MORE if open_ended else Outcome.DONE)
    result.report.verify = result.report.verify and repeatable(result.report.verify, ctx.workspace.path)
    result.usage, result.failure = answer.usage, answer.failure
    result.agent_ran = not (answer.failure and answer.failure.fault is Fault.AGENT_MISSING)
    ctx.workspace.restore_git_state()
    return answer.text


def _plan(ctx: WorkContext, result: Result) -> None:
    planned = read_planned(_consult(ctx, result, Material()))
    _discard(ctx)
    if isinstance(planned, Plan):
        make_repeatable(planned, ctx.workspace.path)
        result.plan, result.report.summary = planned, f"Wrote {len(planned.user_stories)} stories."
    else:
        result.failure = result.failure or planned


def _review(ctx: WorkContext, result: Result) -> None:
    ticket = ctx.ticket
    result.regressions = recheck(ctx)
    if result.regressions:
        result.report.summary = f"Later changes broke {', '.join(result.regressions)}."
    elif not ticket.may_use_agent:
        result.report.summary = "No agent: the stories' `verify` commands ran again, and still pass."
    if result.regressions or not ticket.may_use_agent:
        return
    diff = ctx.workspace.objects.diff(ticket.merge_base, ticket.start) if ticket.merge_base else ""
    text = _consult(ctx, result, Material(output=shortened(diff, MAX_DIFF) or "Nothing has been changed."))
    _discard(ctx)
    result.verdict = read_verdict(text)
    result.report.outcome = Outcome.DONE
    result.report.summary = result.verdict.summary if result.verdict else "The review gave no usable verdict."


def _discard(ctx: WorkContext) -> None:
    ctx.workspace.restore(ctx.ticket.start)
    ctx.workspace.untracked.set_aside_newly_ignored(but=ctx.bookkeeping)


def _merge(ctx: WorkContext, result: Result) -> None:
    """The agent is called only for conflicts, or for a clean merge that fails the gates."""
    assert ctx.ticket.base
    ctx.display.phase(f"Merging {ctx.state.base_branch}")
    conflicts = ctx.workspace.merge(ctx.ticket.base)
    output = ""
    if not conflicts:
        verify(ctx, result, [])
        if not (result.failure and result.failure.fault is Fault.GATE and ctx.ticket.may_use_agent):
            return
        output = result.failure.detail
    elif not ctx.ticket.may_use_agent:
        result.failure = Failure(fault=Fault.CONFLICT, message=f"The merge has conflicts in {', '.join(conflicts)}.")
        return
    _consult(ctx, result, Material(conflicts=conflicts, output=output))
    _judge(ctx, result, conflicts)


def _build(ctx: WorkContext, result: Result) -> None:
    ticket, last = ctx.ticket, ctx.ticket.last_attempt
    patch = ctx.patch if last and last.has_patch else b""
    applied = bool(patch) and ctx.workspace.apply(patch)
    has_unread = any(note.is_unread for note in ticket.notes)
    if applied and last and last.finished and not (has_unread and ticket.may_use_agent):
        result.report = last.finished
        verify(ctx, result, [])
    elif ticket.may_use_agent:
        _consult(ctx, result, Material(patch=patch.decode(errors="replace"), patch_applied=applied))
        _judge(ctx, result, [])
    else:
        result.failure = Failure(fault=Fault.CONFLICT, message="The kept patch no longer applies to the branch.")


def _judge(ctx: WorkContext, result: Result, conflicts: list[str]) -> None:
    hidden = [
        path for path in ctx.workspace.untracked.set_aside_newly_ignored(but=ctx.bookkeeping) if "cache" not in path
    ]
    if result.failure or result.report.outcome in (Outcome.FAILED, Outcome.QUESTION):
        # Unfinished work is not gated, but it is kept for the next attempt.
        take_change(ctx, result)
        return
    verify(ctx, result, conflicts)
    if hidden and result.failure and result.failure.fault in (Fault.GATE, Fault.UNPROVEN):
        ignored = ", ".join(hidden[:10])
        result.failure.detail = (
            f"Git ignores these new files, so the gates ran without them: {ignored}\n\n{result.failure.detail}"
        )
