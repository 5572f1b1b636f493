"""Opens a ticket, if the queue, the circuit breaker and the limits allow it."""

from itertools import takewhile

from ralph_bot.loop import limits, readiness, schedule
from ralph_bot.loop.change_type import change_type
from ralph_bot.loop.model.facts import LazyFact, OtherLoops
from ralph_bot.loop.model.ledger import Iteration
from ralph_bot.loop.model.report import Doubt
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Halt, Reason, Status
from ralph_bot.loop.model.steps import (
    AnyStep,
    FeedbackStep,
    FirstStep,
    MeasureStep,
    MergeStep,
    RepairStep,
    ReviewStep,
    Step,
    StepName,
    StoryStep,
)
from ralph_bot.loop.model.ticket import Note, SavedWork, Ticket, work_key
from ralph_bot.loop.notes import within_budget
from ralph_bot.loop.preview import pages_to_photograph
from ralph_bot.loop.results.saved_work import work_for
from ralph_bot.loop.rules.moves import Fetch, Move, RuleContext
from ralph_bot.model import digest

MAX_DOUBTS = 60
_WAIT = "wait for the run"


def start(ctx: RuleContext, step: AnyStep, *, needs_agent: bool = True, is_integration: bool = False) -> Move:
    state, facts, config = ctx.state, ctx.facts, ctx.config
    start_commit, story = state.head or facts.base_head, step.story
    assert start_commit, "a missing base halts the loop before any step is chosen"

    saved = work_for(state, step.name, story)
    # Finished work applies to the commit that it was made on, so it needs an agent only to act on a new note.
    is_replay = saved is not None and saved.finished is not None and saved.start == start_commit
    has_unread = not isinstance(step, MergeStep) and state.inbox.has_unread
    needs_agent = needs_agent and (has_unread or not is_replay)
    halt = _forbidden(ctx, step) if needs_agent else None
    if isinstance(step, ReviewStep | MeasureStep):
        halt = _failed_too_often(state, step, Reason.NOT_REVIEWED if needs_agent else Reason.STEP_FAILED) or halt
    # Finished work that only needs the gates again costs nothing, so no limit holds it back.
    if halt and not (saved and saved.finished):
        # The result of a run that is under way may remove the cause.
        return ctx.idle(_WAIT) if state.tickets else ctx.stop(halt)

    if facts.other_loops is None:
        return Fetch(LazyFact.OTHER_LOOPS)
    may_use_agent = needs_agent and halt is None
    has_siblings = story and config.parallel_stories > 1
    calls = len(schedule.next_stories(state, config)) if has_siblings else 1
    budget = _admit(ctx.copy() if state.tickets else ctx, facts.other_loops, step, may_use_agent, max(1, calls))
    if not isinstance(budget, int | float):
        return ctx.idle(_WAIT) if state.tickets else budget
    if isinstance(step, MergeStep | ReviewStep) and state.head and facts.merge_base is None:
        return Fetch(LazyFact.MERGE_BASE)

    base = facts.base_head
    if isinstance(step, MergeStep):
        base = facts.to_merge or (saved.base if saved and is_replay else base)
    state.tickets_issued += 1
    state.change_type = change_type([*facts.labels, facts.issue_type])
    agent = _chosen(ctx, "agent", config.allowed_agents)
    ticket = Ticket(
        # The time keeps ids apart if the state ref is ever deleted and begun again.
        id=f"{state.issue}-{state.tickets_issued}-{digest(ctx.now)[:6]}",
        step=step,
        start=start_commit,
        default_branch=facts.default_branch,
        config_commit=facts.config_commit,
        base_branch=facts.base_branch,
        base=base,
        merge_base=facts.merge_base,
        notes=within_budget(_notes_for(state, story, saved if is_integration else None), step, config),
        saved_work=saved,
        may_use_agent=may_use_agent,
        is_integration=is_integration,
        ledger_length=len(state.ledger),
        agent=agent,
        model=_model(ctx, step),
        budget_usd=budget,
        budget_tokens=limits.call_tokens(state, config) if config.confine and may_use_agent else None,
        # Ralph never learns what a custom command costs, so there is nothing to reserve for it.
        reserved_usd=budget if agent or not config.agent_command else 0,
        ask_for_learnings=saved.was_asked_for_learnings if saved and is_integration else _agents_md_is_due(ctx),
        pull_form=facts.pull_form if _may_describe_the_pull(ctx, step) else None,
        issued_at=ctx.now,
        dispatched_at=ctx.now,
    )
    state.tickets[ticket.id] = ticket
    # If the agent only answers a person, the loop is ready again at once, on the checks that have passed.
    if not ((isinstance(step, FeedbackStep) or _is_requested(step)) and state.status is Status.READY):
        state.check_wait = None
    state.status = Status.PLANNING if step.name is StepName.PLAN else Status.WORKING
    name = f"{'verify' if is_integration else 'start'} {ticket.key}"
    return ctx.update(name) if has_siblings else ctx.idle(name)


