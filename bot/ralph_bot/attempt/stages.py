"""One attempt at a ticket: set up, propose, verify. Actions and the local loop both use it."""

from dataclasses import replace
from datetime import UTC, datetime

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.preparation import Prepared, fingerprint, prepare
from ralph_bot.attempt.preview.comparison import photographed
from ralph_bot.attempt.proposal import Proposal, needs_checks, result_of
from ralph_bot.attempt.propose.agent import custom_prompts, guidance_files
from ralph_bot.attempt.propose.steps import ask_agent, git_failure, propose
from ralph_bot.attempt.setup import SetupRecord, switch_to, with_plans_commands
from ralph_bot.attempt.stopwatch import Stopwatch
from ralph_bot.attempt.verify import pull_review
from ralph_bot.attempt.verify.head import check_head, recheck, reproduce_findings
from ralph_bot.attempt.verify.measurement import measure_head
from ralph_bot.attempt.verify.pipeline import verify
from ralph_bot.errors import BadInput
from ralph_bot.git.command import GitError
from ralph_bot.loop.model.report import Report
from ralph_bot.loop.model.result import MAX_BLOCKED_HOSTS, Failure, Fault, HeadCheck, Result
from ralph_bot.loop.model.steps import FeedbackStep, FirstStep, MeasureStep, MergeStep, PlanStep, ReviewStep
from ralph_bot.text.prompts.builder import Material


def attempt(ctx: WorkContext, stopwatch: Stopwatch | None = None) -> Result:
    """Give a `stopwatch` if the set-up began earlier, or if another clock than this machine's dated the ticket."""
    watch = stopwatch or Stopwatch(ctx.ticket, datetime.now(UTC))
    save, secrets, own_config, prepared = ctx.checkpoint, ctx.environment.secrets, ctx.config, Prepared()

    def timed_and_redacted(result: Result) -> Result:
        result = result.replace(proven=fingerprint(own_config)) if prepared.is_proven else result
        return Result.model_validate_json(secrets.redact(watch.stamp(result).model_dump_json()))

    def checkpoint(result: Result) -> None:
        # The first one is saved just before the agent starts, when its CLI has been installed.
        watch.switch_to("agent_seconds")
        save(timed_and_redacted(result))

    if isinstance(ctx.ticket.step, FirstStep) and custom_prompts(ctx).get("plan", "").strip():
        # That prompt asks only for stories.
        ctx = replace(ctx, task=replace(ctx.task, ticket=ctx.ticket.model_copy(update={"step": PlanStep()})))
    config = with_plans_commands(ctx.config, ctx.task)
    ctx = replace(ctx, config=config, checkpoint=checkpoint)
    ctx.workspace.begin(ctx.ticket.start)
    ctx = replace(ctx, environment=ctx.environment.with_base_commit(ctx.base_commit))
    prepared = _check_executor(ctx) or prepare(ctx, own_config)
    ctx = replace(ctx, broken_setup=prepared.broken_setup)
    result = Result(ticket=ctx.ticket.id, failure=prepared.failure) if prepared.failure else _run_step(ctx, watch)
    result = result.replace(blocked_hosts=ctx.environment.executor.take_blocked_hosts()[:MAX_BLOCKED_HOSTS])
    if (failure := result.failure) and (failure.blocked_hosts or failure.fault is Fault.CANNOT_RUN):
        # A file that `setup` is not known to read may now ask for another download.
        SetupRecord(ctx).forget(also_caches=True)
    elif any(gate.already_broken for gate in result.gates):
        # Something that `setup` made outside the work tree may be gone, such as a container.
        SetupRecord(ctx).forget()
    return timed_and_redacted(result)


def _check_executor(ctx: WorkContext) -> Prepared | None:
    """Return a failure if confinement is requested and not available. Nothing is ever run without it instead."""
    try:
        ctx.environment.executor.check(ctx.workspace.path)
    except BadInput as error:
        return Prepared(Failure(fault=Fault.AGENT_MISSING, message=str(error)))
    return None


