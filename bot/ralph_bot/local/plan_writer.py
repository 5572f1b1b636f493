"""Writes the plan file and the progress file with each commit."""

from ralph_bot.decoding import decode, exact_encoding_of
from ralph_bot.local.plan_file import PlanFile
from ralph_bot.local.plan_paths import Layout
from ralph_bot.loop.model.state import State
from ralph_bot.plan.write_back import write_back
from ralph_bot.publish.local_commit import commit_locally
from ralph_bot.store.local_file import Record
from ralph_bot.workspace.checkout import Checkout

_FILE = "100644"


class PlanWriter:
    """Takes the files' contents from the starting commit, because the agent may have edited them on disk."""

    def __init__(self, checkout: Checkout, layout: Layout, head: str, start: str, ignored: set[str]) -> None:
        self._checkout, self._layout = checkout, layout
        plan, progress = checkout.objects.read(f"{start}:{path}" for path in (layout.plan, layout.progress))
        self.plan, self.progress = plan or b"", progress or b""
        self._modes = checkout.modes(start, layout.bookkeeping)
        self._private = ignored & {layout.plan, layout.progress}
        uncommitted = checkout.objects.changes(head, start) if start != head else []
        # The person's uncommitted files.
        self.uncommitted = [change.path for change in uncommitted]
        self._held_back = [c for c in uncommitted if c.path in ignored or not layout.is_committed_by_ralph(c.path)]
        self._lists_stories = False

    @property
    def plan_is_committed(self) -> bool:
        return self._lists_stories and self._layout.plan not in self._private

    def follow(self, file: PlanFile) -> None:
        self._lists_stories = file.plan is not None and not file.plan.open_ended

    def ticked(self, state: State) -> bytes:
        return write_back(self.plan, self._layout.plan, state.plan) if self._lists_stories and state.plan else self.plan

    def commit(self, record: Record, state: State, tree: str, message: str) -> None:
        """Make the commit, with `state` written into the plan, and enter it in the record. The branch is not moved."""
        layout, plan, progress = self._layout, self.ticked(state), _appended(self.progress, unwritten(record, state))
        contents = {layout.progress: progress} | ({layout.plan: plan} if self._lists_stories else {})
        files = {path: (self._modes.get(path, _FILE), content) for path, content in contents.items()}
        made = commit_locally(self._checkout, record.head, tree, message, files, self._held_back, self._private)
        self.plan, self.progress = plan, progress
        record.head, record.start = made
        record.plan_text, record.unwritten = decode(plan, layout.plan), ""


def unwritten(record: Record, state: State) -> str:
    """Return the progress entries that are not yet in the progress file, up to a state that follows the record's."""
    return record.unwritten + state.progress.removeprefix(record.state.progress)


def _appended(log: bytes, entries: str) -> bytes:
    """Append the entries to the log, in the log's own encoding and line ends."""
    if not entries.strip():
        return log
    encoding = exact_encoding_of(log)
    text = log.decode(encoding, "replace").removeprefix("\ufeff")
    newline = "\r\n" if "\r\n" in text else "\n"
    gap = "" if not text or text.endswith(2 * newline) else newline if text.endswith("\n") else 2 * newline
    return log + (gap + f"{entries.strip()}\n".replace("\n", newline)).encode(encoding, "backslashreplace")
