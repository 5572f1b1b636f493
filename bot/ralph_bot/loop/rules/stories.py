"""Rules that choose the next story, and answer what people asked for."""

from ralph_bot.loop import limits
from ralph_bot.loop.limits import MAX_ATTEMPTS
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Reason
from ralph_bot.loop.model.ticket import Step, work_key
from ralph_bot.loop.rules.moves import Move, RuleContext
from ralph_bot.loop.rules.tickets import start
from ralph_bot.plan.story import Story

MAX_SPLIT_ATTEMPTS = 2


def next_story(state: State) -> Story | None:
    """Return the open story with the lowest priority number that does not wait for another."""
    unfinished = state.stories_that_are("open", "blocked")
    waiting = {story.id for story in unfinished}
    past_a_blocked_story = False
    for story in unfinished:
        if state.standing(story) == "blocked":
            past_a_blocked_story = True
        elif story.depends_on is None:
            if not past_a_blocked_story:
                return story
        elif waiting.isdisjoint(story.depends_on):
            return story
    return None


def answer_reviewers(ctx: RuleContext) -> Move | None:
    return start(ctx, Step.FEEDBACK) if any(note.needs_answer for note in ctx.state.inbox.notes) else None


def fix_warnings(ctx: RuleContext) -> Move | None:
    """Give a story that has passed back to the agent once, with the warnings that it can act on."""
    state = ctx.state
    for story in state.stories_that_are("passed"):
        record = state.stories.get(story.id)
        if not record or record.was_warned or not (fixable := [each for each in record.warnings if each.advice]):
            continue
        saved = state.work.get(work_key(Step.STORY, story.id))
        if (saved and saved.finished) or limits.can_spare_a_call(state, ctx.config):
            return start(ctx, Step.STORY, story.id, warnings=fixable)
        record.was_warned = True
        state.work.pop(work_key(Step.STORY, story.id), None)
        return ctx.update(f"keep the warnings about {story.id}")
    return None


def split_a_story(ctx: RuleContext) -> Move | None:
    state, story = ctx.state, next_story(ctx.state)
    if state.plan is None or story is None or story.id not in state.stories:
        return None
    record = state.record(story.id)
    if not (record.wants_split or record.attempts >= MAX_ATTEMPTS) or state.plan.open_ended:
        return None
    if record.was_split or state.streaks.failures.get(Step.SPLIT, 0) >= MAX_SPLIT_ATTEMPTS:
        record.standing, record.was_split, record.wants_split = "blocked", True, False
        state.streaks.failures.pop(Step.SPLIT, None)
        return ctx.update(f"block {story.id}")
    return start(ctx, Step.SPLIT, story.id)


def work_on_a_story(ctx: RuleContext) -> Move | None:
    story = next_story(ctx.state)
    return start(ctx, Step.STORY, story.id) if story else None


def answer_last_notes(ctx: RuleContext) -> Move | None:
    """Have a `feedback` step read the notes that no story is left to read, and those that missed their story."""
    unread = [note for note in ctx.state.inbox.notes if note.is_unread or (note.missed_story and not note.passive)]
    for note in unread:
        note.needs_answer = True
    return ctx.update("no story is left to read the notes") if unread else None


def report_blocked(ctx: RuleContext) -> Move | None:
    state = ctx.state
    stuck = state.stories_that_are("blocked") or state.stories_that_are("open")
    if not stuck:
        return None
    tried = [f"{story.id}: {attempt}" for story in stuck for attempt in state.record(story.id).tried]
    failures = [run.failure for run in state.ledger if run.failure and run.step is Step.STORY]
    detail = "\n".join([*tried, "", failures[-1].detail if failures else ""]).strip()
    return ctx.halt(Reason.BLOCKED, ", ".join(story.id for story in stuck), detail=detail)
