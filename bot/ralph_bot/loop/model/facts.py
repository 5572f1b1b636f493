"""The current facts from GitHub or a checkout. An expensive fact stays None until `decide` asks for it."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from enum import Enum, auto
from typing import Literal

from ralph_bot.loop.model.base_update import BaseUpdate
from ralph_bot.loop.model.epic import Child, ChildOf
from ralph_bot.loop.model.links import LinkedMaterial
from ralph_bot.loop.model.pull_text import PullForm, PullSize
from ralph_bot.loop.model.status import RepoPause
from ralph_bot.loop.model.steps import FailedCheck
from ralph_bot.loop.model.ticket import DiffPosition, IssueText
from ralph_bot.plan.story import Plan

# A time, then an id to order what happened within one second.
Moment = tuple[datetime, int]
COMMANDS_VALID_FOR = timedelta(days=1)


class LazyFact(Enum):
    """Names an expensive fact after its field in Facts."""

    ISSUE_PLAN = auto()
    CHILDREN = auto()
    LINKED_MATERIAL = auto()
    OTHER_LOOPS = auto()
    PUSH = auto()
    MERGE_BASE = auto()
    CHECKS = auto()
    RED_ON_BASE = auto()
    FAILURE_LOGS = auto()


@dataclass(frozen=True)
class Labelling:
    event: str
    actor: str
    at: datetime
    # None if the permission could not be looked up. That counts as no for now.
    by_writer: bool | None
    # The epic whose `/ralph each` stands for the label.
    epic: int | None = None


@dataclass(frozen=True)
class Command:
    verb: str
    argument: str = ""


@dataclass(frozen=True)
class Comment:
    """A comment or review that is new, or has changed since the loop last read it."""

    key: str
    author: str
    by_writer: bool
    at: Moment
    # A digest of the whole text on GitHub.
    fingerprint: str
    # The text without commands and hidden text.
    text: str
    url: str = ""
    commands: tuple[Command, ...] = ()
    on_pull: bool = False
    requests_changes: bool = False
    position: DiffPosition | None = None
    # What its `include` commands point at, by argument.
    includes: dict[str, "Comment"] = field(default_factory=dict)

    @property
    def verbs(self) -> set[str]:
        return {command.verb for command in self.commands}

    @property
    def requests(self) -> list[str]:
        """Return what it asks for in its own words after `/ralph`."""
        return [command.argument for command in self.commands if command.verb == "say"]

    @property
    def words(self) -> str:
        return "\n".join([*self.requests, self.text])

    def is_recent(self, now: datetime) -> bool:
        """Where no loop reads the comments as they arrive, only a recent command counts."""
        return self.at[0] >= now - COMMANDS_VALID_FOR


@dataclass(frozen=True)
class Pull:
    number: int
    state: Literal["open", "closed", "merged"]
    head: str
    draft: bool = True
    # None while GitHub works it out.
    conflicts: bool | None = False
    behind: bool = False
    # A rule of the base forbids the merge, and GitHub does not name a missing review as the reason.
    blocked: bool = False
    # GitHub refuses every push to its branch meanwhile.
    in_merge_queue: bool = False
    size: PullSize | None = None


@dataclass(frozen=True)
class OtherPull:
    """A pull request that Ralph did not open, on which it may be asked to work."""

    branch: str
    base: str
    head: str
    is_from_fork: bool = False
    # When any branch of the fork was last pushed to. None if the fork is gone.
    fork_pushed_at: datetime | None = None
    is_protected: bool = False

    def may_have_moved_since(self, moment: datetime) -> bool:
        """Commit dates are a fork's author's to choose, so only GitHub's time of the push shows what a writer saw."""
        return self.is_from_fork and not (self.fork_pushed_at and self.fork_pushed_at < moment)


@dataclass(frozen=True)
class Push:
    """What people's commits have done since the head in state. Of a rewritten branch nothing more is known."""

    history_kept: bool = True
    changed_paths: frozenset[str] = frozenset()
    deleted_paths: frozenset[str] = frozenset()
    # The stories whose files it changes, whose change it takes back, and whose change it makes again.
    edited: frozenset[str] = frozenset()
    reverted: frozenset[str] = frozenset()
    restored: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Run:
    url: str
    started: bool
    ended: bool
    # How its `work` job ended.
    cancelled: bool = False
    agent_may_have_run: bool = True
    cannot_upload: bool = False
    id: int = 0


