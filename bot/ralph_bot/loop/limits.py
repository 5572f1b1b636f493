"""What a loop may spend, and the circuit breaker."""

from ralph_bot.config import Config
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Halt, Reason
from ralph_bot.loop.model.steps import WarningsStep

DEFAULT_ITERATIONS = 20
MAX_ATTEMPTS = 3
MAX_NO_CHANGE = 3
MAX_SAME_ERROR = 5
# Unless `max_cost_usd_per_call` is set, one call may spend half of `max_cost_usd`, or this much if that is more.
DEFAULT_CALL_USD = 10


def configured_iterations(config: Config, open_stories: int) -> int:
    return config.max_iterations or max(DEFAULT_ITERATIONS, 2 * open_stories)


def iteration_cap(state: State, config: Config) -> int:
    return configured_iterations(config, state.planning.most_stories) + state.grants.iterations


def cost_cap(state: State, config: Config) -> float:
    return config.max_cost_usd + state.grants.cost_usd


def cost_cap_per_call(config: Config) -> float:
    return config.max_cost_usd_per_call or max(DEFAULT_CALL_USD, config.max_cost_usd / 2)


def reserved_usd(state: State) -> float:
    return sum(ticket.reserved_usd for ticket in state.tickets.values())


def open_calls(state: State) -> int:
    return sum(ticket.may_use_agent for ticket in state.tickets.values())


def token_cap(state: State, config: Config) -> int:
    return config.max_tokens + state.grants.tokens


def call_tokens(state: State, config: Config) -> int:
    """Return the next call's share of the tokens that are neither used nor given to an open call."""
    given = sum(ticket.budget_tokens or 0 for ticket in state.tickets.values())
    free_places = max(1, config.parallel_stories - open_calls(state))
    return max(1, (token_cap(state, config) - state.tokens - given) // free_places)


def has_spent_its_budget(state: State, config: Config) -> bool:
    """The last hundredth of the budget counts as spent, because no call could do anything with it."""
    return cost_cap(state, config) - state.cost_usd < config.max_cost_usd / 100


def out_of_money(state: State, config: Config) -> Halt | None:
    if has_spent_its_budget(state, config):
        return Halt(reason=Reason.MAX_COST, subject=f"${cost_cap(state, config):.2f}")
    if state.tokens >= token_cap(state, config):
        return Halt(reason=Reason.MAX_TOKENS, subject=f"{token_cap(state, config):,}")
    return None


def out_of_iterations(state: State, config: Config, reserved: int = 0) -> Halt | None:
    cap = iteration_cap(state, config)
    return Halt(reason=Reason.MAX_ITERATIONS, subject=str(cap)) if state.iterations + reserved >= cap else None


def can_spare_a_call(state: State, config: Config) -> bool:
    """Return whether an optional call leaves an iteration for each open story, and the money that they may need."""
    fixes = sum(isinstance(each.step, WarningsStep) and each.may_use_agent for each in state.tickets.values())
    open_stories = len(state.stories_that_are("open")) + fixes
    if (
        out_of_money(state, config)
        or open_breaker(state)
        or state.iterations + open_stories >= iteration_cap(state, config)
    ):
        return False
    average = state.cost_usd / max(1, sum(run.agent_ran for run in state.ledger))
    return state.cost_usd + average * (open_stories + 1) <= cost_cap(state, config)


def open_breaker(state: State) -> Halt | None:
    streaks = state.streaks
    failure = next((iteration.failure for iteration in reversed(state.ledger[-5:]) if iteration.failure), None)
    detail = failure.in_full if failure else ""
    if streaks.same_error >= MAX_SAME_ERROR:
        return Halt(reason=Reason.SAME_ERROR, subject=str(streaks.same_error), detail=detail)
    if streaks.no_change >= MAX_NO_CHANGE:
        return Halt(reason=Reason.NO_PROGRESS, subject=str(streaks.no_change), detail=detail)
    return None
