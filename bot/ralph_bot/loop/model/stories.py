"""What a loop knows about its plan, each story, the review and the tests of its head."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from ralph_bot.loop.model.report import CriterionTests, Doubt, ReviewFinding
from ralph_bot.loop.model.result import Evidence, Failure, Pictures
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


class StoryRecord(Evidence):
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
    earlier_commits: list[str] = Field(default_factory=list)
    # A person has pushed a change to its files since its `verify` command last passed.
    was_edited: bool = False
    # The head at which a person had reverted it. It then counts as skipped.
    removed_in: str | None = None
    # A person has asked for it again, so it may bring back files that people have deleted.
    may_restore: bool = False
    summary: str = ""
    run_url: str = ""
    # What the agent said about the story, which Ralph has not verified.
    criteria: list[CriterionTests] = Field(default_factory=list)
    decisions: list[str] = Field(default_factory=list)
    confirmed_by_review: bool = False
    # Whether a part of the story was offered as a diff, because it changes protected files.
    has_offer: bool = False

    @property
    def commits(self) -> list[str]:
        return [*self.earlier_commits, self.commit] if self.commit else []


class HeadTests(Model):
    """What Ralph has seen pass or fail on one commit."""

    commit: str
    # The head for which this holds: that commit, or a later one in which Ralph changed only its own records.
    head: str
    passed: list[Literal["gates", "verify", "ci"]] = Field(default_factory=list)
    failure: Failure | None = None
    ran_every_gate: bool = False
    is_documentation: bool = False


class Review(Model):
    # Only a verdict clears this.
    due: bool = True
    is_skipped: bool = False
    # Whether the findings about this plan have had their one fix.
    was_fixed: bool = False
    # The last verdict's summary, its commit, and the files that the agent did not get in full.
    summary: str | None = None
    commit: str | None = None
    not_shown: list[str] = Field(default_factory=list)
    remaining: list[ReviewFinding] = Field(default_factory=list)
    dismissed: list[Doubt] = Field(default_factory=list)
    # The findings that each fix is for, by its story's id, and those whose command showed no bug.
    built: dict[str, list[ReviewFinding]] = Field(default_factory=dict)
    not_reproduced: list[ReviewFinding] = Field(default_factory=list)
    # Every finding whose command did not pass at first, and the commands that passed on `rechecked`.
    bugs: list[ReviewFinding] = Field(default_factory=list)
    fixed: list[str] = Field(default_factory=list)
    # A person has asked for another try at the bugs that stand.
    wants_fixes: bool = False
    # The head on which every `verify` command last passed, and the findings' commands last ran.
    rechecked: str | None = None

    @property
    def bug_fixes(self) -> set[str]:
        """Return the stories that are only for reproduced bugs."""
        return {name for name, findings in self.built.items() if findings and all(each.reproduced for each in findings)}

    def has_dismissed(self, story: str | None, text: str) -> bool:
        return any((doubt.story, doubt.text) == (story, text) for doubt in self.dismissed)

    @property
    def cut_files(self) -> list[str]:
        return [name.rpartition(" (")[0] for name in self.not_shown if name.endswith((" (cut)", " (not read)"))]


class PreviewRecord(Model):
    # Whether the branch is known to touch the preview's `paths`, so that each new head needs pictures.
    is_wanted: bool = False
    # The pages that agents' reports have named.
    pages: list[str] = Field(default_factory=list)
    # The last pictures, and the head that they show.
    pictures: Pictures = Field(default_factory=Pictures)
    head: str | None = None


class CheckWait(Model):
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
