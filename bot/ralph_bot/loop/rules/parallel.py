"""The rules that let several stories run at once, and bring their work to the branch one at a time."""

from collections.abc import Callable

from ralph_bot.loop import schedule
from ralph_bot.loop.rules.moves import Fetch, Move, RuleContext
from ralph_bot.loop.rules.runs import wait_for_runs
from ralph_bot.loop.rules.tickets import start

Rule = Callable[[RuleContext], Move | None]


def wait_for_room(ctx: RuleContext) -> Move | None:
    return wait_for_runs(ctx) if ctx.state.halt or not schedule.has_room(ctx.state, ctx.config) else None


def alone(rule: Rule) -> Rule:
    """Return a rule that applies only when no ticket is open. Until then it keeps further stories from starting."""

    def when_no_ticket_is_open(ctx: RuleContext) -> Move | None:
        if not ctx.state.tickets:
            return rule(ctx)
        move = rule(ctx.copy())
        return move if move is None or isinstance(move, Fetch) else wait_for_runs(ctx)

    return when_no_ticket_is_open


def integrate_a_story(ctx: RuleContext) -> Move | None:
    """Verify finished work on the current head, with no agent.

    Only one story is verified at a time, because its commit would make the verification of any other useless.
    """
    state = ctx.state
    waiting = schedule.awaiting_integration(state, ctx.config)
    if not (waiting and state.planning.approved) or any(ticket.is_integration for ticket in state.tickets.values()):
        return None
    return start(ctx, schedule.step_for(state, waiting[0]), needs_agent=False, is_integration=True)
