"""Everything that a loop remembers between runs."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import Field

from ralph_bot.loop.model.base_update import BaseUpdate
from ralph_bot.loop.model.epic import ChildOf, Epic
from ralph_bot.loop.model.goal import GoalProgress
from ralph_bot.loop.model.ledger import Grants, Iteration, Streaks
from ralph_bot.loop.model.lesson import Lesson
from ralph_bot.loop.model.links import LinkedMaterial
from ralph_bot.loop.model.notices import Notice, Outbox, Topic
from ralph_bot.loop.model.pull_text import PullSize, PullText
from ralph_bot.loop.model.report import ReviewFinding
from ralph_bot.loop.model.result import CheckWarning, Pictures, WarningKind, Weakening
from ralph_bot.loop.model.status import ATTEMPT_HALTS, GOAL_HALTS, Halt, Reason, Status
from ralph_bot.loop.model.steps import ReviewRequest, StepName
from ralph_bot.loop.model.stories import CheckWait, HeadTests, Planning, PreviewRecord, Question, Review, StoryRecord
from ralph_bot.loop.model.target import MergedPull, Target
from ralph_bot.loop.model.ticket import IssueText, Note, SavedWork, Ticket, is_commit
from ralph_bot.model import Model
from ralph_bot.plan.story import Plan, Story

FORMAT = 3
LABEL = "ralph"
PLAN_FIRST_LABEL = "ralph:plan-first"
CHOICE_LABELS = ("ralph:agent:", "ralph:model:")
_ANNOUNCED_STOPS = (
    *(Reason.NOTHING_TO_DO, Reason.ANSWERED, Reason.NO_OPEN_CHILD),
    *(Reason.BRANCH_DELETED, Reason.BRANCH_PROTECTED),
)


class Inbox(Model):
    notes: list[Note] = Field(default_factory=list)
    # For each comment that has been processed, the digests of its text and of its commands.
    seen: dict[str, tuple[str, str]] = Field(default_factory=dict)
    # The comments whose commands were carried out.
    applied: list[str] = Field(default_factory=list)
    # The comments from before the first step for which the token budget had no room.
    left_out: list[str] = Field(default_factory=list)

    @property
    def has_unread(self) -> bool:
        return any(note.is_unread for note in self.notes)

    @property
    def asks_for_work(self) -> bool:
        return any(note.needs_answer or note.is_unread for note in self.notes)


class Origin(StrEnum):
    """What a loop began with. For the kinds of pull request, the loop's `issue` is that pull request's number."""

    ISSUE = "issue"
    # Someone else's pull request, to whose branch Ralph pushes.
    ADOPTED = "adopted"
    # A pull request from a fork, which Ralph continues on a branch of its own.
    FORK = "fork"
    # Someone else's pull request, which Ralph only reviews.
    REVIEWED = "reviewed"
    LOCAL = "local"


class PullWork(Model):
    """All that belongs to the pull request under way. A follow-up replaces it whole."""

    target: Target
    # What a writer asked for after the last merge.
    follow_up: str = ""
    # Stored beside state.json, as prd.json.
    plan: Plan | None = None
    planning: Planning = Field(default_factory=Planning)
    goal: GoalProgress | None = None
    stories: dict[str, StoryRecord] = Field(default_factory=dict)
    # The issue that a story was made from, such as "#12", by the story's id.
    child_issues: dict[str, str] = Field(default_factory=dict)
    # The saved work of each story and step, by `work_key`.
    work: dict[str, SavedWork] = Field(default_factory=dict)
    streaks: Streaks = Field(default_factory=Streaks)
    assumptions: list[str] = Field(default_factory=list)
    weakenings: list[Weakening] = Field(default_factory=list)
    review: Review = Field(default_factory=Review)
    pull_text: PullText = Field(default_factory=PullText)
    # As it was when the loop last waited for checks or for a person.
    size: PullSize | None = None
    tests: HeadTests | None = None
    preview: PreviewRecord = Field(default_factory=PreviewRecord)
    check_wait: CheckWait | None = None
    # The length of the ledger when it was last announced as ready.
    ready_after: int | None = None
    base_update: BaseUpdate | None = None
    # Where someone wrote `/ralph update`, until the update begins.
    update_requested_on: Literal["issue", "pull"] | None = None
    # The `/ralph review` that has no answer yet, and the findings of the last one.
    review_request: ReviewRequest | None = None
    posted_findings: list[ReviewFinding] = Field(default_factory=list)


class State(PullWork):
    format: int = FORMAT
    issue: int
    origin: Origin = Origin.ISSUE
    status: Status = Status.QUEUED
    halt: Halt | None = None
    # The length of the ledger when a halt was last lifted. A cancel of one of those runs no longer counts.
    resumed_after: int = 0
    # The length of the ledger when the last halt that listed its attempts was lifted.
    attempts_listed: int = 0
    # Why a `queued` loop waits: for open issues that block it, for money that other calls have reserved, or for a slot.
    blocked_by: list[str] = Field(default_factory=list)
    waits_for_budget: bool = False
    # The blockers that a text names, and whether each is open. One that has closed is not looked up again.
    named_blockers: dict[str, bool] = Field(default_factory=dict)
    epic: Epic | None = None
    child_of: ChildOf | None = None

    labeller: str = ""
    label_event: str = ""
    started_at: datetime
    # Logins under which Ralph has written here.
    identities: list[str] = Field(default_factory=list)
    issue_text: IssueText
    linked: LinkedMaterial = Field(default_factory=LinkedMaterial)
    # The Conventional Commits type that the issue's labels ask for.
    change_type: str | None = None
    merged_pulls: list[MergedPull] = Field(default_factory=list)

    # The open tickets by id, oldest first.
    tickets: dict[str, Ticket] = Field(default_factory=dict)
    tickets_issued: int = 0
    # The protected paths in each diff that was offered to a person, by the name of its patch.
    offers: dict[str, list[str]] = Field(default_factory=dict)
    ledger: list[Iteration] = Field(default_factory=list)
    grants: Grants = Field(default_factory=Grants)

    inbox: Inbox = Field(default_factory=Inbox)
    outbox: Outbox = Field(default_factory=Outbox)

    # Stored beside state.json, as progress.txt.
    progress: str = ""
    learnings: list[str] = Field(default_factory=list)
    changes_since_agents_md: int = 0
    has_agents_md: bool = False
    # Lessons that wait for the merge.
    proposed_lessons: list[Lesson] = Field(default_factory=list)

    @property
    def is_pull(self) -> bool:
        return self.origin in (Origin.ADOPTED, Origin.FORK, Origin.REVIEWED)

    @property
    def is_review_only(self) -> bool:
        return self.origin is Origin.REVIEWED

    @property
    def is_adopted(self) -> bool:
        """Return whether the branch is someone else's. That of a follow-up never is."""
        return self.origin in (Origin.ADOPTED, Origin.REVIEWED) and not self.merged_pulls

    @property
    def active_child_of(self) -> ChildOf | None:
        """An epic has no say after the merge."""
        return None if self.merged_pulls or self.status is Status.MERGED else self.child_of

    @property
    def head(self) -> str | None:
        return self.target.head

    @property
    def head_tests(self) -> HeadTests | None:
        return self.tests if self.tests and self.tests.head == self.head else None

    @property
    def pictures(self) -> Pictures:
        """Return those of the head. An earlier commit's are never shown."""
        return self.preview.pictures if self.preview.head == self.head else Pictures()

    @property
    def ticket(self) -> Ticket | None:
        """Return the oldest open ticket."""
        return next(iter(self.tickets.values()), None)

    @property
    def _saved_changes(self) -> set[str]:
        works = (*self.work.values(), *(ticket.saved_work for ticket in self.tickets.values()))
        return {change for saved in works if saved for change in saved.changes}

    @property
    def saved_commits(self) -> set[str]:
        return set(filter(is_commit, self._saved_changes))

    @property
    def patches(self) -> set[str]:
        """Return the names of the patch files that the store must keep."""
        return (self._saved_changes - self.saved_commits) | self.offers.keys()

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

    def replace_pull(self, new: PullWork) -> None:
        """Turn to another pull request, with a new allowance. The ledger and the learnings stay."""
        for name, value in new:
            setattr(self, name, value)
        # The patches stay, because the commands that were posted with them must keep working.
        self.offers = {patch: [] for patch in self.offers}
        self.grants = Grants(iterations=self.iterations, cost_usd=self.cost_usd, tokens=self.tokens)

    def story(self, story_id: str | None) -> Story | None:
        return self.plan.story(story_id) if self.plan else None

    def is_batch(self, story_id: str | None) -> bool:
        """Return whether the story is a piece of work on the goal, and so no part of what a person has planned."""
        return self.goal is not None and story_id in self.goal.batches

    def record(self, story_id: str) -> StoryRecord:
        """Return the story's record, and create it if there is none."""
        return self.stories.setdefault(story_id, StoryRecord())

    def record_tests(self, commit: str) -> HeadTests:
        """Return the record of the commit's tests, which replaces that of any other commit."""
        if self.tests is None or self.tests.head != commit:
            self.tests = HeadTests(commit=commit, head=commit)
        return self.tests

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
        """Return the story's warnings that stand, the most important first. None means the commits of no story."""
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
        standing = (each for each in (*weakened, *own) if not self.review.has_dismissed(story_id, each.message))
        return sorted(standing, key=lambda warning: warning.kind.rank)

    @property
    def doubted_proofs(self) -> dict[str, str]:
        """Return how the proof of each passed story falls short, unless the review has dismissed that."""
        records = {story.id: self.stories.get(story.id) for story in self.stories_that_are("passed")}
        doubts = {name: each.proof.doubt for name, each in records.items() if each and each.proof}
        return {name: doubt for name, doubt in doubts.items() if doubt and not self.review.has_dismissed(name, doubt)}

    def queue_notice(self, notice: Notice) -> bool:
        """Queue a notice unless its key has been used. Return whether it was queued."""
        if notice.key in self.outbox.keys:
            return False
        self.outbox.keys.append(notice.key)
        self.outbox.notices.append(notice)
        return True

    def next_key(self, topic: Topic) -> str:
        return f"{topic}-{self.started_at.timestamp():.0f}-{len(self.outbox.keys)}"

    def notify(self, topic: Topic, key: str = "", /, on_pull: bool = False, **values: str) -> bool:
        """Queue a notice with these values for its template. With no key, it is always a new one."""
        return self.queue_notice(Notice(key=key or self.next_key(topic), topic=topic, values=values, on_pull=on_pull))

    def stop(self, halt: Halt, is_announced: bool = False) -> None:
        """Halt the loop, and queue a notice if a person is needed and has not been told."""
        self.halt, self.status = halt, halt.reason.status
        if not is_announced and (self.status is Status.NEEDS_HELP or halt.reason in _ANNOUNCED_STOPS):
            on_pull = halt.reason is Reason.MERGE_QUEUE
            self.queue_notice(Notice(key=self.next_key(Topic.HALT), topic=Topic.HALT, halt=halt, on_pull=on_pull))

    def run_of(self, ticket: str) -> Iteration | None:
        return next((run for run in self.ledger if run.ticket == ticket), None)

    def lift_halt(self) -> None:
        """Lift the halt. A loop with no ticket joins the queue, which it leaves at once if there is room."""
        if self.halt and self.halt.reason in ATTEMPT_HALTS:
            self.attempts_listed = len(self.ledger)
        if self.goal and self.halt and self.halt.reason in GOAL_HALTS:
            self.goal.resume()
        # The time spent halted does not count towards the timeout for checks.
        self.halt = self.check_wait = None
        self.resumed_after = len(self.ledger)
        steps = {ticket.step.name for ticket in self.tickets.values()}
        self.status = Status.PLANNING if StepName.PLAN in steps else Status.WORKING if steps else Status.QUEUED
