"""The comments that a loop has to post."""

from enum import StrEnum

from pydantic import Field

from ralph_bot.loop.model.report import ReviewVerdict
from ralph_bot.loop.model.result import Failure, Proof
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
    REVIEW = "review"


class PostedReview(Model):
    """What `/ralph review` has found about a commit. It has no verdict if `setup` fails there."""

    commit: str
    verdict: ReviewVerdict | None = None
    proof: Proof | None = None
    failure: Failure | None = None
    not_shown: list[str] = Field(default_factory=list)


class Notice(Model):
    """A comment to post once. It stays in the state until a comment with its key is seen on GitHub."""

    key: str
    topic: Topic
    values: dict[str, str] = Field(default_factory=dict)
    halt: Halt | None = None
    on_pull: bool = False
    thread: str | None = None
    resolve: bool = False
    # Set if it is posted as a review of the pull request.
    review: PostedReview | None = None


class Outbox(Model):
    notices: list[Notice] = Field(default_factory=list)
    # The key of every notice that was ever queued.
    keys: list[str] = Field(default_factory=list)
    # The key of the last notice that the loop is ready.
    ready_notice: str = ""
