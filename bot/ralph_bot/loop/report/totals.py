"""Adds up the pull requests and the ledgers, in all and by model."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median

from ralph_bot.loop.model.ledger import Iteration
from ralph_bot.loop.model.result import Outcome, Usage
from ralph_bot.loop.model.steps import StepName
from ralph_bot.loop.report.pulls import Delivery, model_of

_FINISHED = (Outcome.DONE, Outcome.ANSWER)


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
