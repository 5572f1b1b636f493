"""The result that `work` returns. `steer` treats all of it as untrusted input."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field

from ralph_bot.loop.model.fields import Amount, Count, Line, ObjectId, Prose
from ralph_bot.loop.model.goal import Reading
from ralph_bot.loop.model.links import MAX_ATTACHMENTS, Unread
from ralph_bot.loop.model.report import (
    CriterionTests,
    Report,
    ReviewFinding,
    ReviewVerdict,
)
from ralph_bot.model import FrozenModel, Model
from ralph_bot.plan.story import Plan

RESULT_FILE = "result.json"
BUNDLE_FILE = "change.bundle"
# What `work` has saved so far. They have the same formats, and count only if the job left no result.
CHECKPOINT_FILE = "checkpoint.json"
CHECKPOINT_BUNDLE_FILE = "checkpoint.bundle"
PICTURES_FOLDER = "preview"
TRANSCRIPT_FILE = "transcript.txt"
BUNDLE_REF = "refs/ralph-result/change"
MAX_RESULT_BYTES = 4_000_000
MAX_BUNDLE_BYTES = 100_000_000
MAX_LEFT_OUT = 20
MAX_CONFLICTS = 20
MAX_OFFERED_FILES = 20
MAX_WARNINGS = 30
MAX_TESTS_NAMED = 10
MAX_BLOCKED_HOSTS = 20
MAX_NOT_SHOWN = 1000
MAX_PICTURED_PAGES = 6

# Each is written as an item of `allowed_hosts`.
Hosts = Annotated[
    list[Annotated[str, Field(pattern=r"^[a-z0-9_.:\[\]-]{1,300}$")]], Field(max_length=MAX_BLOCKED_HOSTS)
]


class Fault(StrEnum):
    # Faults of the provider or the machine. They use up no attempt.
    RATE_LIMIT = "rate_limit"
    OUTAGE = "outage"
    CREDENTIALS = "credentials"
    NO_CREDIT = "no_credit"
    AGENT_MISSING = "agent_missing"
    SETUP = "setup"
    # A gate cannot run on code that no agent has changed.
    CANNOT_RUN = "cannot_run"
    CANNOT_UPLOAD = "cannot_upload"
    # The run ended early: before the agent had finished, or after that but before the checks had.
    INTERRUPTED = "interrupted"
    UNVERIFIED = "unverified"
    # The loop changed while the work was under way.
    WITHDRAWN = "withdrawn"
    SUPERSEDED = "superseded"
    # Another story was committed first, or is about to be.
    OUT_OF_TURN = "out_of_turn"
    # Faults of the attempt itself.
    TIMEOUT = "timeout"
    TURN_LIMIT = "turn_limit"
    OVERFLOW = "overflow"
    AGENT = "agent"
    NO_CHANGE = "no_change"
    GATE = "gate"
    PROTECTED = "protected"
    SECRET = "secret"
    UNSUPPORTED = "unsupported"
    TOO_LARGE = "too_large"
    CONFLICT = "conflict"
    WEAKENED = "weakened"
    UNPROVEN = "unproven"
    NO_GAIN = "no_gain"
    INVALID = "invalid"
    LOST = "lost"


class Failure(FrozenModel):
    fault: Fault
    # One line for people; `detail` is the output that shows it.
    message: Line
    detail: Prose = ""
    retry_at: AwareDatetime | None = None
    # The command failed because confinement refused these, so the failure is not the agent's.
    blocked_hosts: Hosts = Field(default_factory=list)
    # It failed because Ralph's proxy could not reach these allowed hosts.
    unreachable: Line = ""
    # The files that only a person can help with: ignored ones that a gate needs, or conflicts that nobody decided.
    paths: list[Line] = Field(default_factory=list)

    @property
    def in_full(self) -> str:
        return f"{self.message}\n{self.detail}".strip()

    @property
    def is_only_deferred(self) -> bool:
        """Return whether the work passed its checks, and is saved because it could not be committed yet."""
        return self.fault in (Fault.SUPERSEDED, Fault.OUT_OF_TURN)

    @property
    def is_about_the_network(self) -> bool:
        return bool(self.blocked_hosts or self.unreachable)

    def needing(self, hosts: Iterable[str]) -> Self:
        return self.replace(blocked_hosts=list(dict.fromkeys(hosts))[:MAX_BLOCKED_HOSTS])


class Usage(FrozenModel):
    agent: Line = ""
    model: Line = ""
    # Input includes cached input. None: the agent did not say.
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    peak_context_tokens: Count | None = None
    cost_usd: Amount | None = None
    cost_is_estimate: bool = False
    # A model had no known price, so a high one was charged.
    cost_is_assumed: bool = False
    # The gateway held the key and made the count. Otherwise it is the agent's own.
    from_gateway: bool = False
    seconds: Amount = 0

    @property
    def tokens(self) -> int:
        return (self.input_tokens or 0) + (self.output_tokens or 0)


class Timing(FrozenModel):
    """Where a run's time went. The parts after the queue add up to the `seconds` of its usage."""

    queue_seconds: Amount = 0
    setup_seconds: Amount = 0
    agent_seconds: Amount = 0
    verification_seconds: Amount = 0


