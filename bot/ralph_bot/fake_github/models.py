"""The data that the fake GitHub stores."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypeVar

T = TypeVar("T")
ACTIONS_LOGIN = "github-actions[bot]"
ACTIONS_APP = 15368


class Refusal(Exception):
    def __init__(self, status: int, message: str, detail: str = "", field: str = "") -> None:
        """For an invalid `field` GitHub gives only its name. Any other failed validation has a `detail`."""
        super().__init__(message)
        self.status, self.message, self.detail, self.field = status, message, detail, field


def or_404(value: T | None) -> T:
    if value is None:
        raise Refusal(404, "Not Found")
    return value


@dataclass(frozen=True)
class Token:
    login: str
    # For GITHUB_TOKEN and installation tokens. A person's token has whatever their role allows.
    permissions: dict[str, str] | None = None
    repos: tuple[str, ...] | None = None
    # The workflow run that it was made for.
    run: int | None = None

    @property
    def is_actions(self) -> bool:
        return self.login == ACTIONS_LOGIN


@dataclass
class Text:
    id: int
    author: str
    body: str
    created_at: datetime
    edited_at: datetime | None = None
    # As (content in REST's spelling, login).
    reactions: list[tuple[str, str]] = field(default_factory=list)
    editor: str = ""
    # As (text, editor, time), oldest first. Empty until the first edit.
    edits: list[tuple[str, str, datetime]] = field(default_factory=list)


@dataclass
class Review(Text):
    state: str = "COMMENTED"
    commit: str = ""


@dataclass
class Thread:
    id: int
    path: str
    line: int
    hunk: str
    commit: str
    review: int
    comments: list[Text] = field(default_factory=list)
    resolved: bool = False
    start_line: int | None = None


@dataclass
class TimelineEvent:
    """An entry in an issue's timeline."""

    id: int
    kind: Literal["labeled", "unlabeled", "renamed", "reopened"]
    actor: str
    at: datetime
    value: str
    previous: str = ""


@dataclass
class Pull:
    branch: str
    base: str
    head: str
    draft: bool
    fork: str | None = None
    fork_pushed_at: datetime | None = None
    merged: bool = False
    is_queued: bool = False
    reviewers: list[str] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list)
    threads: list[Thread] = field(default_factory=list)
    closed_at: datetime | None = None
    # The authors of its commits, once the merge has made them part of the base.
    merged_authors: list[str] | None = None


@dataclass
class Issue(Text):
    number: int = 0
    title: str = ""
    is_open: bool = True
    labels: list[str] = field(default_factory=list)
    comments: list[Text] = field(default_factory=list)
    timeline: list[TimelineEvent] = field(default_factory=list)
    blocked_by: list[int] = field(default_factory=list)
    sub_issues: list[int] = field(default_factory=list)
    pull: Pull | None = None
    issue_type: str = ""


@dataclass
class Run:
    id: int
    suite: int
    # The workflow's file name.
    workflow: str
    name: str
    title: str
    event: str
    branch: str
    commit: str
    actor: str
    created_at: datetime
    inputs: dict[str, str] = field(default_factory=dict)
    status: str = "queued"
    conclusion: str | None = None
    # The conclusion of each attempt before the current one.
    earlier: list[str | None] = field(default_factory=list)
    # The `work` job of a run with a ticket, once that has started, and the function that interrupts it.
    work_job: "CheckRun | None" = None
    steer_job: "CheckRun | None" = None
    interrupt: Callable[[], None] = lambda: None
    # The annotation that says why the run was cancelled.
    cancellation: str = ""
    # What the runner saw.
    step: str | None = None
    jobs: int = 0
    seconds: float = 0
    log: str = ""
    summary: str = ""

    @property
    def own_jobs(self) -> list["CheckRun"]:
        return [job for job in (self.work_job, self.steer_job) if job]

    @property
    def attempt(self) -> int:
        return len(self.earlier) + 1


@dataclass
class CheckRun:
    id: int
    name: str
    commit: str
    suite: int
    app: int
    created_at: datetime
    status: str = "queued"
    conclusion: str | None = None
    summary: str = ""
    log: bytes = b""
    # As (path, line, message).
    annotations: list[tuple[str, int, str]] = field(default_factory=list)
    # The conclusion of each step, by its name.
    steps: dict[str, str | None] = field(default_factory=dict)


@dataclass
class CommitStatus:
    id: int
    context: str
    commit: str
    state: str
    created_at: datetime
    description: str = ""
    url: str | None = None


@dataclass
class Artifact:
    id: int
    run: int
    name: str
    zipped: bytes
    created_at: datetime


@dataclass
class Settings:
    private: bool = True
    # Who may use the actions of a private repository: none, user or organization.
    shares_actions_with: str = "none"
    actions_may_open_pulls: bool = True
    has_rulesets: bool = True
    has_drafts: bool = True
    required_checks: list[str] = field(default_factory=list)
    classic_required_checks: list[str] = field(default_factory=list)
    must_be_current: bool = False
    protected_branches: list[str] = field(default_factory=list)
    # A ruleset that requires signed commits on every branch.
    requires_signatures: bool = False
    # The same rule for the default branch alone, in a "ruleset" or in "classic" branch protection.
    base_requires_signatures: str = ""
    # Whether a new branch counts as changing each workflow in which it differs from the default branch.
    compares_new_branches: bool = False
    # A message with which every push to a branch of Ralph's is refused, and text that push protection blocks.
    refuses_pushes: str = ""
    blocked_secret: str = ""
    artifact_storage_is_full: bool = False
    # Seconds until a run shows in a filtered list, which GitHub serves from a search index.
    search_lag: float = 0


@dataclass(frozen=True)
class Event:
    name: str
    action: str
    sender: Token
    issue: Issue | None = None
    comment: Text | None = None
    label: str = ""
    run: Run | None = None
    check: CheckRun | CommitStatus | None = None
    # The branch of a push.
    branch: str = ""


@dataclass
class Exchange:
    """One HTTP request, and once it is answered, its response."""

    method: str
    path: str
    query: dict[str, str]
    body: Any
    token: Token | None
    status: int = 0
    answer: Any = None

    @property
    def is_api(self) -> bool:
        return self.path.startswith("/api/")
