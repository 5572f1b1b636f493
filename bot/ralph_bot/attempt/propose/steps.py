"""Makes a Proposal for each kind of step. Only the steps that need an agent call one."""

import tempfile
from dataclasses import replace
from pathlib import Path

from ralph_bot.attempt.agents.protocol import Agent, Answer
from ralph_bot.attempt.agents.registry import choose_agent
from ralph_bot.attempt.agents.run import INTERRUPTED
from ralph_bot.attempt.capture import capture_with_offer
from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.execution import interrupts
from ralph_bot.attempt.proposal import Change, Proposal, checkpoint
from ralph_bot.attempt.propose.agent import ask
from ralph_bot.attempt.propose.conflicts import resolve_without_agent
from ralph_bot.attempt.propose.report import has_stories, read_learnings, read_planned, read_report, read_verdict
from ralph_bot.attempt.propose.review_diff import ReviewDiff
from ralph_bot.attempt.propose.saved_work import apply_saved_work, describe_conflicts, resume_merge, saved_material
from ralph_bot.attempt.propose.verify_command import make_repeatable, repeatable
from ralph_bot.errors import BadInput
from ralph_bot.git.command import GitError
from ralph_bot.loop.model.report import Outcome, Report
from ralph_bot.loop.model.result import MAX_NOT_SHOWN, Failure, Fault, Usage
from ralph_bot.loop.model.steps import FirstStep, GainStep, GoalStep, MergeStep, ReviewStep
from ralph_bot.loop.model.ticket import is_commit
from ralph_bot.plan.story import Plan
from ralph_bot.text.prompts.builder import Material


def propose(ctx: WorkContext) -> Proposal:
    """The work tree must be at the ticket's starting commit."""
    ticket = ctx.ticket
    if isinstance(ticket.step, ReviewStep):
        return _review(ctx, ReviewDiff(ctx, ticket.step.since))
    if ticket.step.is_read_only:
        return ask_agent(ctx, Material())
    return _merge(ctx) if isinstance(ticket.step, MergeStep) else _build(ctx)


def _review(ctx: WorkContext, diff: ReviewDiff) -> Proposal:
    with tempfile.TemporaryDirectory(prefix="ralph-diff-", ignore_cleanup_errors=True) as folder:
        return ask_agent(ctx, Material(output=diff.in_prompt, diff_parts=diff.write_parts(Path(folder))), diff)


def _merge(ctx: WorkContext) -> Proposal:
    ticket, saved = ctx.ticket, ctx.ticket.saved_work
    assert ticket.base
    ctx.display.phase(f"Merging {ticket.base_branch}")
    paths = resolve_without_agent(
        ctx, [path for path in ctx.workspace.merge(ticket.base) if path not in ctx.bookkeeping]
    )
    conflicts = describe_conflicts(ctx, paths, ticket.base)
    is_resumed = resume_merge(ctx)
    if (is_resumed and saved and saved.finished) or not (conflicts or is_resumed):
        report = saved.finished if is_resumed and saved and saved.finished else Report()
        return _with_change(ctx, Proposal(ticket.start, report=report, conflicts=tuple(conflicts)))
    if ctx.ticket.may_use_agent:
        material = saved_material(ctx, is_applied=True) if is_resumed else Material()
        return ask_agent(ctx, replace(material, conflicts=conflicts))
    failed = _failed(ctx, Fault.CONFLICT, f"The merge has conflicts in {', '.join(each.path for each in conflicts)}.")
    return replace(failed, conflicts=tuple(conflicts))


def _build(ctx: WorkContext) -> Proposal:
    """Saved work that was finished, and still applies, is proposed again with no agent."""
    ticket, saved, material = ctx.ticket, ctx.ticket.saved_work, apply_saved_work(ctx)
    has_unread = any(note.is_unread for note in ticket.notes)
    if (
        saved
        and saved.finished
        and (material.patch_applied or not saved.change)
        and not (has_unread and ticket.may_use_agent)
    ):
        proposal = _with_change(ctx, Proposal(ticket.start, report=saved.finished, conflicts=tuple(material.conflicts)))
        if proposal.change.tree or proposal.failure or not (saved.change and is_commit(saved.change)):
            return proposal
        files = tuple(ctx.workspace.objects.changes(f"{saved.change}^", saved.change))
        return replace(proposal, change=Change(ctx.workspace.tree), on_the_branch=files)
    if ticket.may_use_agent:
        return ask_agent(ctx, material)
    return _failed(ctx, Fault.CONFLICT, "The saved work conflicts with the branch.")


