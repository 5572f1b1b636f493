"""The data that the fake GitHub stores."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypeVar

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

T = TypeVar("T")
ACTIONS_LOGIN = "github-actions[bot]"
ACTIONS_APP = 15368


class Refusal(Exception):
    def __init__(self, status: int, message: str, *errors: Any) -> None:
        super().__init__(message)
        self.status, self.errors = status, errors


def invalid(detail: str) -> Refusal:
    return Refusal(422, "Validation Failed", {"code": "custom", "message": detail})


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

    @property
    def updated_at(self) -> datetime:
        return self.edited_at or self.created_at


@dataclass
class PullReview(Text):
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
    kind: Literal["labeled", "unlabeled", "renamed", "reopened", "sub_issue_added"]
    actor: str
    at: datetime
    value: str
    previous: str = ""


@dataclass
class PullData:
    branch: str
    base: str
    head: str
    draft: bool
    fork: str | None = None
    fork_pushed_at: datetime | None = None
    merged: bool = False
    is_queued: bool = False
    reviewers: list[str] = field(default_factory=list)
    reviews: list[PullReview] = field(default_factory=list)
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
    pull: PullData | None = None
    issue_type: str = ""

    @property
    def state(self) -> str:
        return "open" if self.is_open else "closed"


@dataclass
class WorkflowRun:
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
class RunArtifact:
    id: int
    run: int
    name: str
    zipped: bytes
    created_at: datetime


@dataclass
class RepoOptions:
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
    # Rules that are reported and not enforced, as (pattern of branches, rule).
    other_rules: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    # Whether a new branch counts as changing each workflow in which it differs from the default branch.
    compares_new_branches: bool = False
    # A message with which every push to a branch of Ralph's is refused, and text that push protection blocks.
    refuses_pushes: str = ""
    blocked_secret: str = ""
    artifact_storage_is_full: bool = False
    # Seconds until a run shows in a filtered list, which GitHub serves from a search index.
    search_lag: float = 0


@dataclass
class AppInstallation:
    id: int
    owner: str
    repos: list[str]
    # What its owner has accepted, which can be less than the App asks for.
    permissions: dict[str, str]
    suspended: bool = False


def new_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


@dataclass
class RegisteredApp:
    id: int
    slug: str
    permissions: dict[str, str]
    key: rsa.RSAPrivateKey = field(default_factory=new_key)
    events: list[str] = field(default_factory=list)
    webhook_url: str = ""
    webhook_secret: str = field(default_factory=lambda: secrets.token_hex(20))
    installations: list[AppInstallation] = field(default_factory=list)

    @property
    def login(self) -> str:
        return f"{self.slug}[bot]"

    @property
    def client_id(self) -> str:
        return f"Iv23{self.id}"

    @property
    def pem(self) -> str:
        return self.key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()


@dataclass(frozen=True)
class RepoEvent:
    name: str
    action: str
    sender: Token
    issue: Issue | None = None
    comment: Text | None = None
    label: str = ""
    run: WorkflowRun | None = None
    status: CommitStatus | None = None


@dataclass
class HttpExchange:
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
