"""Keeps the uncommitted work of each story and step, and gives it to the next attempt."""

from ralph_bot.loop.model.result import Fault, Received
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.steps import StepName
from ralph_bot.loop.model.ticket import SavedWork, Ticket, work_key

# After these faults Ralph may not have the agent's files, so it keeps the change that the agent started from.
_FILES_UNKNOWN = (Fault.INVALID, Fault.SECRET, Fault.TOO_LARGE)


def save_work(state: State, ticket: Ticket, received: Received) -> SavedWork:
    """An earlier change is dropped only if a new one includes it, or if the agent that got it undid it."""
    result, failure = received.result, received.result.failure
    saved = SavedWork(step=ticket.step.name, story=ticket.story, failure=failure, notes=result.report.notes)
    files_unknown = result.patch_did_not_apply or (failure and failure.fault in _FILES_UNKNOWN)
    if earlier := state.work.pop(ticket.key, None):
        was_undone = ticket.change and result.agent_ran and not files_unknown
        saved.change, saved.start, saved.base = None if was_undone else earlier.change, earlier.start, earlier.base
        saved.earlier, saved.conflicts = earlier.earlier, earlier.conflicts
    _take_change(saved, ticket, received)
    saved.seen_notes = [note.fingerprint for note in ticket.notes]
    saved.was_asked_for_learnings = ticket.ask_for_learnings
    # The newest work comes last, so that finished work is verified in the order of its arrival.
    state.work[ticket.key] = saved
    return saved


def save_finished_work(state: State, ticket: Ticket, received: Received) -> SavedWork:
    """Save work that the agent has finished, so that the next ticket only runs the checks on it."""
    saved = save_work(state, ticket, received)
    if received.saved or not (received.result.tree or saved.change):
        saved.finished, saved.start, saved.base = received.result.report, ticket.start, ticket.base
    return saved


def save_partial_work(state: State, ticket: Ticket, received: Received) -> None:
    """Save the files of an attempt that was cut short, and keep the failure and notes of the attempt before it."""
    if received.saved:
        saved = state.work.setdefault(ticket.key, SavedWork(step=ticket.step.name, story=ticket.story))
        _take_change(saved, ticket, received)
        saved.finished, saved.starts_clean, saved.is_dropped = None, False, False


def _take_change(saved: SavedWork, ticket: Ticket, received: Received) -> None:
    if not received.saved:
        return
    if saved.change and received.result.patch_did_not_apply:
        saved.earlier = [*saved.earlier, saved.change]
    saved.change, saved.start, saved.base = received.saved, ticket.start, ticket.base
    # The result is not trusted to name another commit. A merge finds its conflicts again.
    saved.conflicts = [conflict for conflict in received.result.open_conflicts if conflict.other in saved.earlier]


def clear_work(state: State, ticket: Ticket) -> None:
    """After a step succeeds, keep only other stories' work and other steps' changes."""
    state.work.pop(ticket.key, None)
    state.work = {key: saved for key, saved in state.work.items() if saved.change or saved.step is StepName.STORY}


def work_for(state: State, step: StepName, story: str | None) -> SavedWork | None:
    """Return the saved work as the next ticket gets it. A first attempt at a split gets the story's failure."""
    if (saved := state.work.get(work_key(step, story))) and not saved.starts_clean:
        return saved.model_copy()
    saved = saved or (state.work.get(work_key(StepName.STORY, story)) if step is StepName.SPLIT else None)
    return saved and saved.model_copy(update={"change": None, "earlier": [], "conflicts": [], "finished": None})