def ask_agent(ctx: WorkContext, material: Material, diff: ReviewDiff | None = None) -> Proposal:
    """Run the agent once, and propose the files or the answer that it leaves."""
    try:
        agent = choose_agent(ctx.config, ctx.environment.for_agent, ctx.environment.executor, ctx.ticket.agent)
    except BadInput as error:
        return _failed(ctx, Fault.AGENT_MISSING, str(error))
    if stopped := ctx.why_not_to_start():
        return Proposal(ctx.ticket.start, failure=stopped)
    interrupts.raise_if_interrupted()
    ctx.workspace.save_git_state()
    did_not_apply = bool(material.patch) and not material.patch_applied
    started = Proposal(ctx.ticket.start, agent_ran=True, patch_did_not_apply=did_not_apply, failure=INTERRUPTED)
    started = replace(started, conflicts=tuple(material.conflicts))
    with interrupts.deferred():
        checkpoint(ctx, started)
        proposal = _run(ctx, agent, material, started)
        if diff and proposal.verdict:
            proposal = replace(proposal, not_shown=diff.not_read(proposal.verdict.read)[:MAX_NOT_SHOWN])
        checkpoint(ctx, proposal)
    return proposal


def _run(ctx: WorkContext, agent: Agent, material: Material, started: Proposal) -> Proposal:
    ticket, workspace = ctx.ticket, ctx.workspace

    def save_usage(usage: Usage) -> None:
        checkpoint(ctx, replace(started, usage=usage))

    answer = ask(ctx, agent, material, save_usage)
    agent_ran = answer.usage.tokens > 0 or not (answer.failure and answer.failure.fault is Fault.AGENT_MISSING)
    # The cost is saved first, because capturing the files of a large repository takes seconds.
    checkpoint(ctx, replace(started, usage=answer.usage, agent_ran=agent_ran))
    report = _report(ctx, answer)
    proposal = replace(started, report=report, usage=answer.usage, agent_ran=agent_ran, failure=answer.failure)
    try:
        with interrupts.blocked_for_children():
            workspace.restore_git_state()
            builds_nothing = has_stories(answer.text) or report.outcome is Outcome.ANSWER
            if ticket.step.is_read_only or (isinstance(ticket.step, FirstStep) and builds_nothing):
                workspace.restore(ticket.start)
                workspace.baseline.restore()
                return _with_answer(ctx, proposal, answer.text)
            return _with_change(ctx, proposal)
    except GitError as error:
        return replace(proposal, failure=git_failure(error))


def _report(ctx: WorkContext, answer: Answer) -> Report:
    is_open_ended = isinstance(ctx.ticket.step, GoalStep)
    report = read_report(answer.text, Outcome.MORE if is_open_ended else Outcome.DONE)
    # A read-only step answers in another form, and an open-ended one is asked only for a marker at the very end.
    step = ctx.ticket.step
    has_other_form = step.is_read_only or (isinstance(step, FirstStep) and has_stories(answer.text))
    is_missing = report.is_missing and not (answer.failure or is_open_ended or has_other_form)
    if is_missing:
        ctx.display.phase("The agent gave no report.")
    if isinstance(step, GainStep) and report.outcome is not Outcome.QUESTION:
        # Ralph's measurement decides, so a part of a batch counts even if the agent has given up on the rest.
        report = report.replace(outcome=Outcome.DONE, summary=report.summary or report.answer)
    if report.proposed:
        make_repeatable(Plan(user_stories=[], proposed=report.proposed), ctx.workspace.path)
    return report.replace(verify=report.verify and repeatable(report.verify, ctx.workspace.path), is_missing=is_missing)


def git_failure(error: GitError) -> Failure:
    """After the agent has run, a git error fails the attempt. A crash would leave the agent's cost uncounted."""
    return Failure(fault=Fault.AGENT, message="Git could not use the work tree after the agent ran.", detail=str(error))


def _with_change(ctx: WorkContext, proposal: Proposal) -> Proposal:
    change = capture_with_offer(ctx, proposal.failure)
    return replace(proposal, change=change, failure=change.failure)


def _with_answer(ctx: WorkContext, proposal: Proposal, text: str) -> Proposal:
    report: Report = proposal.report
    if isinstance(ctx.ticket.step, ReviewStep):
        summary = verdict.summary if (verdict := read_verdict(text)) else report.answer or report.summary
        return replace(proposal, verdict=verdict, report=report.replace(outcome=Outcome.DONE, summary=summary))
    if report.outcome is Outcome.ANSWER:
        return proposal
    if not isinstance(plan := read_planned(text), Plan):
        return replace(proposal, failure=proposal.failure or plan)
    make_repeatable(plan, ctx.workspace.path)
    summary = f"Wrote {len(plan.user_stories)} stories." if plan.user_stories else "Proposed a goal to measure."
    learnings = read_learnings(text)
    return replace(proposal, plan=plan, report=report.replace(summary=summary, learnings=learnings))


def _failed(ctx: WorkContext, fault: Fault, message: str) -> Proposal:
    return Proposal(ctx.ticket.start, failure=Failure(fault=fault, message=message))
