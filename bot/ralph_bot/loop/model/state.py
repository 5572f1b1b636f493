"""Everything that a loop remembers between runs."""

import re
from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import Field

from ralph_bot.loop.model.base_update import BaseUpdate
from ralph_bot.loop.model.lesson import Lesson
from ralph_bot.loop.model.links import LinkedMaterial
from ralph_bot.loop.model.result import (
    CheckWarning,
    CriterionTests,
    Failure,
    Finding,
    GateResult,
    Outcome,
    Proof,
    Timing,
    Usage,
    WarningKind,
    Weakening,
)
from ralph_bot.loop.model.status import Halt, Reason, RepoPause, Status
from ralph_bot.loop.model.ticket import IssueText, Note, SavedWork, Step, Ticket
from ralph_bot.model import StoredModel
from ralph_bot.plan.story import Plan, Story

FORMAT = 2
BRANCH_PREFIX = "ralph/issue-"
LABEL = "ralph"
PLAN_FIRST_LABEL = "ralph:plan-first"
_ANNOUNCED_STOPS = (Reason.NOTHING_TO_DO, Reason.ANSWERED, Reason.BRANCH_DELETED, Reason.BRANCH_PROTECTED)


def default_branch_name(issue: int, pull: int = 1) -> str:
    """Return the branch of the loop's first pull request, or of a follow-up's."""
    return f"{BRANCH_PREFIX}{issue}" + (f"-{pull}" if pull > 1 else "")


def issue_named_by(branch: str) -> int | None:
    found = re.fullmatch(rf"{BRANCH_PREFIX}([1-9][0-9]{{0,8}})(?:-[0-9]+)?", branch)
    return int(found[1]) if found else None


class Target(StoredModel):
    """The branch that receives the work, and the branch that its pull request goes to."""

    branch: str
    base: str
    # The base that a writer chose for this loop, in place of the configured one.
    chosen_base: str | None = None
    # None until the loop's first commit.
    head: str | None = None
    # Pull requests up to this number were closed before the loop started or restarted.
    pull_floor: int = 0
    # Someone else opened the pull request, whose number is the loop's `issue`.
    is_adopted: bool = False
    # The commit of a fork's pull request that a writer vouched for. Ralph's own branch starts there.
    fork_commit: str | None = None


class MergedPull(StoredModel):
    """An earlier pull request of the loop, which has since been asked for a follow-up."""

    number: int
    branch: str
    # The length of the ledger when it was merged.
    ledger_length: int
    summary: str = ""


class Planning(StoredModel):
    # A digest of the issue text in which Ralph last looked for stories.
    read_from: str | None = None
    # Whether the issue's author wrote the plan, so that the issue's text adds nothing to it.
    is_authored: bool = False
    # The two reasons for a `plan` step: to make a new plan, or to add criteria to the author's stories.
    wanted: bool = False
    needs_criteria: bool = False
    approved: bool = False
    # The key of the comment that shows the plan for approval.
    notice: str = ""
    # The largest number of open stories that any plan had. The default iteration limit depends on it.
    most_stories: int = 0
    # The plan's `verify` commands that an agent wrote, and no person.
    agent_commands: list[str] = Field(default_factory=list)
    # The story of each clash since the plan was last replaced.
    clashes: list[str] = Field(default_factory=list)


class Inbox(StoredModel):
    notes: list[Note] = Field(default_factory=list)
    # For each comment that has been processed, the digests of its text and of its commands.
    seen: dict[str, tuple[str, str]] = Field(default_factory=dict)
    # The comments whose commands were carried out.
    applied: list[str] = Field(default_factory=list)


class Question(StoredModel):
    text: str
    # The `fingerprint` of each note that the agent had. Any other note may be the reply.
    seen_notes: list[str] = Field(default_factory=list)
    # Whether it has a comment of its own, because the loop carried on.
    is_posted: bool = False


