"""The comments that a loop has to post."""

from enum import StrEnum

from pydantic import Field

from ralph_bot.loop.model.status import Halt
from ralph_bot.model import Model


class Topic(StrEnum):
    HALT = "halt"
    READY = "ready"
    PLAN = "plan"
    PROGRESS = "progress"
    HELD = "held"
    SLOW_START = "slow_start"
    EDIT_IGNORED = "edit_ignored"
    LABEL_REFUSED = "label_refused"
    NO_LOOP = "no_loop"
    ALL_LOOPS = "all_loops"
    CANNOT_PUSH = "cannot_push"
    FAILING = "failing"
    ANSWER = "answer"
    THREAD = "thread"
    REPLY = "reply"
    NOT_ADOPTED = "not_adopted"
    FORK = "fork"
    OFFER = "offer"
    QUESTION = "question"
    SERIAL = "serial"
    REVERTED = "reverted"


class Notice(Model):
    """A comment to post once. It stays in the state until a comment with its key is seen on GitHub."""

    key: str
    topic: Topic
    values: dict[str, str] = Field(default_factory=dict)
    halt: Halt | None = None
    on_pull: bool = False
    thread: str | None = None
    resolve: bool = False


class Outbox(Model):
    notices: list[Notice] = Field(default_factory=list)
    # The key of every notice that was ever queued.
    keys: list[str] = Field(default_factory=list)
    # The key of the last notice that the loop is ready.
    ready_notice: str = ""
