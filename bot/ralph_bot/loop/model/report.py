"""What an agent says: its report on a change, or its review. Ralph has verified none of it."""

from enum import StrEnum

from pydantic import Field

from ralph_bot.loop.model.fields import Line, Prose
from ralph_bot.loop.model.pull_text import PullAnswer
from ralph_bot.model import FrozenModel
from ralph_bot.plan.goal import Goal
from ralph_bot.plan.story import Plan, ProposedGates, Story

ONLY_STORY = "US-001"


class Outcome(StrEnum):
    DONE = "done"
    MORE = "more"
    FAILED = "failed"
    QUESTION = "question"
    # Nothing needs to change, and the report's `answer` says why.
    ANSWER = "answer"


class CriterionTests(FrozenModel):
    """The tests that the agent names for one acceptance criterion. Criteria are numbered from 1."""

    criterion: int
    tests: list[Line] = Field(default_factory=list)


class NoteReply(FrozenModel):
    id: Line
    addressed: bool = False
    message: Prose


class ProposedLesson(FrozenModel):
    """Points at the words in a note that state a general rule."""

    id: Line
    rule: Line
    paths: list[Line] = Field(default_factory=list)


class Report(FrozenModel):
    """Holds what the agent says that it did. Ralph has not verified it."""

    outcome: Outcome = Outcome.DONE
    summary: Prose = ""
    notes: Prose = ""
    question: Prose = ""
    answer: Prose = ""
    decisions: list[Line] = Field(default_factory=list)
    learnings: list[Line] = Field(default_factory=list)
    assumptions: list[Line] = Field(default_factory=list)
    verify: Prose | None = None
    criteria: list[CriterionTests] = Field(default_factory=list)
    weakening_reason: Line = ""
    # For each file whose conflict has no markers: which version was kept, and why.
    choices: dict[Line, Line] = Field(default_factory=dict)
    replies: list[NoteReply] = Field(default_factory=list)
    lessons: list[ProposedLesson] = Field(default_factory=list)
    pull_request: PullAnswer | None = None
    # More pages for the preview to photograph.
    pages: list[Line] = Field(default_factory=list)
    # The agent ended with no report and no marker, so `outcome` is only the default.
    is_missing: bool = False
    # A first call that does the work itself describes its story, and may propose gates if there are none.
    title: Line = ""
    acceptance_criteria: list[Line] = Field(default_factory=list, max_length=50, validation_alias="acceptanceCriteria")
    proposed: ProposedGates | None = None
    measured_goal: Goal | None = Field(default=None, validation_alias="measuredGoal")

    def as_plan(self, default_title: str) -> Plan:
        """Return the plan whose one story is the reported work. An unfinished report describes only a part of that."""
        story = Story(id=ONLY_STORY, title=default_title, description="Do all that the goal asks for.")
        if self.outcome is Outcome.DONE:
            story.title = " ".join(self.title.split()) or default_title
            story.acceptance_criteria = self.acceptance_criteria
        # Nothing has run the proposed `setup` yet, just as for the story that creates a project.
        first = ONLY_STORY if self.proposed and (self.proposed.from_story or self.proposed.setup) else None
        proposed = self.proposed and self.proposed.model_copy(update={"from_story": first})
        return Plan(user_stories=[story], proposed=proposed, measured_goal=self.measured_goal)


class ReviewFinding(FrozenModel):
    """Something that the reviewing agent wants changed, such as an unmet criterion or a bug."""

    story: Line | None = None
    title: Line
    criteria: list[Line] = Field(default_factory=list)
    detail: Prose = ""
    # A command that fails because of the bug, whether it did fail when Ralph ran it, and its output.
    reproduce: Prose | None = None
    reproduced: bool | None = None
    output: Prose = ""
    # Where it is in the new code, and whether the pull request's diff shows that line.
    path: Line = ""
    line: int | None = None
    is_in_diff: bool = False


class Doubt(FrozenModel):
    """A warning, or a proof that fell short, as the reviewing agent gets it to judge."""

    story: Line | None = None
    text: Line
    detail: Prose = ""
    # Why the agent has dismissed it.
    reason: Line = ""


class ReviewVerdict(FrozenModel):
    summary: Prose = ""
    # Ids of claimed stories that the code really satisfies.
    confirmed: list[Line] = Field(default_factory=list)
    unmet: list[ReviewFinding] = Field(max_length=50)
    # The reason for each doubt that it dismisses, by the doubt's number in the prompt.
    dismissed: dict[int, Line] = Field(default_factory=dict)
    # The code at the end of each part of a large diff that it has read.
    read: list[Line] = Field(default_factory=list)
