"""Rules that choose the next story, and answer what people asked for."""

from ralph_bot.loop.limits import MAX_ATTEMPTS
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Reason
from ralph_bot.loop.model.ticket import Step
from ralph_bot.loop.rules.moves import Move, Turn
from ralph_bot.loop.rules.tickets import start
from ralph_bot.plan.story import Story

MAX_SPLIT_ATTEMPTS = 2


def next_story(state: State) -> Story | None:
    """The open story of lowest priority number that waits for no other."""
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


def answer_reviewers(turn: Turn) -> Move | None:
    return start(turn, Step.FEEDBACK) if any(note.needs_answer for note in turn.state.notes) else None


def split_a_story(turn: Turn) -> Move | None:
    state, story = turn.state, next_story(turn.state)
    if state.plan is None or story is None or story.id not in state.stories:
        return None
    record = state.record(story.id)
    if not (record.wants_split or record.attempts >= MAX_ATTEMPTS) or state.plan.open_ended:
        return None
    if record.was_split or state.streaks.failures.get(Step.SPLIT, 0) >= MAX_SPLIT_ATTEMPTS:
        record.standing, record.was_split, record.wants_split = "blocked", True, False
        state.streaks.failures.pop(Step.SPLIT, None)
        return turn.change(f"block {story.id}")
    return start(turn, Step.SPLIT, story.id)


def work_on_a_story(turn: Turn) -> Move | None:
    story = next_story(turn.state)
    return start(turn, Step.STORY, story.id) if story else None


def answer_last_notes(turn: Turn) -> Move | None:
    """Ralph never finishes with an unread note."""
    unread = [note for note in turn.state.notes if note.is_news]
    for note in unread:
        note.needs_answer = True
    return turn.change("no story is left to read the notes") if unread else None


def report_blocked(turn: Turn) -> Move | None:
    state = turn.state
    stuck = state.stories_that_are("blocked") or state.stories_that_are("open")
    if not stuck:
        return None
    tried = [f"{story.id}: {attempt}" for story in stuck for attempt in state.record(story.id).tried]
    failures = [run.failure for run in state.ledger if run.failure and run.step is Step.STORY]
    detail = "\n".join([*tried, "", failures[-1].detail if failures else ""]).strip()
    return turn.halt(Reason.BLOCKED, ", ".join(story.id for story in stuck), detail=detail)
