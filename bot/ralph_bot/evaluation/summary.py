"""Totals each variant's attempts, and compares the variants task by task."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from math import comb
from typing import Any

from ralph_bot.evaluation.attempts import AttemptRecord
from ralph_bot.loop.model.result import Usage
from ralph_bot.text.messages import numbers

# Each variant's attempts, in the order of the tasks.
ByVariant = Mapping[str, Sequence[AttemptRecord]]
_SIGNIFICANCE = 0.05
_HEADINGS = ("Variant", "Solved", "Calls", "Agent minutes", "Lines", "Cost a solved task", "Cost")


def totals(records: Sequence[AttemptRecord]) -> dict[str, Any]:
    """A cost is None unless that of every call is known."""
    costs = [usage.cost_usd for record in records for usage in record.usages]
    cost, solved = None if None in costs else sum(filter(None, costs)), sum(bool(each.solved) for each in records)
    return {
        "solved": solved,
        "agent_calls": len(costs),
        "agent_seconds": round(sum(record.agent_seconds for record in records), 1),
        "lines": sum(record.lines for record in records),
        "cost_usd": cost,
        "cost_per_solved_usd": cost / solved if cost is not None and solved else None,
    }


def comparisons(records: ByVariant) -> list[dict[str, Any]]:
    found = []
    for one, other in combinations(records, 2):
        pairs = [(mine.solved, theirs.solved) for mine, theirs in zip(records[one], records[other], strict=True)]
        wins, losses = pairs.count((True, False)), pairs.count((False, True))
        winner = (one if wins > losses else other) if is_decisive(wins, losses) else None
        found.append({"variant": one, "against": other, "wins": wins, "losses": losses, "winner": winner})
    return found


def is_decisive(wins: int, losses: int) -> bool:
    """Apply the two-sided sign test to the tasks that only one of two variants solved."""
    as_uneven = 2 * sum(comb(wins + losses, number) for number in range(min(wins, losses) + 1))
    return as_uneven / (1 << (wins + losses)) < _SIGNIFICANCE


def as_lines(records: ByVariant) -> list[str]:
    rows = [_HEADINGS, *(_row(name, attempts) for name, attempts in records.items())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    for pair in comparisons(records):
        score = f"{numbers.count(pair['wins'], 'win')}, {numbers.count(pair['losses'], 'loss', 'losses')}"
        verdict = f"{pair['winner']} solves more." if pair["winner"] else "The sample is too small to name a winner."
        lines.append(f"{pair['variant']} against {pair['against']}: {score}. {verdict}")
    return lines


def _row(name: str, records: Sequence[AttemptRecord]) -> tuple[str, ...]:
    total = totals(records)
    each = total["cost_per_solved_usd"]
    return (
        name,
        f"{total['solved']} of {len(records)}",
        str(total["agent_calls"]),
        f"{total['agent_seconds'] / 60:.1f}",
        str(total["lines"]),
        numbers.cost([Usage(cost_usd=each)]) if total["solved"] else "none solved",
        numbers.cost([usage for record in records for usage in record.usages]),
    )