@dataclass(frozen=True)
class Check:
    name: str
    verdict: Literal["pending", "passed", "skipped", "failed", "held", "needs_person"]
    url: str = ""
    id: int = 0
    summary: str = ""
    has_annotations: bool = False
    # For an Actions job: its workflow run, and whether that has been run again.
    run: int | None = None
    was_rerun: bool = False
    # It is reported by another service than Actions.
    is_external: bool = False


@dataclass(frozen=True)
class Checks:
    """The checks on the head commit, without Ralph's own, the ignored and the superseded."""

    reported: tuple[Check, ...] = ()
    required_missing: tuple[str, ...] = ()
    must_be_current: bool = False


@dataclass(frozen=True)
class IssuePlan:
    """Holds what Ralph read from the issue without a model: a plan, an error, or neither."""

    plan: Plan | None = None
    error: str = ""
    # The issue that a story was made from, by the story's id.
    children: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class OtherLoops:
    """The repository's other loops."""

    # The loops that hold a slot, and those among them that have an open ticket.
    running: int = 0
    with_tickets: int = 0
    queued_ahead: int = 0
    # When recent agent calls ended, and the number of open tickets that may make one.
    calls: tuple[datetime, ...] = ()
    open_calls: int = 0
    # Dollars spent on each recent day, with one entry for each loop and day.
    spent: tuple[tuple[date, float], ...] = ()
    reserved_usd: float = 0
    base_updates: tuple[BaseUpdate, ...] = ()
    blocked_by: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Facts:
    issue: int
    issue_text: IssueText
    base_branch: str
    base_head: str | None
    config_commit: str
    labelling: Labelling | None
    # What the loop is to deliver. `ralph run` ends with a branch, and `ralph plan --agent` with a plan.
    # A chore's goal gets a measurement before any issue is opened.
    delivery: Literal["pull_request", "branch", "plan", "measurement"] = "pull_request"
    default_branch: str = ""
    identity: str = ""
    issue_open: bool = True
    labels: frozenset[str] = frozenset()
    # Such as "Bug". Only an organization's issues have a type.
    issue_type: str = ""
    # Whether the text is on GitHub, where it can link to other issues and have attachments.
    has_links: bool = False
    # The open blockers, whether GitHub links them or a text names them.
    blocked_by: tuple[str, ...] = ()
    named_blockers: dict[str, bool] = field(default_factory=dict)
    child_of: ChildOf | None = None
    edit_ignored: bool = False
    config_error: str = ""
    # The branch that `branch_head` and `pull` are about, if the driver names it.
    branch: str = ""
    branch_head: str | None = None
    # A person's commit that a local loop must merge, because it was made while finished work waited.
    to_merge: str | None = None
    # Set if `issue` is a pull request's number.
    other_pull: OtherPull | None = None
    # Whether the head commit's message says that more stories follow. The relay ignores CI on such a commit.
    head_expects_more: bool = False
    # The workflow runs of each open ticket, by its id.
    runs: dict[str, tuple[Run, ...]] = field(default_factory=dict)
    pull: Pull | None = None
    pull_reopened_by_outsider: bool = False
    # None where Ralph opens no pull request.
    pull_form: PullForm | None = None
    # Whether Ralph's pushes and pull requests start workflows, as GITHUB_TOKEN's do not.
    starts_ci: bool = False
    comments: tuple[Comment, ...] = ()
    # Keys of all comments that still exist, and of those in resolved threads.
    comment_keys: frozenset[str] = frozenset()
    resolved: frozenset[str] = frozenset()
    repo_pause: RepoPause = field(default_factory=RepoPause)
    # The notices that are already posted on GitHub, by key.
    posted: dict[str, Moment] = field(default_factory=dict)

    issue_plan: IssuePlan | None = None
    children: dict[str, Child] | None = None
    linked_material: LinkedMaterial | None = None
    other_loops: OtherLoops | None = None
    push: Push | None = None
    merge_base: str | None = None
    checks: Checks | None = None
    red_on_base: frozenset[str] | None = None
    failure_logs: tuple[FailedCheck, ...] | None = None
