"""A ticket: one step, and everything from outside the repository that it needs."""

from datetime import datetime

from pydantic import Field

from ralph_bot.loop.model.pull_text import PullForm
from ralph_bot.loop.model.report import ONLY_STORY, Report
from ralph_bot.loop.model.result import Conflict, Failure, Result
from ralph_bot.loop.model.steps import AnyStep, BuildStep, FirstStep, StepName
from ralph_bot.model import Model, digest


class IssueText(Model):
    """Holds the issue's text as a writer wrote or accepted it, without hidden text."""

    title: str
    body: str
    by_writer: bool = True
    # A digest of the text on GitHub when it was accepted, so that an unchanged issue needs no permission checks.
    source: str = ""


class DiffPosition(Model):
    """Identifies the place in the diff that a review thread is attached to."""

    thread: str
    path: str
    line: int | None = None
    hunk: str = ""


class Note(Model):
    key: str
    author: str
    text: str
    url: str = ""
    on_pull: bool = False
    position: DiffPosition | None = None
    # The note is an outsider's comment that a writer included. It is information, and never an instruction.
    quoted: bool = False
    read: bool = False
    # The note was written on a finished pull request. Later prompts include it, but it starts no agent.
    passive: bool = False
    # It is meant for another person, and so is a reply to it.
    is_talk: bool = False
    # Waits for a `feedback` step that succeeds.
    needs_answer: bool = False
    # The stories that were under way when it was written, until an agent has replied or has built each with it.
    missed_stories: list[str] = Field(default_factory=list)
    # Written while a question was open.
    is_reply: bool = False
    # Written about a plan that awaits approval.
    revises_plan: bool = False

    @property
    def thread(self) -> str | None:
        return self.position.thread if self.position else None

    @property
    def fingerprint(self) -> str:
        return digest(self.key, self.text)

    @property
    def is_unread(self) -> bool:
        return not self.read and not self.passive


def work_key(step: StepName, story: str | None) -> str:
    """Return the name of a piece of work, such as "story US-001" or "repair"."""
    return f"{step} {story or ''}".strip()


def work_name(step: StepName, story: str | None) -> str:
    """Return its name for people. A first call that builds its story is an attempt at it like any other."""
    return story if story and step is not StepName.SPLIT else work_key(step, story)


class SavedWork(Model):
    """What the last attempt at a story or a step leaves for the next one, if it committed nothing."""

    step: StepName
    story: str | None = None
    failure: Failure | None = None
    notes: str = ""
    # The commit that holds the files. Work that format 1 or 2 saved has the name of its patch instead.
    change: str | None = None
    # Earlier changes that conflicted with the branch. They are kept until this work is committed.
    earlier: list[str] = Field(default_factory=list)
    conflicts: list[Conflict] = Field(default_factory=list)
    # Set if the work was complete and could not be published. It then needs the checks again, but no agent.
    finished: Report | None = None
    # The ticket's `start` and `base` when the change was made.
    start: str | None = None
    base: str | None = None
    # The last attempt's change could not be saved, because GitHub refused it.
    is_dropped: bool = False
    # The attempt failed in the same way as the one before, so the next one starts without the change.
    starts_clean: bool = False
    # The work passed the checks, and then conflicted or failed on a newer head.
    has_clashed: bool = False
    # What its agent was given: the `fingerprint` of each note, and the request to update AGENTS.md.
    seen_notes: list[str] = Field(default_factory=list)
    was_asked_for_learnings: bool = False

    @property
    def changes(self) -> list[str]:
        return [*self.earlier, *filter(None, [self.change])]


def is_commit(change: str) -> bool:
    return len(change) >= 40


class Ticket(Model):
    id: str
    step: AnyStep
    start: str
    # Where the configuration and the workflow come from.
    default_branch: str = ""
    config_commit: str
    base_branch: str = ""
    # The base branch's head, and where the work branch left it: for `merge` and `review`.
    base: str | None = None
    merge_base: str | None = None
    notes: list[Note] = Field(default_factory=list)
    saved_work: SavedWork | None = None
    # False when the limits allow no agent, or the step needs none.
    may_use_agent: bool = True
    # It verifies a story's finished work on the current head. No other story is committed until it has ended.
    is_integration: bool = False
    # The length of the ledger when it was opened. Later entries are of runs that overlapped with it.
    ledger_length: int | None = None
    agent: str | None = None
    model: str | None = None
    # The most that the agent may spend, and how much of the limits is set aside for it until its result arrives.
    budget_usd: float | None = None
    reserved_usd: float = 0
    # Its share of `max_tokens`, which only the gateway of a confined agent can enforce.
    budget_tokens: int | None = None
    # The loop was stopped, so Ralph cancels this ticket's runs.
    is_cancelled: bool = False
    ask_for_learnings: bool = False
    # Set if its agent may describe the pull request.
    pull_form: PullForm | None = None
    issued_at: datetime
    dispatched_at: datetime
    dispatches: int = 1

    @property
    def story(self) -> str | None:
        return self.step.story

    @property
    def key(self) -> str:
        return work_key(self.step.name, self.story)

    def was_built(self, result: Result) -> bool:
        """Return whether this is a first call that has changed files, and has not returned stories."""
        return isinstance(self.step, FirstStep) and result.plan is None and bool(result.tree or result.offered)

    def as_built(self) -> "Ticket":
        return self.model_copy(update={"step": BuildStep(story=ONLY_STORY)})

    @property
    def change(self) -> str | None:
        return self.saved_work.change if self.saved_work else None