class GateResult(FrozenModel):
    name: Line
    verdict: Literal["passed", "failed", "timed_out", "skipped"]
    blocking: bool = True
    seconds: Amount = 0
    output: Prose = ""
    already_broken: bool = False
    # It failed, and then passed on the same files.
    flaky: bool = False
    ran_no_tests: bool = False
    kept_files: list[Line] = Field(default_factory=list)

    @property
    def is_red(self) -> bool:
        return self.verdict in ("failed", "timed_out")

    @property
    def is_too_slow(self) -> bool:
        """Return whether the gate blocks the change and also times out without it."""
        return self.blocking and self.already_broken and self.verdict == "timed_out"


class Proof(FrozenModel):
    verdict: Literal["proven", "checked", "not_needed", "passes_either_way", "unproven"]
    # The command that gave the verdict, and the other one if both the plan and the agent named one.
    command: Prose | None = None
    other_command: Prose | None = None
    detail: Line = ""
    ran_no_tests: bool = False
    # The first of the tests that fail without the change and pass with it, and how many there are.
    tests: list[Line] = Field(default_factory=list, max_length=MAX_TESTS_NAMED)
    test_count: Count = 0
    # The end of the output without the change and with it.
    before: Prose = ""
    after: Prose = ""
    # The criteria whose tests Ralph saw pass. None if it could not check any.
    criteria: list[CriterionTests] | None = None
    # The numbers of the others that need no test, because they are about documentation or a removal.
    untestable: list[int] = Field(default_factory=list)

    @property
    def doubt(self) -> str:
        """Say how the proof falls short, if it does."""
        is_enough = self.verdict in ("proven", "not_needed")
        return "" if is_enough else f"{self.verdict.replace('_', ' ')}. {self.detail}".strip()[:500]

    @property
    def commands(self) -> list[str]:
        return [command for command in (self.command, self.other_command) if command]


class Weakening(FrozenModel):
    path: Line
    what: Line
    reason: Line = ""
    story: Line | None = None


class WarningKind(StrEnum):
    """The kinds of warning, the most important first."""

    CONFLICT = "conflict"
    SPECIAL_CASE = "special_case"
    STUB = "stub"
    SWALLOWED_ASSERTION = "swallowed_assertion"
    WEAKENING = "weakening"
    OLD_TEST = "old_test"
    UNTESTED_FUNCTION = "untested_function"
    SKIPPED_TEST = "skipped_test"
    CRITERION = "criterion"
    DELETED_FILE = "deleted_file"
    DEPENDENCY = "dependency"
    SCRATCH_FILE = "scratch_file"
    LARGE_CHANGE = "large_change"

    @property
    def rank(self) -> int:
        return list(WarningKind).index(self)

    @property
    def has_reason(self) -> bool:
        """Return whether such a warning is about a decision of the agent's, with its reason as the detail."""
        return self in (WarningKind.WEAKENING, WarningKind.CONFLICT)


class CheckWarning(FrozenModel):
    """Something that a reviewer should look at. It does not stop the change from being committed."""

    kind: WarningKind
    # A full sentence that names the file. `detail` holds the lines or the output that show it.
    message: Line
    detail: Prose = ""


class Evidence(Model):
    """What Ralph's checks have found about a change. A check returns it, a result carries it and a story keeps it."""

    gates: list[GateResult] = Field(default_factory=list)
    proof: Proof | None = None
    warnings: list[CheckWarning] = Field(default_factory=list)
    # One sentence for each check that could not run, with the reason.
    not_checked: list[Line] = Field(default_factory=list)


class Conflict(FrozenModel):
    path: Line
    # The commit that has the other version.
    other: ObjectId
    # What git could not merge, if the file has no conflict markers to show that.
    problem: Line = ""


class HeadCheck(FrozenModel):
    """What the gates and the findings' commands showed about a commit that is on the branch already."""

    gates: list[GateResult] = Field(default_factory=list)
    failure: Failure | None = None
    # The branch changes nothing but documentation.
    is_documentation: bool = False
    bugs: list[ReviewFinding] = Field(default_factory=list)


