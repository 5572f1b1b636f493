"""What a loop knows about its plan, each story and the review, beyond the plan's own text."""

from typing import Literal

from pydantic import Field

from ralph_bot.loop.model.result import (
    CheckWarning,
    CriterionTests,
    Finding,
    GateResult,
    Proof,
)
from ralph_bot.model import Model


class Planning(Model):
    # A digest of the issue text in which Ralph last looked for stories.
    read_from: str | None = None
    # Whether the author wrote the plan, so that the text adds nothing to it.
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


class Question(Model):
    text: str
    # The `fingerprint` of each note that the agent had or that answered another question. Any other may be the reply.
    seen_notes: list[str] = Field(default_factory=list)
    # Whether it has a comment of its own, because the loop carried on.
    is_posted: bool = False


class StoryRecord(Model):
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


class Review(Model):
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