def _is_requested(step: Step) -> bool:
    return isinstance(step, ReviewStep) and step.request is not None


def start_review(ctx: RuleContext, needs_agent: bool, recheck: dict[str, str] | None = None) -> Move:
    """The review after the last story first runs whatever has not yet been seen to pass on the head."""
    state, step = ctx.state, ReviewStep(recheck=recheck or {})
    if is_final_review(ctx, step):
        bugs = state.review.bugs if state.review.rechecked != state.head else []
        step = step.replace(runs_gates=readiness.is_untested(state), bugs=bugs)
        if needs_agent or state.preview.head != state.head:
            step = step.replace(pages=pages_to_photograph(state, ctx.config))
    if needs_agent:
        step = step.replace(doubts=_doubts(state)[:MAX_DOUBTS], since=_reviewed_before_the_fix(state))
    return start(ctx, step, needs_agent=needs_agent)


def _doubts(state: State) -> list[Doubt]:
    warnings = [(name, warning) for name in (*state.stories, None) for warning in state.warnings_about(name)]
    warnings.sort(key=lambda pair: pair[1].kind.rank)
    proofs = (Doubt(story=name, text=text) for name, text in state.doubted_proofs.items())
    return [*(Doubt(story=name, text=each.message, detail=each.detail[:1000]) for name, each in warnings), *proofs]


def _reviewed_before_the_fix(state: State) -> str | None:
    """Return the commit that was last reviewed, if all of Ralph's commits since then are fixes of findings."""
    since = list(takewhile(lambda run: not _is_verdict(run), reversed(state.current_runs)))
    built = {run.story for run in since if run.commit}
    is_fix = built and built <= state.review.built.keys() and not state.stories_that_are("claimed")
    return state.review.commit if is_fix else None


def _is_verdict(run: Iteration) -> bool:
    return run.step is StepName.REVIEW and run.agent_ran and not run.failure


def _notes_for(state: State, story: str | None, finished: SavedWork | None) -> list[Note]:
    """Return the ticket's notes. A note is new to one agent at a time, and a reply is new to each story that asked."""
    notes = [note.model_copy() for note in state.inbox.notes]
    if finished:
        return [note for note in notes if note.fingerprint in finished.seen_notes]
    running = (ticket for ticket in state.tickets.values() if ticket.may_use_agent and ticket.step.acts_on_notes)
    taken = {note.fingerprint for ticket in running for note in ticket.notes if not note.read}
    replies = state.stories[story].replies if story in state.stories else []
    for note in notes:
        note.read = (note.read or note.fingerprint in taken) and note.key not in replies
    return notes