class Pictures(FrozenModel):
    """What the comparison of the app's pages showed. It is empty if the change touches none of the preview's paths."""

    # The pages that differ, and the number of those that do not.
    pages: list[Line] = Field(default_factory=list, max_length=MAX_PICTURED_PAGES)
    same: Count = 0
    not_checked: list[Line] = Field(default_factory=list, max_length=MAX_WARNINGS)
    # Where the files are: in a folder of the machine that took them, or in a commit that `steer` has made.
    folder: str = ""
    commit: ObjectId | None = None

    @property
    def pairs(self) -> list[tuple[str, tuple[str, str]]]:
        """Return each page with the names of its two files."""
        return [(page, (f"{n}-before.png", f"{n}-after.png")) for n, page in enumerate(self.pages, 1)]


class OfferedFile(FrozenModel):
    """A protected file as the agent left it. The mode 000000 means that it was deleted."""

    path: Line
    mode: Line
    text: str


class Offer(FrozenModel):
    """A diff for protected files, and the name under which the store keeps it."""

    patch: str
    paths: list[str]
    diff: str

    @property
    def key(self) -> str:
        return f"offer-{self.patch}"


class Result(Evidence, FrozenModel):
    ticket: Line
    agent_ran: bool = False
    # The fingerprint of the configuration, if this run has shown that `setup` and the gates can run.
    proven: Line = ""
    # Whether the commit that the agent started from has that file.
    has_agents_md: bool = False
    # The saved work conflicted or could not be applied, so the agent's files may lack a part of it.
    patch_did_not_apply: bool = False
    report: Report = Field(default_factory=Report)
    failure: Failure | None = None
    usage: Usage = Field(default_factory=Usage)
    timing: Timing | None = None
    weakenings: list[Weakening] = Field(default_factory=list)
    warnings: list[CheckWarning] = Field(default_factory=list, max_length=MAX_WARNINGS)
    not_checked: list[Line] = Field(default_factory=list, max_length=MAX_WARNINGS)
    # New credential files that were kept out of the change.
    left_out: list[Line] = Field(default_factory=list, max_length=MAX_LEFT_OUT)
    not_downloaded: list[Unread] = Field(default_factory=list, max_length=MAX_ATTACHMENTS)
    # The hosts that confinement refused to any process.
    blocked_hosts: Hosts = Field(default_factory=list)
    # Edits to protected files, which are not in `tree`.
    offered: list[OfferedFile] = Field(default_factory=list, max_length=MAX_OFFERED_FILES)
    # The first of the paths whose conflicts made a merge fail.
    conflicts: list[Line] = Field(default_factory=list, max_length=MAX_CONFLICTS)
    # All the conflicts that the agent was given. They stay with the saved work until that is committed.
    open_conflicts: list[Conflict] = Field(default_factory=list)
    plan: Plan | None = None
    verdict: ReviewVerdict | None = None
    # The files that the reviewing agent did not get in full, each with the reason.
    not_shown: list[Line] = Field(default_factory=list, max_length=MAX_NOT_SHOWN)
    head_check: HeadCheck | None = None
    reading: Reading | None = None
    pictures: Pictures | None = None
    # Earlier stories whose `verify` command now fails, with its output.
    regressions: dict[Line, Prose] = Field(default_factory=dict)
    # The tree that the gates saw, if it differs from the start.
    tree: ObjectId | None = None

    @property
    def reached_the_model(self) -> bool:
        """Return whether a model got the prompt. An agent that failed with no output and no change may not have."""
        may_be_refused = self.failure is not None and self.failure.fault in (Fault.OVERFLOW, Fault.AGENT)
        return self.agent_ran and (not may_be_refused or bool(self.usage.output_tokens or self.tree))

    @property
    def head_fails(self) -> bool:
        return bool(self.regressions or (self.head_check and self.head_check.failure))


class Received(FrozenModel):
    """Holds a result, with the facts that its receiver established itself."""

    result: Result
    at: datetime
    run_url: str = ""
    files: list[str] = Field(default_factory=list)
    # The commit that was made from the result's tree: for the branch, or else as saved work.
    commit: str | None = None
    saved: str | None = None
    offer: Offer | None = None
    # Whether any of the files is neither a test nor documentation.
    changes_code: bool = True
    # Whether any of them matches the preview's `paths`.
    changes_pages: bool = False
    # Whether someone cancelled the run.
    cancelled: bool = False
