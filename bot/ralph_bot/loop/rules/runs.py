"""The rule that watches an open ticket's workflow runs."""

from ralph_bot.loop.model.facts import Sight
from ralph_bot.loop.model.result import Failure, Fault, Received, Result
from ralph_bot.loop.model.state import Notice, Topic
from ralph_bot.loop.model.status import Reason
from ralph_bot.loop.results.absorb import absorb
from ralph_bot.loop.rules.moves import Change, Look, Move, Turn

# A dispatched run can take this long to show in GitHub's lists.
DISPATCH_GRACE = 120
MAX_DISPATCHES = 3
SLOW_START = 30 * 60


def watch_the_ticket(turn: Turn) -> Move | None:
    state, ticket, runs = turn.state, turn.state.ticket, turn.facts.runs
    # With a bad configuration no result can be vetted, so a run that has ended is not yet lost.
    if ticket is None or turn.facts.config_error:
        return None
    if runs is None:
        return Look(Sight.RUNS)
    if not runs:
        if turn.seconds_since(ticket.dispatched_at) < DISPATCH_GRACE:
            return turn.rest("wait for the run")
        if state.halt:
            state.ticket = None
            return turn.change("withdraw the ticket")
        if ticket.dispatches >= MAX_DISPATCHES:
            state.ticket = None
            return turn.halt(Reason.RUNS_LOST, f"{MAX_DISPATCHES} dispatches started no run")
        ticket.dispatches, ticket.dispatched_at = ticket.dispatches + 1, turn.now
        return turn.change("dispatch again")
    if all(run.ended for run in runs):
        failure = Failure(fault=Fault.LOST, message="The run ended with no result.")
        # Whether its agent started is unknown, so it is paid for as if it had.
        lost = Result(ticket=ticket.id, failure=failure, agent_ran=ticket.may_use_agent)
        return Change("the run was lost", absorb(state, Received(result=lost, at=turn.now, run_url=runs[0].url)))
    if not any(run.started for run in runs) and turn.seconds_since(ticket.issued_at) > SLOW_START:
        state.say(Notice(key=f"slow-{ticket.id}", topic=Topic.SLOW_START, values={"url": runs[0].url}))
    return turn.rest("wait for the run")
