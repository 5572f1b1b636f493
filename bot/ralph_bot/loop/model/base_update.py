"""Bringing a pull request up to date with its base, and the order in which pull requests get an agent for that."""

from collections.abc import Sequence
from enum import StrEnum

from pydantic import Field

from ralph_bot.model import Model


class UpdateStage(StrEnum):
    # The merge is tried with no agent first, because that costs nothing and shows which files need one.
    AUTOMATIC = "automatic"
    WAITING = "waiting"
    AGENT = "agent"
    DONE = "done"


class Blocker(Model):
    """The pull request that another one waits for."""

    pull: int
    # The files that both conflict in. If there are any, the wait lasts until that pull request is merged or closed.
    shared: list[str] = Field(default_factory=list)


class BaseUpdate(Model):
    """The latest merge of the base into a pull request that had been ready, or whose update someone asked for."""

    pull: int
    # The branch's head when the update began.
    head: str
    stage: UpdateStage = UpdateStage.AUTOMATIC
    is_requested: bool = False
    # The files that need an agent now, and those that an agent was given in this update or an earlier one.
    conflicts: list[str] = Field(default_factory=list)
    resolved: list[str] = Field(default_factory=list)
    waits_for: Blocker | None = None


def find_blocker(update: BaseUpdate, others: Sequence[BaseUpdate]) -> Blocker | None:
    """Return what must happen before the update gets an agent. Only one does at a time, the oldest first."""
    others = sorted(others, key=lambda other: other.pull)
    if blocker := _with_the_same_files(update, others):
        return blocker
    for other in others:
        is_next = other.stage is UpdateStage.WAITING and not _with_the_same_files(other, [*others, update])
        goes_first = other.pull < update.pull and (is_next or other.stage is UpdateStage.AUTOMATIC)
        if goes_first or other.stage is UpdateStage.AGENT:
            return Blocker(pull=other.pull)
    return None


def _with_the_same_files(update: BaseUpdate, others: Sequence[BaseUpdate]) -> Blocker | None:
    """Find an open pull request whose merge would make the same files conflict again, and so waste an agent call."""
    for other in others:
        # One that is waiting itself does not count, or two could wait for each other.
        if other.stage is not UpdateStage.WAITING and (shared := sorted({*other.resolved} & {*update.conflicts})):
            return Blocker(pull=other.pull, shared=shared)
    return None
