"""Applies what a step measured of the goal, and keeps the stories that stand for the work on it."""

from ralph_bot.loop import batches
from ralph_bot.loop.model.goal import GoalProgress, Item, Reading
from ralph_bot.loop.model.result import Failure, Fault, Received
from ralph_bot.loop.model.state import Origin, State
from ralph_bot.loop.model.steps import StepName
from ralph_bot.loop.model.ticket import Ticket, work_key
from ralph_bot.loop.results.saved_work import save_work
from ralph_bot.plan.goal import Goal
from ralph_bot.plan.story import Story

MAX_TRIED = 10


def set_goal(state: State, lines: Goal | None, is_proposed: bool = False) -> None:
    """Replace the goal if it differs. An agent's proposal never replaces a person's, nor follows an outsider's text."""
    old = state.goal
    if is_proposed and not (lines and state.issue_text.by_writer and (old is None or old.is_proposed)):
        return
    if old and (lines == old.lines or (lines is None and old.is_proposed)):
        old.is_proposed = old.is_proposed and (is_proposed or lines is None)
        return
    # The work under way carries over, so that correcting a command loses none.
    under_way = old.batches if old else {}
    for name in [] if lines else list(under_way):
        close_batch(state, name)
    state.goal = GoalProgress(lines=lines, is_proposed=is_proposed, batches=under_way) if lines else None
    if state.goal:
        # Each id is used once, so a result for the old goal is never taken for one of the new.
        state.goal.batches_issued = state.tickets_issued
    if old and state.plan and not (state.plan.user_stories or state.head):
        state.plan = None


def open_batch(state: State, goal: GoalProgress, items: list[Item]) -> str:
    assert state.plan
    goal.batches_issued += 1
    while state.plan.story(name := f"GOAL-{goal.batches_issued}"):
        goal.batches_issued += 1
    others = f" and {len(items) - 1} more" if items[1:] else ""
    title = f"{items[0].name}{others}" if items else "Get closer to the goal"
    state.plan.user_stories.append(Story(id=name, title=title, depends_on=[]))
    goal.batches[name] = items
    return name


def close_batch(state: State, name: str) -> None:
    assert state.goal and state.plan
    del state.goal.batches[name]
    state.plan.user_stories = [story for story in state.plan.user_stories if story.id != name]
    state.stories.pop(name, None)
    state.work.pop(work_key(StepName.STORY, name), None)


def apply_reading(state: State, ticket: Ticket, received: Received) -> None:
    if not ((goal := state.goal) and (reading := received.result.reading)):
        return
    if state.head is None:
        reading, goal.history = reading.replace(start=reading.value), []
    # A person who undoes a finished goal may mean to, so no agent redoes it until they ask. `ralph run` asks.
    is_by_hand = goal.commit and ticket.start == state.target.pushed_head and state.origin is not Origin.LOCAL
    was_met = goal.is_met
    _record(goal, reading, ticket.start)
    if is_by_hand and was_met and not (goal.is_met or reading.error):
        goal.has_stopped, state.ready_after = True, None


def apply_gain(state: State, ticket: Ticket, received: Received) -> None:
    goal, name, reading = state.goal, str(ticket.story), received.result.reading
    if goal and reading and received.commit and name in goal.batches:
        _record(goal, reading, received.commit)
        batches.record_gain(goal, goal.batches[name])
        close_batch(state, name)
        goal.without_gain, state.review.due = 0, True


def apply_miss(state: State, ticket: Ticket, received: Received, failure: Failure) -> None:
    """Discard a change that gained nothing. One that failed another check gets one more attempt."""
    goal, name = state.goal, str(ticket.story)
    if goal is None or name not in goal.batches:
        return
    batch, record = goal.batches[name], state.record(name)
    goal.without_gain += 1
    record.attempts += 1
    summary = " ".join(received.result.report.summary.split())[:400]
    goal.tried = [*goal.tried, f"{summary} ({failure.message})".lstrip()][-MAX_TRIED:]
    can_be_mended = received.saved and failure.fault not in (Fault.NO_GAIN, Fault.TOO_LARGE)
    # A command that only passes or fails shows no progress, so the work on it adds up until it passes.
    if goal.needs_only_done_when or (can_be_mended and record.attempts == 1 and batches.is_first_try(goal, batch)):
        save_work(state, ticket, received)
    else:
        batches.record_failure(goal, batch, failure.in_full if failure.fault is not Fault.NO_GAIN else "")
        close_batch(state, name)


def _record(goal: GoalProgress, reading: Reading, commit: str) -> None:
    if reading.error and goal.latest:
        # The earlier figures are still needed, to go on from them.
        reading = goal.latest.replace(error=reading.error, output=reading.output)
    goal.latest, goal.commit = reading, commit
    if reading.value is not None and reading.start is not None:
        goal.history = goal.history or [reading.start]
        goal.history += [reading.value] if reading.value != goal.history[-1] else []
