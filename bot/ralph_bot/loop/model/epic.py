"""An epic whose children each get a loop of their own, after `/ralph each`. Issues are written as `#5`."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.model import Model


class Child(Model):
    # The command vouches only for an "open" child. A "late" one was added or reopened after it.
    standing: Literal["open", "completed", "closed", "elsewhere", "late"]
    # The issues that block it according to the epic.
    after: list[str] = Field(default_factory=list)
    # Its loop, as the epic last saw it.
    status: Status | None = None
    blocked_by: list[str] = Field(default_factory=list)


class Inherited(Model):
    """What the children take over: the chosen base, labels such as `ralph:plan-first`, and a pause or a stop."""

    base: str | None = None
    labels: list[str] = Field(default_factory=list)
    halt: Reason | None = None


class Epic(Inherited):
    """Who gave the command and when, and the children at that time. They are None until Ralph has read them."""

    by: str
    at: datetime
    children: dict[str, Child] | None = None

    @property
    def open_children(self) -> dict[int, Child]:
        return {int(name[1:]): child for name, child in (self.children or {}).items() if child.standing == "open"}


class ChildOf(Inherited):
    """What the epic that started a loop asks of it."""

    epic: int
    after: list[str] = Field(default_factory=list)
