"""Reads a local plan file, and detects a person's edits to it."""

from dataclasses import dataclass
from pathlib import Path

from ralph_bot.decoding import decode
from ralph_bot.drivers.local.plan_paths import Layout
from ralph_bot.drivers.local.records import Record
from ralph_bot.errors import BadInput
from ralph_bot.loop.model.ticket import IssueText
from ralph_bot.loop.updates import with_edited_file
from ralph_bot.model import digest
from ralph_bot.plan.limits import MAX_BYTES, check_size
from ralph_bot.plan.read import read_plan
from ralph_bot.plan.story import Plan, Story
from ralph_bot.plan.validate import plan_errors
from ralph_bot.reading import read_up_to
from ralph_bot.text.sanitize.escape import one_line


@dataclass(frozen=True)
class PlanFile:
    name: str
    data: bytes
    text: str
    # None: prose, from which the planner makes the stories.
    plan: Plan | None

    @property
    def branch(self) -> str | None:
        return self.plan.branch_name if self.plan else None

    @property
    def titles(self) -> set[str]:
        return {story.title for story in self.plan.user_stories} if self.plan else set()

    @property
    def issue_text(self) -> IssueText:
        title = (self.plan and self.plan.project) or self.name
        return IssueText(title=one_line(title), body=self.text, source=digest(self.text))


def plan_bytes(root: Path, layout: Layout) -> bytes:
    try:
        data = read_up_to(root / layout.plan, MAX_BYTES)
    except OSError as error:
        raise BadInput(f"{layout.plan} cannot be read ({error.strerror}). Check its permissions.") from error
    check_size(len(data), layout.plan)
    return data


def read_plan_file(data: bytes, layout: Layout) -> PlanFile:
    name = layout.plan
    text = decode(data, name)
    if not text.strip():
        raise BadInput(f'{name} is empty. Write what to build in it, or make a plan with `ralph prd "your idea"`.')
    if layout.is_bare_prompt:
        story = Story(id="PROMPT", title=f"Follow {name}", description=text.strip())
        return PlanFile(name, data, text, Plan(user_stories=[story], open_ended=True))
    plan = read_plan(text, name)
    if plan is None and name.lower().endswith((".json", ".yaml", ".yml")):
        raise BadInput(f"{name} has no list of stories. Put them under `userStories`.")
    if plan and (errors := plan_errors(plan)):
        raise BadInput("\n".join(f"{name}: {error}" for error in errors))
    if plan:
        # Ralph writes the file itself, with the commit.
        plan.source_file = None
    return PlanFile(name, data, text, plan)


def apply_plan_edit(record: Record, file: PlanFile, layout: Layout) -> bool:
    """Return whether a person has changed the file. If so, update the record so that the engine reads it again."""
    if file.text.splitlines() == record.plan_text.splitlines():
        return False
    before = read_plan_file(record.plan_text.encode(), layout).plan
    record.state, record.plan_text = with_edited_file(record.state, file.issue_text, before, file.plan), file.text
    return True