class StoryRecord(StoredModel):
    """Holds what Ralph observed about a story. Whether the story passes is stored in the plan."""

    standing: Literal["open", "claimed", "blocked", "skipped"] = "open"
    attempts: int = 0
    # The story waits for a reply to this.
    question: Question | None = None
    # The keys of the notes that replied, until the story's agent has had them.
    replies: list[str] = Field(default_factory=list)
    wants_split: bool = False
    # A part of a split story, or one whose split failed.
    was_split: bool = False
    tried: list[str] = Field(default_factory=list)
    commit: str | None = None
    summary: str = ""
    run_url: str = ""
    gates: list[GateResult] = Field(default_factory=list)
    proof: Proof | None = None
    warnings: list[CheckWarning] = Field(default_factory=list)
    not_checked: list[str] = Field(default_factory=list)
    # Whether the agent has had its one chance to fix the warnings, or the limits allowed none.
    was_warned: bool = False
    # What the agent said about the story, which Ralph has not verified.
    criteria: list[CriterionTests] = Field(default_factory=list)
    decisions: list[str] = Field(default_factory=list)
    confirmed_by_review: bool = False
    # Whether a part of the story was offered as a diff, because it changes protected files.
    has_offer: bool = False


class Iteration(StoredModel):
    """One line of the ledger."""

    ticket: str
    step: Step
    story: str | None = None
    at: datetime
    agent_ran: bool
    # Whether it counts against `max_iterations`.
    counted: bool
    outcome: Outcome
    summary: str = ""
    failure: Failure | None = None
    usage: Usage = Field(default_factory=Usage)
    # None if the run was lost, or an earlier release made it.
    timing: Timing | None = None
    gates: list[GateResult] = Field(default_factory=list)
    commit: str | None = None
    tree: str | None = None
    run_url: str = ""
    has_no_report: bool = False
    left_out: list[str] = Field(default_factory=list)
    # The warnings about a commit that belongs to no story. A story's are in its record.
    warnings: list[CheckWarning] = Field(default_factory=list)
    # Whether the run was to fix the warnings about a story that had passed.
    fixes_warnings: bool = False
    # When the pull request was announced as ready, if this was the last run before that.
    ready_at: datetime | None = None


class Streaks(StoredModel):
    """Counts how often each thing has happened in a row. `/ralph resume` resets the counts."""

    no_change: int = 0
    same_error: int = 0
    error: str = ""
    claims: int = 0
    broken_gate: int = 0
    repairs: int = 0
    merges: int = 0
    lost: int = 0
    provider: int = 0
    # The length of the ledger at the last failure that was counted. Runs that were open then do not count again.
    counted_at: int = 0
    # Failed attempts at steps other than `story`.
    failures: dict[Step, int] = Field(default_factory=dict)


class Grants(StoredModel):
    """Holds the allowances that people have granted beyond the configured limits."""

    iterations: int = 0
    cost_usd: float = 0
    tokens: int = 0


class Review(StoredModel):
    due: bool = True
    rounds: int = 0
    # None: no usable verdict.
    summary: str | None = None
    remaining: list[Finding] = Field(default_factory=list)
    # Findings that became stories, by the story's id, and those whose command showed no bug.
    built: dict[str, Finding] = Field(default_factory=dict)
    not_reproduced: list[Finding] = Field(default_factory=list)
    # The head on which every `verify` command last passed.
    rechecked: str | None = None


class CheckWait(StoredModel):
    """The wait for the checks on one head commit."""

    head: str
    since: datetime
    undraft: bool = False
    # Workflow runs whose failed jobs Ralph asked to have run again, and when.
    reruns: dict[int, datetime] = Field(default_factory=dict)
    # When nothing was left to wait for but GitHub's test merge.
    green_since: datetime | None = None
    pending: list[str] = Field(default_factory=list)
    # When the wait for them times out.
    until: datetime | None = None
    # Whether a pending check is from outside Actions. Its end starts no workflow.
    is_external: bool = False
    held_url: str = ""
    passed: list[str] = Field(default_factory=list)
    skipped: list[str] = Field(default_factory=list)

    @property
    def began(self) -> datetime:
        """Return the start of the latest wait. Each wait has its own timeout."""
        return max([self.since, self.green_since or self.since, *self.reruns.values()])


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


class Notice(StoredModel):
    """A comment to post once. It stays in the state until a comment with its key is seen on GitHub."""

    key: str
    topic: Topic
    values: dict[str, str] = Field(default_factory=dict)
    halt: Halt | None = None
    on_pull: bool = False
    thread: str | None = None
    resolve: bool = False


