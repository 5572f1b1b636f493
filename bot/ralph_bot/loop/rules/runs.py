"""The rule that watches an open ticket's workflow runs."""

from ralph_bot.loop.model.facts import LazyFact
from ralph_bot.loop.model.result import Failure, Fault, Received, Result
from ralph_bot.loop.model.state import Notice, Topic
from ralph_bot.loop.model.status import Reason
from ralph_bot.loop.results.absorb import absorb
from ralph_bot.loop.rules.moves import Fetch, Move, RuleContext, Update

# A dispatched run can take this long to show in GitHub's lists.
DISPATCH_GRACE = 120
MAX_DISPATCHES = 3
SLOW_START = 30 * 60


def wait_for_runs(ctx: RuleContext) -> Move | None:
    state, ticket, runs = ctx.state, ctx.state.ticket, ctx.facts.runs
    # With a bad configuration no result can be vetted, so a run that has ended is not yet lost.
    if ticket is None or ctx.facts.config_error:
        return None
    if runs is None:
        return Fetch(LazyFact.RUNS)
    if not runs:
        if ctx.seconds_since(ticket.dispatched_at) < DISPATCH_GRACE:
            return ctx.idle("wait for the run")
        if state.halt:
            state.ticket = None
            return ctx.update("withdraw the ticket")
        if ticket.dispatches >= MAX_DISPATCHES:
            state.ticket = None
            return ctx.halt(Reason.RUNS_LOST, f"{MAX_DISPATCHES} dispatches started no run")
        ticket.dispatches, ticket.dispatched_at = ticket.dispatches + 1, ctx.now
        return ctx.update("dispatch again")
    if all(run.ended for run in runs):
        failure = Failure(fault=Fault.LOST, message="The run ended with no result.")
        # Whether its agent started is unknown, so it is paid for as if it had.
        lost = Result(ticket=ticket.id, failure=failure, agent_ran=ticket.may_use_agent)
        return Update("the run was lost", absorb(state, Received(result=lost, at=ctx.now, run_url=runs[0].url)))
    if not any(run.started for run in runs) and ctx.seconds_since(ticket.issued_at) > SLOW_START:
        state.queue_notice(Notice(key=f"slow-{ticket.id}", topic=Topic.SLOW_START, values={"url": runs[0].url}))
    return ctx.idle("wait for the run")
