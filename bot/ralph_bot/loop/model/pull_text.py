"""The title, filled template and labels that an agent gives a pull request."""

from typing import Annotated

from pydantic import AfterValidator, Field

from ralph_bot.loop.model.fields import Line
from ralph_bot.model import FrozenModel, Model

MAX_TEMPLATE = 20_000


class PullForm(FrozenModel):
    """What an agent needs to know to describe the pull request."""

    # The present title and labels, once it is open.
    title: str = ""
    labels: list[str] = Field(default_factory=list)
    # The repository's template, its last commits' subjects, and the labels that the agent may choose.
    template: str = ""
    subjects: list[str] = Field(default_factory=list)
    allowed_labels: list[str] = Field(default_factory=list)


class PullAnswer(Model):
    """The `pull_request` of an agent's report. None leaves that part as it is."""

    title: Line | None = None
    template: Annotated[str, AfterValidator(lambda text: text[:MAX_TEMPLATE])] | None = None
    labels: Annotated[list[str], Field(max_length=100)] | None = None


class PullText(PullAnswer):
    """The newest answer for each part."""

    # For each part that a person has asked to have changed, the ticket that answered them.
    requests: dict[str, str] = Field(default_factory=dict)


class PullSize(FrozenModel):
    """The size of the pull request's diff, as GitHub counts it."""

    head: str
    files: int
    added: int
    removed: int
