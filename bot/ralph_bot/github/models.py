"""An issue and its pull request as GitHub returns them, before anyone's permission is checked."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from ralph_bot.loop.model.facts import Moment, OtherPull, Pull
from ralph_bot.loop.model.ticket import DiffPosition


@dataclass(frozen=True)
class Post:
    """A comment, a review or a comment in a review thread."""

    kind: Literal["comment", "review", "thread"]
    id: int
    node: str
    author: str
    body: str
    url: str
    created_at: datetime
    edited_at: datetime | None
    # Ralph's own reactions, as GraphQL names them.
    reactions: frozenset[str]
    on_pull: bool
    requests_changes: bool = False
    position: DiffPosition | None = None
    resolved: bool = False
    # The first line of a thread that spans several. Its `position` is the last line.
    first_line: int | None = None
    # Who changed it last, if anyone did. Writers and bots can edit other people's comments.
    editor: str = ""

    @property
    def key(self) -> str:
        return f"{self.kind}-{self.id}"

    @property
    def thread(self) -> str | None:
        return self.position.thread if self.position else None

    @property
    def moment(self) -> Moment:
        return max(self.edited_at or self.created_at, self.created_at), self.id


@dataclass(frozen=True)
class LabelChange:
    id: str
    # In lower case.
    label: str
    added: bool
    actor: str
    at: datetime


@dataclass(frozen=True)
class Revision:
    """Holds the title or the body after an edit. A revision that was deleted from the history has no text."""

    text: str
    editor: str
    at: datetime


@dataclass(frozen=True)
class PullView:
    facts: Pull
    node: str
    body: str
    author: str
    reopened_by: str | None = None
    title: str = ""
    labels: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Blob:
    id: str
    # None unless it is whole UTF-8 text.
    text: str | None


@dataclass(frozen=True)
class IssueView:
    viewer: str
    default_branch: str
    default_head: str | None
    recent_subjects: list[str]
    pull_template: str
    config_files: dict[str, Blob]
    created_at: datetime
    number: int = 0
    node: str = ""
    is_open: bool = True
    author: str = ""
    title: str = ""
    body: str = ""
    edited_at: datetime | None = None
    # Oldest first, each with the title that it replaced.
    renames: list[tuple[str, Revision]] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    labelled: LabelChange | None = None
    reactions: frozenset[str] = frozenset()
    blocked_by: list[str] = field(default_factory=list)
    has_sub_issues: bool = False
    pull: PullView | None = None
    # Set if the number is a pull request's. The fields above then describe that.
    other_pull: OtherPull | None = None
    issue_type: str = ""
    # The address of the issue that it is a sub-issue of.
    parent: str = ""
    posts: list[Post] = field(default_factory=list)
    # Since `labelled`, oldest first.
    label_changes: list[LabelChange] = field(default_factory=list)
    # Who last reopened it since `labelled`, if anyone did.
    reopened_by: str | None = None
