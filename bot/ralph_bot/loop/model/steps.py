"""The kinds of step. Each is a type, whose fields are its payload and whose class variables say how it is treated."""

from enum import StrEnum
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ralph_bot.loop.model.report import Doubt, ReviewFinding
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
    MEASURE = "measure"


class FailedCheck(FrozenModel):
    name: str
    url: str = ""
    excerpt: str = ""


class ReviewRequest(FrozenModel):
    """A writer's `/ralph review`: the key of the comment, and its other words."""

    key: str
    words: str = ""


class Step(FrozenModel):
    name: ClassVar[StepName]
    # What Ralph is doing, as a heading. A story's id and title follow it.
    title: ClassVar[str]
    # Whether its agent's edits are discarded, and whether that agent may run commands all the same.
    is_read_only: ClassVar[bool] = False
    may_run_code: ClassVar[bool] = True
    # Whether its agent is to act on new notes. Otherwise they stay unread.
    acts_on_notes: ClassVar[bool] = True
    # Whether it can succeed with no change to the files.
    may_change_nothing: ClassVar[bool] = False
    # Whether it can unblock a stuck loop, so that the circuit breaker does not apply to it.
    can_unblock: ClassVar[bool] = False
    # The Conventional Commits type of its commit, if the title does not decide that.
    commit_type: ClassVar[str | None] = None

    story: str | None = None


class PlanStep(Step):
    name, title, is_read_only, may_run_code = StepName.PLAN, "Planning", True, False
    kind: Literal["plan"] = "plan"


class FirstStep(Step):
    """The first call on prose. It returns stories as a planner does, or does the work, which becomes the one story."""

    name, title = StepName.PLAN, "Building, or planning if it is too large"
    kind: Literal["first"] = "first"


class SplitStep(Step):
    name, title, acts_on_notes, can_unblock = StepName.SPLIT, "Splitting", False, True
    is_read_only, may_run_code = True, False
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


class GainStep(StoryStep):
    """One piece of work towards a measured goal. It is committed only if Ralph measures a gain."""

    title, may_change_nothing, can_unblock = "Working on", False, True
    kind: Literal["gain"] = "gain"


class MeasureStep(Step):
    """Runs the goal's commands on the head. It has no agent."""

    name, title, is_read_only, acts_on_notes = StepName.MEASURE, "Measuring", True, False
    kind: Literal["measure"] = "measure"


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
    is_read_only = True
    kind: Literal["review"] = "review"
    # What is run on the head before the agent: every gate, `verify` commands by story, and these findings' commands.
    runs_gates: bool = False
    recheck: dict[str, str] = Field(default_factory=dict)
    bugs: list[ReviewFinding] = Field(default_factory=list)
    doubts: list[Doubt] = Field(default_factory=list)
    # The commit that the last review saw, if only the fix of its findings is to be reviewed.
    since: str | None = None
    # Set if a person has asked for it. Its findings are then posted, and not fixed.
    request: ReviewRequest | None = None
    # The app's pages to photograph before the agent, if the branch touches the preview's `paths`.
    pages: list[str] = Field(default_factory=list)


AnyStep = Annotated[
    PlanStep
    | FirstStep
    | SplitStep
    | BuildStep
    | GoalStep
    | GainStep
    | MeasureStep
    | RepairStep
    | FeedbackStep
    | MergeStep
    | ReviewStep,
    Field(discriminator="kind"),
]