def _admit(ctx: RuleContext, others: OtherLoops, step: Step, may_use_agent: bool, calls: int) -> float | Move:
    """Apply the repository's limits. Return what the ticket may spend, or the move that makes the loop wait.

    `calls` is the number of the loop's agent calls that could start now, and that share what is left.
    """
    state, config = ctx.state, ctx.config
    # A child that this loop builds is closed only by its pull request.
    state.blocked_by = [name for name in ctx.facts.blocked_by if name not in state.child_issues.values()]
    state.waits_for_budget = False
    if ctx.repo_pause.halt and not state.blocked_by:
        return ctx.halt_with_repository(ctx.repo_pause.halt)
    leads_to_no_push = _is_requested(step) or (isinstance(step, ReviewStep | MeasureStep) and not may_use_agent)
    if ctx.facts.pull and ctx.facts.pull.in_merge_queue and not leads_to_no_push:
        return ctx.halt(Reason.MERGE_QUEUE)
    # A ready loop takes a slot again without joining the queue, so the open tickets are counted as well.
    ahead = others.with_tickets if state.status.holds_a_slot else others.running + others.queued_ahead
    if state.blocked_by or ahead >= config.max_parallel:
        return ctx.idle("wait in the queue", Status.QUEUED)
    if not may_use_agent:
        return 0
    pause = limits.hourly_pause(state, others, config, ctx.now)
    budget = pause or limits.allowance(state, others, config, ctx.now, calls)
    if budget is None:
        state.waits_for_budget = True
        return ctx.idle("wait for other calls to end", Status.QUEUED)
    return ctx.halt_with_repository(budget) if isinstance(budget, Halt) else budget


def _failed_too_often(state: State, step: Step, reason: Reason) -> Halt | None:
    if state.streaks.failures.get(step.name, 0) < limits.MAX_ATTEMPTS:
        return None
    last = state.ledger[-1]
    return Halt(reason=reason, subject=step.name, detail=last.failure.in_full if last.failure else "", url=last.run_url)


def _forbidden(ctx: RuleContext, step: Step) -> Halt | None:
    state, config = ctx.state, ctx.config
    if step.story is None and (halt := _failed_too_often(state, step, Reason.STEP_FAILED)):
        return halt
    breaker = None if step.can_unblock else limits.open_breaker(state)
    iterations = (
        None if is_final_review(ctx, step) else limits.out_of_iterations(state, config, limits.open_calls(state))
    )
    return breaker or limits.out_of_money(state, config) or iterations


def _agents_md_is_due(ctx: RuleContext) -> bool:
    """A project with no AGENTS.md is asked for one only if its configuration says so."""
    finished = (
        ctx.state.work[work_key(StepName.STORY, s.id)] for s in schedule.awaiting_integration(ctx.state, ctx.config)
    )
    # Two stories that both edit the file would clash.
    if any(t.ask_for_learnings for t in ctx.state.tickets.values()) or any(w.was_asked_for_learnings for w in finished):
        return False
    is_wanted = ctx.state.has_agents_md or "warning_after_iterations" in ctx.config.model_fields_set
    return is_wanted and 0 < ctx.config.warning_after_iterations <= ctx.state.changes_since_agents_md


def _may_describe_the_pull(ctx: RuleContext, step: Step) -> bool:
    """The review does, or the last step if there is none. So does a step that gets a request."""
    state = ctx.state
    if state.is_adopted or step.is_read_only:
        return not (state.is_adopted or _is_requested(step)) and is_final_review(ctx, step)
    is_unreviewed = not ctx.config.review or state.review.is_skipped
    left = [story for story in state.stories_that_are("open") if story.id != step.story]
    # Of stories that are built at the same time, any may be the last.
    may_be_last = isinstance(step, FirstStep | StoryStep) and len(left) < ctx.config.parallel_stories
    return (is_unreviewed and may_be_last) or (step.acts_on_notes and state.inbox.asks_for_work)


def is_final_review(ctx: RuleContext, step: Step) -> bool:
    return isinstance(step, ReviewStep) and not ctx.state.stories_that_are("open")


def _chosen(ctx: RuleContext, kind: str, allowed: list[str]) -> str | None:
    return next((name for name in allowed if f"ralph:{kind}:{name}".lower() in ctx.facts.labels), None)


def _model(ctx: RuleContext, step: Step) -> str | None:
    state, config = ctx.state, ctx.config
    if chosen := _chosen(ctx, "model", config.allowed_models):
        return chosen
    if isinstance(step, StoryStep):
        retries = state.record(step.story).attempts
    else:
        retries = state.streaks.repairs if isinstance(step, RepairStep) else state.streaks.failures.get(step.name, 0)
    # A first call that may build needs the model that builds.
    wanted = StepName.STORY if isinstance(step, FirstStep) else step.name
    own = next((model for name, model in config.models.items() if name == wanted), None)
    if config.escalation and (retries or not own):
        return config.escalation[min(retries, len(config.escalation) - 1)]
    return own or config.model
