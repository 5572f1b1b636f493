"""The rules that choose the next story, let several run at once, and bring their work to the branch one at a time."""

from collections.abc import Callable

from ralph_bot.loop import schedule
from ralph_bot.loop.limits import MAX_ATTEMPTS
from ralph_bot.loop.model.status import Reason
from ralph_bot.loop.model.steps import FeedbackStep, SplitStep, StepName
from ralph_bot.loop.rules.moves import Fetch, Move, RuleContext
from ralph_bot.loop.rules.runs import wait_for_runs
from ralph_bot.loop.rules.tickets import start

MAX_SPLIT_ATTEMPTS = 2
Rule = Callable[[RuleContext], Move | None]


def answer_reviewers(ctx: RuleContext) -> Move | None:
    return start(ctx, FeedbackStep()) if any(note.needs_answer for note in ctx.state.inbox.notes) else None


def split_a_story(ctx: RuleContext) -> Move | None:
    state, story = ctx.state, next(iter(schedule.next_stories(ctx.state, ctx.config)), None)
    if state.plan is None or story is None or story.id not in state.stories:
        return None
    record = state.record(story.id)
    if not (record.wants_split or record.attempts >= MAX_ATTEMPTS) or state.plan.open_ended or state.is_batch(story.id):
        return None
    if record.was_split or state.streaks.failures.get(StepName.SPLIT, 0) >= MAX_SPLIT_ATTEMPTS:
        record.standing, record.was_split, record.wants_split = "blocked", True, False
        state.streaks.failures.pop(StepName.SPLIT, None)
        state.streaks.blocked += 1
        if state.streaks.blocked == 1 and schedule.has_stories_to_build(state, ctx.config):
            # One story's failures do not open the circuit breaker for the others. Those of two in a row do.
            state.streaks.no_change = state.streaks.same_error = 0
        return ctx.update(f"block {story.id}")
    # Failed splits are counted for the whole loop, so only one runs at a time.
    is_splitting = any(isinstance(ticket.step, SplitStep) for ticket in state.tickets.values())
    return wait_for_runs(ctx) if is_splitting else start(ctx, SplitStep(story=story.id))


def work_on_a_story(ctx: RuleContext) -> Move | None:
    stories = schedule.next_stories(ctx.state, ctx.config)
    return start(ctx, schedule.step_for(ctx.state, stories[0])) if stories else None


def answer_last_notes(ctx: RuleContext) -> Move | None:
    """Have a `feedback` step read the notes that no story is left to read, and those that missed their story."""
    unread = [note for note in ctx.state.inbox.notes if note.is_unread or (note.missed_stories and not note.passive)]
    for note in unread:
        note.needs_answer = True
    return ctx.update("no story is left to read the notes") if unread else None


def report_blocked(ctx: RuleContext) -> Move | None:
    state = ctx.state
    stuck = state.stories_that_are("blocked") or state.stories_that_are("open")
    if not stuck:
        return None
    failures = [run.failure for run in state.ledger if run.failure and run.step is StepName.STORY]
    detail = failures[-1].detail if failures else ""
    return ctx.halt(Reason.BLOCKED, ", ".join(story.id for story in stuck), detail=detail)


def wait_for_room(ctx: RuleContext) -> Move | None:
    return wait_for_runs(ctx) if ctx.state.halt or not schedule.has_room(ctx.state, ctx.config) else None


def alone(rule: Rule) -> Rule:
    """Return a rule that applies only when no ticket is open. Until then it keeps further stories from starting."""

    def when_no_ticket_is_open(ctx: RuleContext) -> Move | None:
        if not ctx.state.tickets:
            return rule(ctx)
        move = rule(ctx.copy())
        return move if move is None or isinstance(move, Fetch) else wait_for_runs(ctx)

    return when_no_ticket_is_open


def integrate_a_story(ctx: RuleContext) -> Move | None:
    """Verify finished work on the current head, with no agent.

    Only one story is verified at a time, because its commit would make the verification of any other useless.
    """
    state = ctx.state
    waiting = schedule.awaiting_integration(state, ctx.config)
    if not (waiting and state.planning.approved) or any(ticket.is_integration for ticket in state.tickets.values()):
        return None
    return start(ctx, schedule.step_for(state, waiting[0]), needs_agent=False, is_integration=True)
