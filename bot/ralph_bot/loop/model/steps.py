"""The kinds of step. Each is a type, whose fields are its payload and whose class variables say how it is treated."""

from enum import StrEnum
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ralph_bot.loop.model.result import CheckWarning, ReviewFinding
from ralph_bot.model import FrozenModel


class StepName(StrEnum):
    """What people call a step. It chooses the prompt and the model, and is shown in the ledger."""

    PLAN = "plan"
    STORY = "story"
    SPLIT = "split"
    REPAIR = "repair"
    FEEDBACK = "feedback"
    MERGE = "merge"
    REVIEW = "review"

    @property
    def is_read_only(self) -> bool:
        return self in (StepName.PLAN, StepName.SPLIT, StepName.REVIEW)


class FailedCheck(FrozenModel):
    name: str
    url: str = ""
    excerpt: str = ""


class Step(FrozenModel):
    name: ClassVar[StepName]
    # What Ralph is doing, as a heading. A story's id and title follow it.
    title: ClassVar[str]
    # Whether its agent is to act on new notes. Otherwise they stay unread.
    acts_on_notes: ClassVar[bool] = True
    # Whether it can succeed with no change to the files.
    may_change_nothing: ClassVar[bool] = False
    # Whether it can unblock a stuck loop, so that the circuit breaker does not apply to it.
    can_unblock: ClassVar[bool] = False
    # The Conventional Commits type of its commit, if the title does not decide that.
    commit_type: ClassVar[str | None] = None

    story: str | None = None

    @property
    def is_read_only(self) -> bool:
        return self.name.is_read_only


class PlanStep(Step):
    name, title = StepName.PLAN, "Planning"
    kind: Literal["plan"] = "plan"


class SplitStep(Step):
    name, title, acts_on_notes, can_unblock = StepName.SPLIT, "Splitting", False, True
    kind: Literal["split"] = "split"
    story: str


class StoryStep(Step):
    """The base of the steps that change the code for a story."""

    name, title, may_change_nothing = StepName.STORY, "", True
    story: str


class BuildStep(StoryStep):
    kind: Literal["build"] = "build"


class GoalStep(StoryStep):
    """One iteration of an open-ended loop, whose only story is its goal."""

    kind: Literal["goal"] = "goal"


class WarningsStep(StoryStep):
    """The agent's one chance to fix the warnings about a story that has passed."""

    title, acts_on_notes, commit_type = "Fixing warnings about", False, "chore"
    kind: Literal["warnings"] = "warnings"
    warnings: list[CheckWarning]


class RepairStep(Step):
    name, title = StepName.REPAIR, "Repairing"
    kind: Literal["repair"] = "repair"
    failed_checks: list[FailedCheck] = Field(default_factory=list)


class FeedbackStep(Step):
    name, title, may_change_nothing, commit_type = StepName.FEEDBACK, "Acting on your note", True, "fix"
    kind: Literal["feedback"] = "feedback"


class MergeStep(Step):
    name, title = StepName.MERGE, "Merging your commits with the work that waits"
    acts_on_notes, commit_type = False, "chore"
    kind: Literal["merge"] = "merge"


class ReviewStep(Step):
    name, title, acts_on_notes, can_unblock = StepName.REVIEW, "Reviewing", False, True
    kind: Literal["review"] = "review"
    # What is run on the head before the agent: every gate, `verify` commands by story, and these findings' commands.
    runs_gates: bool = False
    recheck: dict[str, str] = Field(default_factory=dict)
    bugs: list[ReviewFinding] = Field(default_factory=list)

    @property
    def tests_the_head(self) -> bool:
        return bool(self.recheck or self.runs_gates or self.bugs)


AnyStep = Annotated[
    PlanStep | SplitStep | BuildStep | GoalStep | WarningsStep | RepairStep | FeedbackStep | MergeStep | ReviewStep,
    Field(discriminator="kind"),
]
