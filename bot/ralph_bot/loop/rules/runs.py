"""The rules that wait for the workflow runs of the open tickets."""

from datetime import datetime

from ralph_bot.loop.model.facts import Run
from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.result import Failure, Fault, Received, Result
from ralph_bot.loop.model.status import Reason
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.loop.results.absorb import absorb
from ralph_bot.loop.rules.moves import Move, RuleContext, Update

# A dispatched run can take this long to show in GitHub's lists.
DISPATCH_GRACE = 120
MAX_DISPATCHES = 3
SLOW_START = 30 * 60


def cancel_when_stopped(ctx: RuleContext) -> Move | None:
    tickets = [ticket for ticket in ctx.state.tickets.values() if not ticket.is_cancelled]
    if not (ctx.state.status.is_over and tickets):
        return None
    for ticket in tickets:
        ticket.is_cancelled = True
    return ctx.update("cancel the run")


def follow_the_runs(ctx: RuleContext) -> Move | None:
    # With a bad configuration no result can be validated, so a run that has ended is not yet lost.
    if ctx.facts.config_error:
        return None
    updates = (_check_runs(ctx, ticket) for ticket in list(ctx.state.tickets.values()))
    return next(filter(None, updates), None)


def wait_for_runs(ctx: RuleContext) -> Move | None:
    return ctx.idle("wait for the run") if ctx.state.tickets and not ctx.facts.config_error else None


def _check_runs(ctx: RuleContext, ticket: Ticket) -> Update | None:
    state, runs = ctx.state, ctx.facts.runs.get(ticket.id)
    if not runs:
        if ctx.seconds_since(ticket.dispatched_at) < DISPATCH_GRACE:
            return None
        is_wanted = not (state.halt or ticket.is_cancelled)
        if is_wanted and ticket.dispatches < MAX_DISPATCHES:
            ticket.dispatches, ticket.dispatched_at = ticket.dispatches + 1, ctx.now
            return ctx.update("dispatch again")
        del state.tickets[ticket.id]
        lost = f"{MAX_DISPATCHES} dispatches started no run"
        return ctx.halt(Reason.RUNS_LOST, lost) if is_wanted else ctx.update("withdraw the ticket")
    if all(run.ended for run in runs):
        return Update("the run was lost", absorb(state, without_result(ticket, runs, ctx.now)), ctx.repo)
    if not any(run.started for run in runs) and ctx.seconds_since(ticket.issued_at) > SLOW_START:
        state.notify(Topic.SLOW_START, f"slow-{ticket.id}", url=runs[0].url)
    return None


def without_result(ticket: Ticket, runs: tuple[Run, ...], now: datetime) -> Received:
    # An agent that may have started is counted as if it had.
    agent_ran = ticket.may_use_agent and any(run.agent_may_have_run for run in runs)
    if any(run.cannot_upload for run in runs):
        failure = Failure(fault=Fault.CANNOT_UPLOAD, message="The run could not upload an artifact.")
    else:
        failure = Failure(fault=Fault.LOST, message="The run ended with no result.")
    result = Result(ticket=ticket.id, failure=failure, agent_ran=agent_ran)
    return Received(result=result, at=now, run_url=runs[0].url, cancelled=runs[0].cancelled)
