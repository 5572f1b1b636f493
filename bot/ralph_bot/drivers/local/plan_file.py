"""A local plan file, which a person may edit during a run, and into which Ralph writes the ticks."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.decoding import decode
from ralph_bot.drivers.local.plan_paths import Layout
from ralph_bot.drivers.local.records import Record
from ralph_bot.errors import BadInput
from ralph_bot.file_sync import write_atomically
from ralph_bot.git.lock_files import running_git
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.ticket import IssueText
from ralph_bot.loop.updates import changed_stories, with_edited_file, with_plan
from ralph_bot.model import digest
from ralph_bot.plan.limits import MAX_BYTES, check_size
from ralph_bot.plan.read import read_goal_only, read_plan
from ralph_bot.plan.story import Plan, Story
from ralph_bot.plan.validate import plan_errors
from ralph_bot.plan.write_back import write_back
from ralph_bot.reading import read_input
from ralph_bot.text.sanitize.escape import one_line


@dataclass(frozen=True)
class PlanFile:
    layout: Layout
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
        title = (self.plan and self.plan.project) or self.layout.task.partition("\n")[0] or self.layout.plan
        return IssueText(title=one_line(title), body=self.text, source=digest(self.text))


def plan_bytes(root: Path, layout: Layout) -> bytes:
    return check_size(layout.task.encode() or read_input(root / layout.plan, layout.plan, MAX_BYTES), layout.plan)


def read_plan_file(data: bytes, layout: Layout) -> PlanFile:
    name = layout.plan
    text = decode(data, name)
    if not text.strip():
        raise BadInput(f'{name} is empty. Write what to build in it, or make a plan with `ralph prd "your idea"`.')
    if layout.is_bare_prompt:
        if not ((plan := read_goal_only(text, name)) and plan.names_the_work):
            story = Story(id="PROMPT", title=f"Follow {name}", description=text.strip())
            plan = Plan(user_stories=[story], open_ended=True, measured_goal=plan and plan.measured_goal)
        return PlanFile(layout, data, text, plan)
    plan = read_plan(text, name)
    if plan is None and name.lower().endswith((".json", ".yaml", ".yml")):
        raise BadInput(f"{name} has no list of stories. Put them under `userStories`.")
    if plan:
        if errors := plan_errors(plan):
            raise BadInput("\n".join(f"{name}: {error}" for error in errors))
        # Ralph writes the file itself, with the commit.
        plan.source_file = None
    return PlanFile(layout, data, text, plan)


def apply_plan_edit(record: Record, file: PlanFile) -> bool:
    """Return whether a person has changed the file. If so, update the record so that the engine reads it again."""
    if file.text.splitlines() == record.plan_text.splitlines():
        return False
    before = read_plan_file(record.plan_text.encode(), file.layout).plan
    record.state, record.plan_text = with_edited_file(record.state, file.issue_text, before, file.plan), file.text
    return True


class LivePlan:
    """Follows the file during a run."""

    def __init__(self, checkout: Checkout, record: Record, file: PlanFile, say: Callable[[str], None]) -> None:
        self._checkout, self._layout, self._record, self._say = checkout, file.layout, record, say
        # No commit holds it.
        self.is_ignored = bool(file.layout.task or checkout.git.ignored([file.layout.plan]))
        # The last version that could be read.
        self.file = file
        # Why the version on disk cannot be used, if it cannot.
        self.error = ""
        # The stories that were edited, ticked or removed since the rules last read the plan.
        self.changed: set[str] = set()

    @property
    def data(self) -> bytes:
        return self.file.data

    @property
    def lists_stories(self) -> bool:
        """Return whether there is a file with stories to tick."""
        return bool((plan := self.file.plan) and plan.user_stories and not (plan.open_ended or self._layout.task))

    def follow(self) -> None:
        """Read the file again. On another branch, or in the middle of a git command, it is not this loop's."""
        checkout, data = self._checkout, self.on_disk()
        if data == self.data:
            self.error = ""
        elif data and not (running_git([checkout.root]) or checkout.unfinished_operation()):
            is_the_loops = self.is_ignored or checkout.branch() == self._record.branch
            if is_the_loops and data == self.on_disk():
                self.take(data)

    def on_disk(self) -> bytes | None:
        with suppress(BadInput):
            return plan_bytes(self._checkout.root, self._layout)
        return None

    def take(self, data: bytes) -> None:
        record, before = self._record, self.file
        try:
            self.file, self.error = read_plan_file(data, self._layout), ""
        except BadInput as error:
            if str(error) != self.error:
                self._say(f"{error}\nRalph continues with the last version that it could read.")
            self.error = str(error)
            return
        if apply_plan_edit(record, self.file):
            self.changed |= changed_stories(record.state, before.plan, self.file.plan)
            self._say(f"{self._layout.plan} was edited. Ralph follows it.")

    def wrote(self, data: bytes) -> None:
        """Note a version that Ralph itself has made, so that it is not taken for an edit."""
        with suppress(BadInput):
            self.file = read_plan_file(data, self._layout)
            self._record.plan_text = self.file.text

    def ticked(self, data: bytes, state: State) -> bytes:
        """Return a version of the file with the state's progress in it. One that cannot be read stays as it is."""
        if self.lists_stories and state.plan:
            try:
                return write_back(data, self._layout.plan, state.plan)
            except BadInput as error:
                self._say(str(error))
        return data

    def tick_if_ignored(self) -> None:
        """No commit brings the ticks to a file that git ignores."""
        if self.is_ignored and (ticked := self.current()) != self.data and self.on_disk() == self.data:
            write_atomically(self._checkout.root / self._layout.plan, ticked)
            self.wrote(ticked)

    def current(self) -> bytes:
        """Return the person's version with the progress so far. A tick that the rules have yet to read stays."""
        state, plan = self._record.state, self.file.plan
        return self.ticked(self.data, with_plan(state, plan) if plan and state.planning.read_from is None else state)
