"""Keeps the uncommitted work of each story and step, and gives it to the next attempt."""

from ralph_bot.loop.model.result import Fault, Received
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.ticket import SavedWork, Step, Ticket, work_key

# After these faults Ralph does not have the agent's files, so it keeps the patch that the agent started from.
_FILES_UNKNOWN = (Fault.INVALID, Fault.SECRET, Fault.TOO_LARGE)


def save_work(state: State, ticket: Ticket, received: Received) -> SavedWork:
    """An earlier patch is dropped only if a new one replaces it, or if the agent that got it undid it."""
    result, failure, earlier = received.result, received.result.failure, state.work.get(ticket.key)
    files_unknown = received.patch_is_too_large or (failure and failure.fault in _FILES_UNKNOWN)
    was_undone = ticket.patch and result.agent_ran and not (files_unknown or result.patch_did_not_apply)
    patch = received.patch or (earlier.patch if earlier and not was_undone else None)
    saved = SavedWork(step=ticket.step, story=ticket.story, failure=failure, notes=result.report.notes, patch=patch)
    saved.is_dropped, saved.unapplied_patch = received.patch_is_too_large, _unapplied_patch(earlier, received)
    saved.seen_notes = [note.fingerprint for note in ticket.notes]
    saved.was_asked_for_learnings = ticket.ask_for_learnings
    # The newest work comes last, so that finished work is verified in the order of its arrival.
    state.work.pop(ticket.key, None)
    state.work[ticket.key] = saved
    return saved


def save_finished_work(state: State, ticket: Ticket, received: Received) -> SavedWork:
    """Save work that the agent has finished, so that the next ticket only runs the checks on it."""
    saved = save_work(state, ticket, received)
    if received.patch or not (received.result.tree or saved.patch):
        saved.finished, saved.start, saved.base = received.result.report, ticket.start, ticket.base
        saved.unapplied_patch = None
    return saved


def save_partial_work(state: State, ticket: Ticket, received: Received) -> None:
    """Save the files of an attempt that was cut short, and keep the failure and notes of the attempt before it."""
    if received.patch or received.patch_is_too_large:
        saved = state.work.setdefault(ticket.key, SavedWork(step=ticket.step, story=ticket.story))
        saved.unapplied_patch = _unapplied_patch(saved, received)
        saved.patch, saved.is_dropped = received.patch or saved.patch, received.patch_is_too_large
        saved.finished, saved.starts_clean = None, False


def _unapplied_patch(earlier: SavedWork | None, received: Received) -> str | None:
    """A new patch does not include an earlier one that did not apply, so both are kept."""
    if earlier is None:
        return None
    is_replaced = received.patch and received.result.patch_did_not_apply
    return earlier.unapplied_patch or (earlier.patch if is_replaced else None)


def clear_work(state: State, ticket: Ticket) -> None:
    """After a step succeeds, keep only other stories' work and other steps' patches."""
    state.work.pop(ticket.key, None)
    state.work = {key: saved for key, saved in state.work.items() if saved.patch or saved.step is Step.STORY}


def work_for(state: State, step: Step, story: str | None) -> SavedWork | None:
    """Return the saved work as the next ticket gets it. A first attempt at a split gets the story's failure."""
    if (saved := state.work.get(work_key(step, story))) and not saved.starts_clean:
        return saved.model_copy()
    saved = saved or (state.work.get(work_key(Step.STORY, story)) if step is Step.SPLIT else None)
    return saved and saved.model_copy(update={"patch": None, "unapplied_patch": None, "finished": None})
