"""The record of a loop's runs, and the counts that its limits are checked against."""

from datetime import datetime

from pydantic import Field

from ralph_bot.loop.model.report import Outcome
from ralph_bot.loop.model.result import CheckWarning, Failure, GateResult, Timing, Usage
from ralph_bot.loop.model.steps import StepName
from ralph_bot.model import Model


class Iteration(Model):
    """One line of the ledger."""

    ticket: str
    step: StepName
    story: str | None = None
    at: datetime
    agent_ran: bool
    # Whether it counts against `max_iterations`.
    counted: bool
    outcome: Outcome
    summary: str = ""
    failure: Failure | None = None
    usage: Usage = Field(default_factory=Usage)
    # None if the run was lost, or an earlier release made it.
    timing: Timing | None = None
    gates: list[GateResult] = Field(default_factory=list)
    commit: str | None = None
    tree: str | None = None
    # The commit that holds its change, if that was saved instead.
    saved: str | None = None
    run_url: str = ""
    has_no_report: bool = False
    left_out: list[str] = Field(default_factory=list)
    blocked_hosts: list[str] = Field(default_factory=list)
    # The warnings about a commit that belongs to no story. A story's are in its record.
    warnings: list[CheckWarning] = Field(default_factory=list)
    # When the pull request was announced as ready, if this was the last run before that.
    ready_at: datetime | None = None


class Streaks(Model):
    """Counts how often each thing has happened in a row. `/ralph resume` resets the counts."""

    no_change: int = 0
    same_error: int = 0
    error: str = ""
    claims: int = 0
    broken_gate: int = 0
    repairs: int = 0
    merges: int = 0
    lost: int = 0
    provider: int = 0
    # Stories that were blocked with no commit in between.
    blocked: int = 0
    # The length of the ledger at the last failure that was counted. Runs that were open then do not count again.
    counted_at: int = 0
    # Failed attempts at steps other than `story`.
    failures: dict[StepName, int] = Field(default_factory=dict)


class Grants(Model):
    """Holds the allowances that people have granted beyond the configured limits."""

    iterations: int = 0
    cost_usd: float = 0
    tokens: int = 0