def _run_step(ctx: WorkContext, watch: Stopwatch) -> Result:
    """A review first tests the head, and calls its agent only if that passes."""
    if not isinstance(step := ctx.ticket.step, ReviewStep | MeasureStep):
        return _propose_and_verify(ctx, watch)
    watch.switch_to("verification_seconds")
    if isinstance(step, MeasureStep):
        return Result(ticket=ctx.ticket.id, reading=measure_head(ctx), report=Report(summary="Measured the goal."))
    check = HeadCheck(failure=ctx.broken_setup) if ctx.broken_setup else check_head(ctx, step)
    regressions = {} if ctx.broken_setup else recheck(ctx, step.recheck)
    result = Result(ticket=ctx.ticket.id, head_check=check, regressions=regressions)
    with photographed(ctx, [] if result.head_fails else step.pages) as (ctx, pictures):
        if ctx.ticket.may_use_agent and not result.head_fails:
            watch.switch_to("setup_seconds")
            return _propose_and_verify(ctx, watch).replace(head_check=check, pictures=pictures)
    summary = check.failure.message if check.failure else "Ralph tested the last commit. No agent was used."
    summary = f"Later changes broke {', '.join(result.regressions)}." if result.regressions else summary
    return result.replace(report=Report(summary=summary), pictures=pictures)


def _propose_and_verify(ctx: WorkContext, watch: Stopwatch) -> Result:
    proposal = propose(ctx)
    watch.switch_to("verification_seconds")
    if isinstance(ctx.ticket.step, FirstStep):
        task = ctx.task.as_built(proposal.report)
        ctx = replace(ctx, task=task, config=with_plans_commands(ctx.config, task)) if proposal.change.tree else ctx
    proposal = _verify(ctx, reproduce_findings(ctx, proposal))
    if isinstance(ctx.ticket.step, ReviewStep) and ctx.ticket.step.request:
        proposal = pull_review.complete(ctx, proposal)
    is_clean_merge, failure = isinstance(ctx.ticket.step, MergeStep) and not proposal.agent_ran, proposal.failure
    is_too_slow = any(gate.is_too_slow for gate in proposal.checked.gates)
    can_be_fixed = failure and failure.fault is Fault.GATE and not (is_too_slow or failure.is_about_the_network)
    if is_clean_merge and failure and can_be_fixed and ctx.ticket.may_use_agent:
        switch_to(ctx, proposal.change.tree or proposal.start)
        proposal = ask_agent(ctx, Material(output=failure.detail))
        watch.switch_to("verification_seconds")
        proposal = _verify(ctx, proposal)
    has_agents_md = proposal.agent_ran and "AGENTS.md" in guidance_files(ctx.workspace.objects, ctx.ticket.start)
    return result_of(ctx, proposal).replace(has_agents_md=has_agents_md)


def _restores_deleted_files(ctx: WorkContext, proposal: Proposal) -> Failure | None:
    ticket, paths = ctx.ticket, [file.name for file in proposal.change.files if file.name in ctx.task.deleted_paths]
    is_asked_for = any(path in note.text for note in ticket.notes for path in paths)
    if not paths or is_asked_for or isinstance(ticket.step, FeedbackStep | MergeStep):
        return None
    return Failure(fault=Fault.PROTECTED, message=f"A person has deleted {', '.join(paths)}, so that must not return.")


def _verify(ctx: WorkContext, proposal: Proposal) -> Proposal:
    """Unfinished work is not checked, but its tree is kept for the next attempt."""
    if not needs_checks(ctx, proposal):
        return proposal
    if failure := _restores_deleted_files(ctx, proposal):
        return replace(proposal, failure=failure)
    try:
        return verify(ctx, proposal)
    except GitError as error:
        if not proposal.agent_ran:
            raise
        return replace(proposal, failure=git_failure(error))
