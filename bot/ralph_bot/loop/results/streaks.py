"""Counts failures for the circuit breaker."""

from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.ticket import Ticket


def count_failure(state: State, ticket: Ticket) -> bool:
    """Return whether the ticket's failure lengthens a streak.

    Runs that were open at the same time count once, because one outage or one broken gate fails them all.
    """
    if ticket.ledger_length is not None and ticket.ledger_length < state.streaks.counted_at:
        return False
    state.streaks.counted_at = len(state.ledger)
    return True
