"""Opens a ticket, if the queue, the circuit breaker and the limits allow it."""

from ralph_bot.loop import limits
from ralph_bot.loop.model.facts import LazyFact
from ralph_bot.loop.model.status import Halt, Reason, Status
from ralph_bot.loop.model.ticket import FailedCheck, Step, Ticket
from ralph_bot.loop.results.saved_work import work_for
from ralph_bot.loop.rules.moves import Fetch, Move, RuleContext
from ralph_bot.model import digest


def start(
    ctx: RuleContext,
    step: Step,
    story: str | None = None,
    *,
    needs_agent: bool = True,
    failed_checks: tuple[FailedCheck, ...] = (),
    recheck: dict[str, str] | None = None,
) -> Move:
    state, facts, config = ctx.state, ctx.facts, ctx.config
    start_commit = state.head or facts.base_head
    assert start_commit, "a missing base halts the loop before any step is chosen"

    saved = work_for(state, step, story)
    halt = _forbidden(ctx, step, story) if needs_agent else None
    # Finished work that only needs the gates again costs nothing, so no limit holds it back.
    if halt and not (saved and saved.finished):
        state.stop(halt)
        return ctx.update(f"halt: {halt.reason}")

    if facts.other_loops is None:
        return Fetch(LazyFact.OTHER_LOOPS)
    state.blocked_by = list(facts.blocked_by)
    crowded = facts.other_loops.running + facts.other_loops.queued_ahead >= config.max_parallel
    if facts.blocked_by or (crowded and not state.status.holds_a_slot):
        return ctx.idle("wait in the queue", Status.QUEUED)
    if needs_agent and (pause := limits.hourly_pause(state, facts.other_loops, config, ctx.now)):
        state.stop(pause)
        return ctx.update(f"halt: {pause.reason}")
    if step in (Step.MERGE, Step.REVIEW) and state.head and facts.merge_base is None:
        return Fetch(LazyFact.MERGE_BASE)

    state.tickets_issued += 1
    ticket = Ticket(
        # The time keeps ids apart if the state ref is ever deleted and begun again.
        id=f"{state.issue}-{state.tickets_issued}-{digest(ctx.now)[:6]}",
        step=step,
        story=story,
        start=start_commit,
        default_branch=facts.default_branch,
        config_commit=facts.config_commit,
        base=facts.base_head,
        merge_base=facts.merge_base,
        notes=[note.model_copy() for note in state.inbox.notes],
        failed_checks=list(failed_checks),
        saved_work=saved,
        recheck=recheck or {},
        may_use_agent=needs_agent and halt is None,
        agent=_chosen(ctx, "agent", config.allowed_agents),
        model=_model(ctx, step, story),
        budget_usd=max(0, limits.cost_cap(state, config) - state.cost_usd),
        ask_for_learnings=0 < config.warning_after_iterations <= state.changes_since_agents_md,
        issued_at=ctx.now,
        dispatched_at=ctx.now,
    )
    state.tickets[ticket.id], state.check_wait = ticket, None
    return ctx.idle(f"start {ticket.key}", Status.PLANNING if step is Step.PLAN else Status.WORKING)


def _forbidden(ctx: RuleContext, step: Step, story: str | None) -> Halt | None:
    state, config = ctx.state, ctx.config
    if story is None and state.streaks.failures.get(step, 0) >= limits.MAX_ATTEMPTS:
        failure = state.ledger[-1].failure
        detail = failure.in_full if failure else ""
        return Halt(reason=Reason.STEP_FAILED, subject=step, detail=detail, url=state.ledger[-1].run_url)
    # A split or a review can unblock a stuck loop, so the circuit breaker does not apply to them.
    breaker = None if step in (Step.SPLIT, Step.REVIEW) else limits.open_breaker(state)
    iterations = None if is_final_review(ctx, step) else limits.out_of_iterations(state, config)
    return breaker or limits.out_of_money(state, config) or iterations


def is_final_review(ctx: RuleContext, step: Step) -> bool:
    return step is Step.REVIEW and not ctx.state.stories_that_are("open")


def _chosen(ctx: RuleContext, kind: str, allowed: list[str]) -> str | None:
    return next((name for name in allowed if f"ralph:{kind}:{name}".lower() in ctx.facts.labels), None)


def _model(ctx: RuleContext, step: Step, story: str | None) -> str | None:
    state, config = ctx.state, ctx.config
    if chosen := _chosen(ctx, "model", config.allowed_models):
        return chosen
    if story and step is Step.STORY:
        retries = state.record(story).attempts
    else:
        retries = state.streaks.repairs if step is Step.REPAIR else state.streaks.failures.get(step, 0)
    own = next((model for name, model in config.models.items() if name == step), None)
    if config.escalation and (retries or not own):
        return config.escalation[min(retries, len(config.escalation) - 1)]
    return own or config.model
