"""Follows a person's edits to the plan file during a run, and writes the ticks into their version of it."""

from collections.abc import Callable
from contextlib import suppress

from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.drivers.local.plan_file import PlanFile, apply_plan_edit, plan_bytes, read_plan_file
from ralph_bot.drivers.local.plan_paths import Layout
from ralph_bot.drivers.local.records import Record
from ralph_bot.errors import BadInput
from ralph_bot.git.lock_files import running_git
from ralph_bot.loop.model.state import State
from ralph_bot.loop.updates import changed_stories, with_plan
from ralph_bot.plan.write_back import write_back


class LivePlan:
    def __init__(
        self, checkout: Checkout, layout: Layout, record: Record, file: PlanFile, say: Callable[[str], None]
    ) -> None:
        self._checkout, self._layout, self._record, self._say = checkout, layout, record, say
        self.is_ignored = bool(checkout.git.ignored([layout.plan]))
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
        return self.file.plan is not None and not self.file.plan.open_ended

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
        if apply_plan_edit(record, self.file, self._layout):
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

    def current(self) -> bytes:
        """Return the person's version with the progress so far. A tick that the rules have yet to read stays."""
        state, plan = self._record.state, self.file.plan
        is_unread = plan is not None and state.planning.read_from is None
        return self.ticked(self.data, with_plan(state, plan) if plan and is_unread else state)
