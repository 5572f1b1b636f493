"""Keeps the uncommitted work of each story and step, and gives it to the next attempt."""

from ralph_bot.loop.model.result import Fault, Received
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.ticket import SavedWork, Step, Ticket, work_key

# After these faults Ralph does not have the agent's files, so it keeps the patch that the agent started from.
_FILES_UNKNOWN = (Fault.INVALID, Fault.SECRET, Fault.TOO_LARGE)


def save_work(state: State, ticket: Ticket, received: Received) -> SavedWork:
    """An earlier patch is dropped only if a new one replaces it, or if the agent that got it undid it."""
    result, failure, earlier = received.result, received.result.failure, state.work.get(ticket.key)
    was_undone = ticket.patch and result.agent_ran and not (failure and failure.fault in _FILES_UNKNOWN)
    patch = received.patch or (earlier.patch if earlier and not was_undone else None)
    saved = SavedWork(step=ticket.step, story=ticket.story, failure=failure, notes=result.report.notes, patch=patch)
    state.work[ticket.key] = saved
    return saved


def clear_work(state: State, ticket: Ticket) -> None:
    """After a step succeeds, keep only other stories' work and other steps' patches."""
    state.work.pop(ticket.key, None)
    state.work = {key: saved for key, saved in state.work.items() if saved.patch or saved.step is Step.STORY}


def work_for(state: State, step: Step, story: str | None) -> SavedWork | None:
    """Return the saved work as the next ticket gets it. A first attempt at a split gets the story's failure."""
    if (saved := state.work.get(work_key(step, story))) and not saved.starts_clean:
        return saved.model_copy()
    saved = saved or (state.work.get(work_key(Step.STORY, story)) if step is Step.SPLIT else None)
    return saved and saved.model_copy(update={"patch": None, "finished": None})
