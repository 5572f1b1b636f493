"""Applies a result in which the step was never really tried, or was cut short. It uses up no attempt."""

from datetime import timedelta

from ralph_bot.loop.model.result import Failure, Fault, Received, Usage
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Halt, Reason
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.loop.results.saved_work import save_finished_work, save_partial_work

MAX_LOST = 3
MAX_OUTAGES = 6
MAX_RATE_LIMITS = 24
LONGEST_PAUSE = timedelta(days=8)
# These do not count against `max_iterations` either.
FREE = (Fault.RATE_LIMIT, Fault.OUTAGE, Fault.CREDENTIALS, Fault.NO_CREDIT, Fault.AGENT_MISSING)
_ENDED_EARLY = {
    Fault.LOST: "left no result",
    Fault.INTERRUPTED: "ended early",
    Fault.UNVERIFIED: "ended early",
    # This is limited like a lost run. Otherwise a result that always says this would loop without being counted.
    Fault.WITHDRAWN: "did no work",
}
_HALTS = {
    Fault.SETUP: Reason.SETUP_FAILED,
    Fault.CANNOT_RUN: Reason.GATE_CANNOT_RUN,
    Fault.CANNOT_UPLOAD: Reason.CANNOT_UPLOAD,
}
FAULTS = (*FREE, *_ENDED_EARLY, *_HALTS)


def charged(state: State, ticket: Ticket, received: Received) -> Usage:
    """Return the result's usage. If the cost was lost with the run, it is estimated as the ticket's reservation."""
    result, usage = received.result, received.result.usage
    fault = result.failure.fault if result.failure else None
    is_lost = not usage.agent and fault in (Fault.LOST, Fault.INTERRUPTED, Fault.INVALID)
    # Some agents report their usage only at the end. If Ralph repeats such a call by itself, each one must be charged.
    is_retried = fault is Fault.INTERRUPTED and not (state.halt or received.cancelled)
    timed_out_without_usage = fault is Fault.TIMEOUT and not usage.tokens
    needs_estimate = is_lost or is_retried or timed_out_without_usage
    is_unknown = usage.cost_usd is None and not usage.from_gateway
    if result.agent_ran and ticket.reserved_usd and is_unknown and needs_estimate:
        return usage.replace(cost_usd=ticket.reserved_usd, cost_is_estimate=True)
    return usage


def apply(state: State, ticket: Ticket, received: Received, failure: Failure) -> Halt | None:
    """Save the work, and return the halt that the fault calls for."""
    streaks, url = state.streaks, received.run_url
    if failure.fault is Fault.UNVERIFIED:
        earlier = state.work.get(ticket.key)
        save_finished_work(state, ticket, received).failure = earlier.failure if earlier else None
    else:
        save_partial_work(state, ticket, received)
    if failure.fault in _ENDED_EARLY:
        streaks.lost += not (state.halt or ticket.is_cancelled) and count_failure(state, ticket)
        subject = f"{MAX_LOST} runs in a row {_ENDED_EARLY[failure.fault]}"
        return Halt(reason=Reason.RUNS_LOST, subject=subject, url=url) if streaks.lost >= MAX_LOST else None
    if failure.fault in (Fault.RATE_LIMIT, Fault.OUTAGE):
        streaks.provider = max(1, streaks.provider + count_failure(state, ticket))
        return _pause_for_provider(streaks.provider, received, failure)
    if failure.is_about_the_network:
        return halt_for_network(failure, url)
    reason = _HALTS.get(failure.fault, Reason.AGENT_UNUSABLE)
    return Halt(reason=reason, subject=failure.message, detail=failure.detail, url=url, cause=failure.fault)


def halt_for_network(failure: Failure, url: str) -> Halt:
    reason = Reason.HOST_BLOCKED if failure.blocked_hosts else Reason.HOST_UNREACHABLE
    subject = ", ".join(failure.blocked_hosts) or failure.unreachable
    return Halt(reason=reason, subject=subject, detail=failure.in_full, url=url)


def _pause_for_provider(count: int, received: Received, failure: Failure) -> Halt:
    limited = failure.fault is Fault.RATE_LIMIT
    if count > (MAX_RATE_LIMITS if limited else MAX_OUTAGES):
        return Halt(reason=Reason.PROVIDER_DOWN, detail=failure.message, url=received.run_url)
    until = received.at + timedelta(minutes=min(2 ** (count - 1), 60))
    if failure.retry_at and failure.retry_at > received.at:
        until = min(failure.retry_at, received.at + LONGEST_PAUSE)
    return Halt(reason=Reason.RATE_LIMIT if limited else Reason.OUTAGE, detail=failure.message, until=until)


def count_failure(state: State, ticket: Ticket) -> bool:
    """Return whether the ticket's failure lengthens a streak.

    Runs that were open at the same time count once, because one outage or one broken gate fails them all.
    """
    if ticket.ledger_length is not None and ticket.ledger_length < state.streaks.counted_at:
        return False
    state.streaks.counted_at = len(state.ledger)
    return True
