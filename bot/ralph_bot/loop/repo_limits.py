"""The limits that all of a repository's loops share: agent calls in an hour, and cost in a day and a month."""

from collections import defaultdict
from datetime import UTC, date, datetime, time, timedelta

from ralph_bot.config import Config
from ralph_bot.loop import limits
from ralph_bot.loop.model.facts import OtherLoops
from ralph_bot.loop.model.result import Fault
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Halt, Reason

HOUR = timedelta(hours=1)
# No call starts with less than this share of a cap, because it would be stopped before it did anything useful.
SMALLEST_SHARE = 0.05
# Calls that run at once divide a cap into parts that are no smaller than this.
SMALLEST_PART = 0.1
# Sums of floats are compared with this tolerance.
_ROUNDING = 1e-9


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
    calls += [now] * (limits.open_calls(state) + others.open_calls)
    if len(calls) < config.max_calls_per_hour:
        return None
    until = calls[-config.max_calls_per_hour] + HOUR
    return Halt(reason=Reason.CALLS_PER_HOUR, subject=str(config.max_calls_per_hour), until=until)


def allowance(state: State, others: OtherLoops, config: Config, now: datetime, calls: int = 1) -> float | Halt | None:
    """Return what the next agent call may spend, or the pause if a cap is used up.

    None means that other calls have reserved what is left of a cap, so the loop must wait for their results.
    `calls` is the number of the loop's calls that could start now. They share what is left.
    """
    today, budget = _day(now), _share_of_the_loops_budget(state, config, calls)
    if budget is None:
        return None
    month = today.replace(day=1)
    periods = (
        (Reason.COST_PER_MONTH, config.max_cost_usd_per_month, month, (month + timedelta(days=31)).replace(day=1)),
        (Reason.COST_PER_DAY, config.max_cost_usd_per_day, today, today + timedelta(days=1)),
    )
    spent, reserved = [*spent_this_month(state, now).items(), *others.spent], others.reserved_usd
    reserved, must_wait = reserved + limits.reserved_usd(state), False
    for reason, cap, first_day, next_period in periods:
        if cap is None:
            continue
        left = cap - sum(usd for day, usd in spent if day >= first_day)
        needed = min(budget, cap, max(_highest_call_cost(state), cap * SMALLEST_SHARE)) - _ROUNDING
        if left < needed:
            return Halt(reason=reason, subject=f"${cap:.2f}", until=datetime.combine(next_period, time(), UTC))
        must_wait = must_wait or left - reserved < needed
        budget = min(budget, left - reserved, max((left - reserved) / calls, needed, cap * SMALLEST_PART))
    return None if must_wait else budget


def _share_of_the_loops_budget(state: State, config: Config, calls: int) -> float | None:
    """Return None if the loop's running calls have reserved so much that another could not finish."""
    cap, budget, reserved = (
        limits.cost_cap(state, config),
        limits.call_budget(state, config),
        limits.reserved_usd(state),
    )
    needed = config.max_cost_usd_per_call or max(_highest_call_cost(state), config.max_cost_usd * SMALLEST_PART)
    left = cap - state.cost_usd - reserved
    return None if reserved and left < needed - _ROUNDING else min(budget, max(left / calls, needed))


def _highest_call_cost(state: State) -> float:
    """Return the highest cost of a call that ran to its end. The cost of the others may be only their reservation."""
    cut_short = (Fault.LOST, Fault.INTERRUPTED)
    calls = [run for run in state.ledger if not (run.failure and run.failure.fault in cut_short)]
    return max((run.usage.cost_usd or 0 for run in calls), default=0)


def _day(moment: datetime) -> date:
    return moment.astimezone(UTC).date()
