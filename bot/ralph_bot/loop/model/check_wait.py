"""The wait for CI."""

from datetime import datetime

from pydantic import Field

from ralph_bot.model import Model


class CheckWait(Model):
    """The wait for the checks on one head commit."""

    head: str
    since: datetime
    undraft: bool = False
    # Workflow runs whose failed jobs Ralph asked to have run again, and when.
    reruns: dict[int, datetime] = Field(default_factory=dict)
    # When nothing was left to wait for but GitHub's test merge.
    green_since: datetime | None = None
    pending: list[str] = Field(default_factory=list)
    # When the wait for them times out.
    until: datetime | None = None
    # Whether a pending check is from outside Actions. Its end starts no workflow.
    is_external: bool = False
    held_url: str = ""
    passed: list[str] = Field(default_factory=list)
    skipped: list[str] = Field(default_factory=list)

    @property
    def began(self) -> datetime:
        """Return the start of the latest wait. Each wait has its own timeout."""
        return max([self.since, self.green_since or self.since, *self.reruns.values()])
