"""Applies a clash: a story's work passed the checks, and then conflicted or failed on a newer head."""

from ralph_bot.loop import schedule
from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.result import Received
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.steps import StoryStep
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.loop.results.saved_work import save_work


def is_clash(ticket: Ticket, received: Received) -> bool:
    saved, result = ticket.saved_work, received.result
    is_on_a_new_head = saved is not None and saved.finished is not None and saved.start != ticket.start
    return (
        isinstance(ticket.step, StoryStep) and is_on_a_new_head and result.failure is not None and not result.agent_ran
    )


def apply(state: State, ticket: Ticket, received: Received) -> None:
    """Give the work back to the agent. It uses up no attempt, so a clash never leads to a split."""
    assert ticket.story and ticket.saved_work and ticket.saved_work.finished
    saved = save_work(state, ticket, received)
    saved.has_clashed, saved.notes = True, ticket.saved_work.finished.notes
    # A clash with a person's commit says nothing about how independent the stories are.
    if not (ticket.is_integration and any(run.story and run.commit == ticket.start for run in state.ledger)):
        return
    was_serial = schedule.is_serial(state)
    state.planning.clashes.append(ticket.story)
    if schedule.is_serial(state) and not was_serial:
        state.notify(Topic.SERIAL, f"serial-{ticket.id}", stories=", ".join(dict.fromkeys(state.planning.clashes)))
