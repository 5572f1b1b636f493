"""A loop's statuses, and the reasons for which it halts."""

from datetime import datetime
from enum import StrEnum

from pydantic import AwareDatetime

from ralph_bot.model import Model


class Status(StrEnum):
    QUEUED = "queued"
    PLANNING = "planning"
    AWAITING_APPROVAL = "awaiting_approval"
    WORKING = "working"
    AWAITING_CHECKS = "awaiting_checks"
    PAUSED = "paused"
    NEEDS_HELP = "needs_help"
    READY = "ready"
    STOPPED = "stopped"
    MERGED = "merged"

    @property
    def holds_a_slot(self) -> bool:
        """Return whether a loop with this status counts against `max_parallel`."""
        return self in (Status.PLANNING, Status.WORKING, Status.AWAITING_CHECKS)

    @property
    def is_over(self) -> bool:
        """Return whether Ralph may push nothing more for a loop with this status."""
        return self in (Status.STOPPED, Status.MERGED)


class Reason(StrEnum):
    PAUSED = "paused"
    CANCELLED = "cancelled"
    PAUSED_ALL = "paused_all"
    KEY_REFUSED = "key_refused"
    RATE_LIMIT = "rate_limit"
    OUTAGE = "outage"
    CALLS_PER_HOUR = "calls_per_hour"
    COST_PER_DAY = "cost_per_day"
    COST_PER_MONTH = "cost_per_month"

    STOPPED = "stopped"
    UNLABELLED = "unlabelled"
    ISSUE_CLOSED = "issue_closed"
    PULL_CLOSED = "pull_closed"
    BRANCH_DELETED = "branch_deleted"
    BRANCH_PROTECTED = "branch_protected"
    NOTHING_TO_DO = "nothing_to_do"
    ANSWERED = "answered"
    REVIEWED = "reviewed"
    NO_OPEN_CHILD = "no_open_child"

    QUESTION = "question"
    BAD_CONFIG = "bad_config"
    BAD_PLAN = "bad_plan"
    NO_BASE = "no_base"
    FOREIGN_BRANCH = "foreign_branch"
    AGENT_UNUSABLE = "agent_unusable"
    PROVIDER_DOWN = "provider_down"
    SETUP_FAILED = "setup_failed"
    GATE_BROKEN = "gate_broken"
    GATE_TOO_SLOW = "gate_too_slow"
    GATE_CANNOT_RUN = "gate_cannot_run"
    HOST_BLOCKED = "host_blocked"
    HOST_UNREACHABLE = "host_unreachable"
    FILES_MISSING = "files_missing"
    CONFLICT = "conflict"
    CHANGE_REFUSED = "change_refused"
    STEP_FAILED = "step_failed"
    STEP_DECLINED = "step_declined"
    BLOCKED = "blocked"
    UNCONFIRMED = "unconfirmed"
    HEAD_FAILS = "head_fails"
    BUG_STANDS = "bug_stands"
    NOT_REVIEWED = "not_reviewed"
    NOT_VERIFIED = "not_verified"
    GOAL_BROKEN = "goal_broken"
    GOAL_UNMET = "goal_unmet"
    NO_PROGRESS = "no_progress"
    SAME_ERROR = "same_error"
    MAX_ITERATIONS = "max_iterations"
    MAX_COST = "max_cost"
    MAX_TOKENS = "max_tokens"
    RUNS_LOST = "runs_lost"
    CANNOT_UPLOAD = "cannot_upload"
    NOT_PERMITTED = "not_permitted"
    PUSH_REFUSED = "push_refused"
    MERGE_QUEUE = "merge_queue"
    UPDATE_BRANCH = "update_branch"
    CHECKS_TIMEOUT = "checks_timeout"
    CHECKS_NEED_PERSON = "checks_need_person"
    RED_ON_BASE = "red_on_base"
    RED_AFTER_REMOVAL = "red_after_removal"
    MAX_REPAIRS = "max_repairs"

    @property
    def status(self) -> Status:
        return Status.PAUSED if self in _PAUSES else Status.STOPPED if self in _STOPS else Status.NEEDS_HELP


_PAUSES = {
    *(Reason.PAUSED, Reason.CANCELLED, Reason.PAUSED_ALL, Reason.KEY_REFUSED, Reason.RATE_LIMIT, Reason.OUTAGE),
    *(Reason.CALLS_PER_HOUR, Reason.COST_PER_DAY, Reason.COST_PER_MONTH),
}
_STOPS = {
    Reason.STOPPED,
    Reason.UNLABELLED,
    Reason.ISSUE_CLOSED,
    Reason.PULL_CLOSED,
    Reason.BRANCH_DELETED,
    Reason.BRANCH_PROTECTED,
    Reason.NOTHING_TO_DO,
    Reason.ANSWERED,
    Reason.REVIEWED,
    Reason.NO_OPEN_CHILD,
}
# Each of these lasts exactly as long as its cause, and replaces any other halt.
CONDITION_HALTS = {
    Reason.ISSUE_CLOSED,
    Reason.UNLABELLED,
    Reason.BRANCH_DELETED,
    Reason.BRANCH_PROTECTED,
    Reason.PULL_CLOSED,
    Reason.BAD_CONFIG,
    Reason.NO_BASE,
    Reason.FOREIGN_BRANCH,
}
# When one of these is lifted, the work on the goal begins afresh.
GOAL_HALTS = (Reason.GOAL_BROKEN, Reason.GOAL_UNMET)
# These end by themselves when the checks or the head commit change.
CHECK_HALTS = {
    *(Reason.CHECKS_TIMEOUT, Reason.CHECKS_NEED_PERSON, Reason.RED_ON_BASE, Reason.RED_AFTER_REMOVAL),
    *(Reason.MAX_REPAIRS, Reason.NOT_VERIFIED),
}
# These follow from attempts that failed, so their notice lists those.
ATTEMPT_HALTS = {
    *(Reason.BLOCKED, Reason.STEP_FAILED, Reason.NO_PROGRESS, Reason.SAME_ERROR, Reason.CHANGE_REFUSED),
    *(Reason.GATE_BROKEN, Reason.NOT_REVIEWED, Reason.MAX_REPAIRS, Reason.GOAL_UNMET),
    *(Reason.MAX_ITERATIONS, Reason.MAX_COST, Reason.MAX_TOKENS),
}


class Halt(Model):
    reason: Reason
    # What it is about (names, a question, a figure), and the output that shows it.
    subject: str = ""
    detail: str = ""
    url: str = ""
    until: datetime | None = None
    # A digest of the facts that caused it, for halts that end when those change.
    cause: str = ""
    # For a halt that applies to every loop: the issue where it began, if any, and the version of the RepoPause that
    # was current. The halt ends when that version changes.
    issue: int | None = None
    pause_version: str | None = None


class RepoPause(Model):
    """Says whether all of the repository's loops are paused. Every `pause all` or `resume all` makes a new version."""

    halt: Halt | None = None
    version: str = ""
    at: AwareDatetime | None = None
