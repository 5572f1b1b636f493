"""What a loop may spend, alone and together with the repository's other loops, and the circuit breaker."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, date, datetime, time, timedelta

from ralph_bot.config import Config
from ralph_bot.loop.model.facts import OtherLoops
from ralph_bot.loop.model.result import Fault
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Halt, Reason
from ralph_bot.loop.model.steps import StepName

DEFAULT_ITERATIONS = 20
MAX_ATTEMPTS = 3
MAX_NO_CHANGE = 3
MAX_SAME_ERROR = 5
# Unless `max_cost_usd_per_call` is set, one call may spend half of `max_cost_usd`, or this much if that is more.
DEFAULT_CALL_USD = 10
HOUR = timedelta(hours=1)
# No call starts with less than this share of a cap, because it would be stopped before it did anything useful.
SMALLEST_SHARE = 0.05
# The same, until the loop has seen what a change costs.
SMALLEST_FIRST_SHARE = 0.2
# A call that shares money with others gets at least this much, and at least twice the cost of the most expensive one.
ENOUGH_USD = 5
# Sums of floats are compared with this tolerance.
_ROUNDING = 1e-9
_READING = (StepName.PLAN, StepName.SPLIT, StepName.REVIEW)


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


def open_breaker(state: State) -> Halt | None:
    streaks = state.streaks
    failure = next((iteration.failure for iteration in reversed(state.ledger[-5:]) if iteration.failure), None)
    detail = failure.in_full if failure else ""
    if streaks.same_error >= MAX_SAME_ERROR:
        return Halt(reason=Reason.SAME_ERROR, subject=str(streaks.same_error), detail=detail)
    if streaks.no_change >= MAX_NO_CHANGE:
        return Halt(reason=Reason.NO_PROGRESS, subject=str(streaks.no_change), detail=detail)
    return None


def recent_calls(state: State, now: datetime) -> list[datetime]:
    return [iteration.at for iteration in state.ledger if iteration.agent_ran and iteration.at > now - HOUR]


def spent_this_month(state: State, now: datetime) -> dict[date, float]:
    """Return the cost for each UTC day. A call counts on the day that its result arrived."""
    spent: dict[date, float] = defaultdict(float)
    for iteration in state.ledger:
        if iteration.usage.cost_usd and (day := _day(iteration.at)) >= _day(now).replace(day=1):
            spent[day] += iteration.usage.cost_usd
    return dict(spent)


def hourly_pause(state: State, others: OtherLoops, config: Config, now: datetime) -> Halt | None:
    calls = sorted(call for call in (*recent_calls(state, now), *others.calls) if call > now - HOUR)
    calls += [now] * (open_calls(state) + others.open_calls)
    if len(calls) < config.max_calls_per_hour:
        return None
    until = calls[-config.max_calls_per_hour] + HOUR
    return Halt(reason=Reason.CALLS_PER_HOUR, subject=str(config.max_calls_per_hour), until=until)


def left_of_caps(
    spent: Collection[tuple[date, float]], config: Config, now: datetime
) -> Iterator[tuple[Halt, float, float]]:
    """Yield the monthly and the daily cap, if set: the pause until it renews, its amount, and what is left of it."""
    today, month = _day(now), _day(now).replace(day=1)
    for reason, cap, first_day, next_period in (
        (Reason.COST_PER_MONTH, config.max_cost_usd_per_month, month, (month + timedelta(days=31)).replace(day=1)),
        (Reason.COST_PER_DAY, config.max_cost_usd_per_day, today, today + timedelta(days=1)),
    ):
        if cap is not None:
            pause = Halt(reason=reason, subject=f"${cap:.2f}", until=datetime.combine(next_period, time(), UTC))
            yield pause, cap, cap - sum(usd for day, usd in spent if day >= first_day)


def allowance(state: State, others: OtherLoops, config: Config, now: datetime, calls: int = 1) -> float | Halt | None:
    """Return what the next agent call may spend, or the pause if a cap is used up.

    None means that other calls have reserved what is left of a cap, so the loop must wait for their results.
    `calls` is the number of the loop's calls that could start now. They share what is left.
    """
    highest, own = _highest_call_cost(state), reserved_usd(state)
    left = max(0, cost_cap(state, config) - state.cost_usd)
    # What the call would get if no other were running, and what no call has reserved.
    alone, free = min(cost_cap_per_call(config), left), left - own
    for pause, cap, left in left_of_caps([*spent_this_month(state, now).items(), *others.spent], config, now):
        least = max(highest or min(ENOUGH_USD, cap * SMALLEST_FIRST_SHARE), cap * SMALLEST_SHARE)
        if left < min(alone, cap, least) - _ROUNDING:
            return pause
        alone, free = min(alone, left), min(free, left - own - others.reserved_usd)
    enough = min(alone, config.max_cost_usd_per_call or max(ENOUGH_USD, 2 * highest))
    return None if free < enough - _ROUNDING else min(alone, max(free / calls, enough))


def _highest_call_cost(state: State) -> float:
    """Return the highest cost of a call that could change files. A lost call's cost may be only its reservation."""
    cut_short = (Fault.LOST, Fault.INTERRUPTED)
    calls = [run for run in state.ledger if not (run.failure and run.failure.fault in cut_short)]
    return max((run.usage.cost_usd or 0 for run in calls if run.commit or run.step not in _READING), default=0)


def _day(moment: datetime) -> date:
    return moment.astimezone(UTC).date()