class Outbox(StoredModel):
    notices: list[Notice] = Field(default_factory=list)
    # The key of every notice that was ever queued.
    keys: list[str] = Field(default_factory=list)
    # The length of the ledger when the loop was last announced as ready, and the key of that notice.
    ready_after: int | None = None
    ready_notice: str = ""


class State(StoredModel):
    format: int = FORMAT
    issue: int
    # Whether that number is a pull request's.
    is_pull: bool = False
    status: Status = Status.QUEUED
    halt: Halt | None = None
    # Why a `queued` loop waits: for open issues that block it, for money that other calls have reserved, or for a slot.
    blocked_by: list[str] = Field(default_factory=list)
    waits_for_budget: bool = False

    labeller: str = ""
    label_event: str = ""
    started_at: datetime
    # Logins under which Ralph has written here.
    identities: list[str] = Field(default_factory=list)
    issue_text: IssueText
    linked: LinkedMaterial = Field(default_factory=LinkedMaterial)
    # The Conventional Commits type that the issue's labels ask for.
    change_type: str | None = None
    target: Target
    merged_pulls: list[MergedPull] = Field(default_factory=list)
    # What a writer asked for after the last of those was merged.
    follow_up: str = ""

    # Stored beside state.json, as prd.json and progress.txt.
    plan: Plan | None = None
    progress: str = ""
    planning: Planning = Field(default_factory=Planning)
    stories: dict[str, StoryRecord] = Field(default_factory=dict)

    # The open tickets by id, oldest first.
    tickets: dict[str, Ticket] = Field(default_factory=dict)
    tickets_issued: int = 0
    # The saved work of each story and step, by `work_key`.
    work: dict[str, SavedWork] = Field(default_factory=dict)
    # The protected paths in each diff that was offered to a person, by the name of its patch.
    offers: dict[str, list[str]] = Field(default_factory=dict)
    ledger: list[Iteration] = Field(default_factory=list)
    streaks: Streaks = Field(default_factory=Streaks)
    grants: Grants = Field(default_factory=Grants)
    review: Review = Field(default_factory=Review)
    check_wait: CheckWait | None = None
    base_update: BaseUpdate | None = None
    # Where someone wrote `/ralph update`, until the update begins.
    update_requested_on: Literal["issue", "pull"] | None = None

    inbox: Inbox = Field(default_factory=Inbox)
    outbox: Outbox = Field(default_factory=Outbox)

    learnings: list[str] = Field(default_factory=list)
    assumptions: list[str] = Field(default_factory=list)
    weakenings: list[Weakening] = Field(default_factory=list)
    changes_since_agents_md: int = 0
    has_agents_md: bool = False
    # Lessons that wait for the merge. After it they are stored for the repository, in the same push as this state.
    proposed_lessons: list[Lesson] = Field(default_factory=list)
    new_lessons: list[Lesson] = Field(default_factory=list, exclude=True)

    # Set when this loop pauses or resumes all loops. It is stored for the repository, in the same push as this state.
    new_repo_pause: RepoPause | None = Field(default=None, exclude=True)

    @property
    def head(self) -> str | None:
        return self.target.head

    @property
    def ticket(self) -> Ticket | None:
        """Return the oldest open ticket."""
        return next(iter(self.tickets.values()), None)

    @property
    def patches(self) -> set[str]:
        """Return the names of the patches that the store must keep."""
        holders: list[SavedWork | Ticket] = [*self.work.values(), *self.tickets.values()]
        return {holder.patch for holder in holders if holder.patch} | self.offers.keys()

    @property
    def offered_paths(self) -> list[str]:
        return sorted({path for paths in self.offers.values() for path in paths})

    @property
    def current_runs(self) -> list[Iteration]:
        """Return the ledger without the runs of pull requests that were merged before a follow-up."""
        return self.ledger[self.merged_pulls[-1].ledger_length :] if self.merged_pulls else self.ledger

    @property
    def iterations(self) -> int:
        return sum(iteration.counted for iteration in self.ledger)

    @property
    def cost_usd(self) -> float:
        return sum(iteration.usage.cost_usd or 0 for iteration in self.ledger)

    @property
    def tokens(self) -> int:
        return sum(iteration.usage.tokens for iteration in self.ledger)

    @property
    def is_live(self) -> bool:
        """Return whether the loop can continue without a person, and so needs the sweep."""
        if self.halt:
            can_absorb = bool(self.tickets) and self.halt.reason not in (Reason.BAD_CONFIG, Reason.NOT_PERMITTED)
            return self.halt.until is not None or can_absorb
        return self.status.holds_a_slot or bool(self.tickets) or (self.status is Status.QUEUED and not self.is_blocked)

    @property
    def is_blocked(self) -> bool:
        """Return whether a queued loop waits for another issue or pull request, and not for a slot."""
        return bool(self.blocked_by or (self.base_update and self.base_update.waits_for))

    @property
    def is_under_way(self) -> bool:
        """Return whether the loop has a run or a wait for checks, after which `steer` runs again anyway."""
        return self.is_live and bool(self.tickets or self.status.holds_a_slot)

    def record(self, story_id: str) -> StoryRecord:
        """Return the story's record, and create it if there is none."""
        return self.stories.setdefault(story_id, StoryRecord())

    def standing(self, story: Story) -> str:
        if story.passes:
            return "passed"
        return self.stories[story.id].standing if story.id in self.stories else "open"

    def stories_that_are(self, *standings: str) -> list[Story]:
        return [story for story in self.plan.in_order() if self.standing(story) in standings] if self.plan else []

    @property
    def questions(self) -> dict[str, Question]:
        """Return the question of each open story that waits for a reply, by the story's id."""
        asked = {name: record.question for name, record in self.stories.items() if record.question}
        return (
            {story.id: asked[story.id] for story in self.stories_that_are("open") if story.id in asked} if asked else {}
        )

    def was_rewritten(self, story_id: str) -> bool:
        """Return whether the story depends on a review only because someone rewrote the branch after its commit."""
        record = self.stories.get(story_id)
        if record is None or record.commit or not (record.standing == "claimed" or record.confirmed_by_review):
            return False
        runs = [run for run in self.current_runs if run.story == story_id and not run.failure]
        return bool(runs and runs[-1].commit)

    def warnings_about(self, story_id: str | None) -> list[CheckWarning]:
        """Return the story's warnings, the most important first. None stands for the commits of no story."""
        weakened = [
            CheckWarning(
                kind=WarningKind.WEAKENING,
                message=f"Tests were weakened in `{found.path}`: {found.what}.",
                detail=f"The agent's reason: {found.reason}",
            )
            for found in self.weakenings
            if (found.story if found.story in self.stories else None) == story_id
        ]
        if story_id is None:
            own = [warning for run in self.current_runs for warning in run.warnings]
        else:
            own = self.stories[story_id].warnings if story_id in self.stories else []
        return sorted([*weakened, *own], key=lambda warning: warning.kind.rank)

    def queue_notice(self, notice: Notice) -> bool:
        """Queue a notice unless its key has been used. Return whether it was queued."""
        if notice.key in self.outbox.keys:
            return False
        self.outbox.keys.append(notice.key)
        self.outbox.notices.append(notice)
        return True

    def next_key(self, topic: Topic) -> str:
        return f"{topic}-{self.started_at.timestamp():.0f}-{len(self.outbox.keys)}"

    def stop(self, halt: Halt, is_announced: bool = False) -> None:
        """Halt the loop, and queue a notice if a person is needed and has not been told."""
        self.halt, self.status = halt, halt.reason.status
        if not is_announced and (self.status is Status.NEEDS_HELP or halt.reason in _ANNOUNCED_STOPS):
            self.queue_notice(Notice(key=self.next_key(Topic.HALT), topic=Topic.HALT, halt=halt))

    def lift_halt(self) -> None:
        """Lift the halt. A loop with no ticket joins the queue, which it leaves at once if there is room."""
        # The time spent halted does not count towards the timeout for checks.
        self.halt = self.check_wait = None
        steps = {ticket.step for ticket in self.tickets.values()}
        self.status = Status.PLANNING if Step.PLAN in steps else Status.WORKING if steps else Status.QUEUED
