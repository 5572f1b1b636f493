"""Matches each loop's pull requests with the runs that produced them, and adds both up, in all and by model."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from statistics import median
from typing import Literal

from ralph_bot.loop.model.ledger import Iteration
from ralph_bot.loop.model.report import Outcome
from ralph_bot.loop.model.result import Usage
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.steps import StepName

UNKNOWN_MODEL = "unknown"
_FINISHED = (Outcome.DONE, Outcome.ANSWER)


@dataclass(frozen=True)
class PullFacts:
    number: int
    state: Literal["open", "closed", "merged"]
    opened_at: datetime
    closed_at: datetime | None
    # None if it has more commits than were read, and all of those are by bots.
    has_human_commit: bool | None


# A branch with the pull requests from it, or a number with that pull request.
PullsByKey = Mapping[str | int, Sequence[PullFacts]]


@dataclass(frozen=True)
class Delivery:
    """A loop's work up to its first merge, or one follow-up. It has several pull requests if some were closed."""

    issue: int
    pulls: Sequence[PullFacts]
    runs: Sequence[Iteration]
    began_at: datetime
    ready_at: datetime | None
    # Whether it began on someone else's pull request. For one from a fork, `pulls` has only Ralph's own.
    is_adoption: bool

    @property
    def model(self) -> str:
        """Return the model that made most of the commits, or else most of the calls."""
        calls = [run for run in self.runs if run.agent_ran]
        counts = Counter(map(model_of, [run for run in calls if run.commit] or calls))
        return max(counts, key=counts.__getitem__, default=UNKNOWN_MODEL)

    def is_adopted(self, pull: PullFacts) -> bool:
        return pull.number == self.issue


def model_of(run: Iteration) -> str:
    """Some agents do not say which model they used, so their name stands for it."""
    return run.usage.model or run.usage.agent or UNKNOWN_MODEL


def pull_keys(states: Iterable[State]) -> list[str | int]:
    """Return the branches and the numbers under which GitHub has the loops' pull requests."""
    return list(dict.fromkeys(key for state in states for key, _ in _parts(state)))


def deliveries(state: State, found: PullsByKey) -> list[Delivery]:
    result: list[Delivery] = []
    start, taken = 0, set[int]()
    first_began = min([state.started_at, *map(_began, state.ledger[:1])])
    last_numbers = [*(merged.number for merged in state.merged_pulls), None]
    for (key, end), last in zip(_parts(state), last_numbers, strict=True):
        pulls = [
            pull
            for pull in (() if state.is_review_only else found.get(key, ()))
            # The branch's name may have been used before the loop began.
            if pull.number in (state.issue, last) or pull.opened_at >= first_began
            if pull.number not in taken and (last is None or pull.number <= last)
        ]
        runs = state.ledger[start:end]
        began_at = _began(runs[0]) if result and runs else first_began
        ready_at = _ready_at(state, runs, start)
        pulls.sort(key=lambda pull: pull.number)
        is_adoption = state.is_pull and not (result or state.is_review_only)
        result.append(Delivery(state.issue, pulls, runs, began_at, ready_at, is_adoption))
        start, taken = end, taken | {pull.number for pull in pulls}
    return result


def _parts(state: State) -> Iterator[tuple[str | int, int]]:
    """Yield, for each delivery, the key of its pull requests and the length of the ledger at its end."""
    for merged in state.merged_pulls:
        yield state.issue if merged.number == state.issue else merged.branch, merged.ledger_length
    yield state.issue if state.is_adopted else state.target.branch, len(state.ledger)


def _began(run: Iteration) -> datetime:
    return run.at - timedelta(seconds=min(run.usage.seconds, 86_400))


def _ready_at(state: State, runs: Sequence[Iteration], start: int) -> datetime | None:
    """Return when it was first ready. Earlier releases stored no such time, so the end of a run stands in."""
    if recorded := next((run.ready_at for run in runs if run.ready_at), None):
        return recorded
    length = (state.ready_after or 0) - start
    if not 0 < length <= len(runs):
        return None
    first_feedback = next((index for index, run in enumerate(runs) if run.step is StepName.FEEDBACK), length)
    return runs[min(length, first_feedback or length) - 1].at


@dataclass
class Totals:
    opened: int = 0
    adopted: int = 0
    merged: int = 0
    merged_without_human_commit: int = 0
    closed_unmerged: int = 0
    review_rounds: int = 0
    seconds_to_ready: list[float] = field(default_factory=list)
    # One for each agent call.
    usages: list[Usage] = field(default_factory=list)

    @property
    def median_seconds_to_ready(self) -> float | None:
        return median(self.seconds_to_ready) if self.seconds_to_ready else None

    @property
    def cost_usd(self) -> float | None:
        """Return the sum of the known costs, or None if there were calls and none has a known cost."""
        known = [usage.cost_usd for usage in self.usages if usage.cost_usd is not None]
        return None if self.usages and not known else round(sum(known), 6)

    @property
    def calls_with_unknown_cost(self) -> int:
        return sum(usage.cost_usd is None for usage in self.usages)

    @property
    def cost_per_merged_usd(self) -> float | None:
        return round(self.cost_usd / self.merged, 6) if self.merged and self.cost_usd is not None else None


def usages_of(runs: Iterable[Iteration]) -> list[Usage]:
    return [run.usage for run in runs if run.agent_ran or run.usage.cost_usd]


def add_up(deliveries: Iterable[Delivery], since: datetime | None) -> tuple[Totals, dict[str, Totals]]:
    """Count what happened since then. A call counts for its own model, and the rest for the delivery's."""
    overall, by_model = Totals(), defaultdict[str, Totals](Totals)

    def counts(moment: datetime | None) -> bool:
        return since is None or (moment is not None and moment >= since)

    for delivery in deliveries:
        runs = [run for run in delivery.runs if counts(run.at)]
        for run in runs:
            for usage in usages_of([run]):
                overall.usages.append(usage)
                by_model[model_of(run)].usages.append(usage)
        for totals in (overall, by_model[delivery.model]):
            totals.review_rounds += sum(run.step is StepName.FEEDBACK and run.outcome in _FINISHED for run in runs)
            if delivery.ready_at and counts(delivery.ready_at):
                totals.seconds_to_ready.append((delivery.ready_at - delivery.began_at).total_seconds())
            totals.adopted += delivery.is_adoption and counts(delivery.began_at)
            for pull in delivery.pulls:
                totals.opened += not delivery.is_adopted(pull) and counts(pull.opened_at)
                if counts(pull.closed_at):
                    totals.merged += pull.state == "merged"
                    totals.merged_without_human_commit += pull.state == "merged" and pull.has_human_commit is False
                    totals.closed_unmerged += pull.state == "closed"
    return overall, {model: totals for model, totals in sorted(by_model.items()) if totals != Totals()}
