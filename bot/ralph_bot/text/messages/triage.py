"""Sums up a pull request in one line, so that a person can choose what to open: verdict, warnings, size and cost."""

from collections import Counter
from dataclasses import dataclass
from math import inf
from typing import Any

from ralph_bot.loop.model.pull_text import PullSize
from ralph_bot.loop.model.state import State
from ralph_bot.loop.report.totals import usages_of
from ralph_bot.text.messages import numbers
from ralph_bot.text.messages.attention import attention_points

# The strongest first. The last is for a change that has no proof.
_VERDICTS = {
    "proven": "proven",
    "measured": "measured",
    "not_needed": "needs no proof",
    "checked": "checked",
    "passes_either_way": "passes either way",
    "unproven": "unproven",
    None: "no proof",
}


@dataclass(frozen=True)
class Triage:
    # The number of stories with each verdict, the strongest first.
    verdicts: dict[str | None, int]
    warnings: list[str]
    size: PullSize | None
    cost: str

    @property
    def verdict(self) -> str | None:
        """Return the weakest verdict. A story that needs no proof takes nothing from one that is proven."""
        return "proven" if self.verdicts.keys() == {"proven", "not_needed"} else list(self.verdicts)[-1]

    @property
    def risk(self) -> tuple[bool, int, int, float]:
        """Return a key that sorts the safest to merge first."""
        lines = self.size.added + self.size.removed if self.size else inf
        return bool(self.warnings), list(_VERDICTS).index(self.verdict), len(self.warnings), lines

    @property
    def text(self) -> str:
        mixed = ", ".join(f"{number} {_VERDICTS[verdict]}" for verdict, number in self.verdicts.items())
        parts = [mixed if len(self.verdicts) > 1 else _VERDICTS[self.verdict]]
        parts.append(numbers.count(len(self.warnings), "warning") if self.warnings else "no warnings")
        if size := self.size:
            parts.append(f"+{size.added} -{size.removed} in {numbers.count(size.files, 'file')}")
        return " · ".join([*parts, f"cost {self.cost}"])

    @property
    def document(self) -> dict[str, Any]:
        size = self.size and self.size.model_dump(exclude={"head"})
        return {"verdict": self.verdict, "warnings": self.warnings, "size": size}


def triage(state: State) -> Triage:
    """The warnings are the points that the pull request lists as needing attention."""
    records = (state.stories.get(story.id) for story in state.stories_that_are("passed"))
    proofs = (record.proof for record in records if record and record.commit)
    counts = Counter[str | None](proof.verdict if proof else None for proof in proofs)
    counts.update(["measured"] if state.goal and state.goal.commit == state.head and state.goal.allows_ready else [])
    verdicts = {verdict: counts[verdict] for verdict in _VERDICTS if verdict in counts} or {None: 1}
    size = state.size if state.size and state.size.head == state.head else None
    warnings = [point.text for point in attention_points(state)]
    return Triage(verdicts, warnings, size, numbers.cost(usages_of(state.current_runs)))
