"""Makes a local loop's commits, with the plan and the progress file, and the commits from which its attempts start."""

import os
from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache
from itertools import takewhile

from ralph_bot.attempt.publish.publisher import BRANCH_MOVED
from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.attempt.workspace.fast_forward import Rewrites
from ralph_bot.config import Config
from ralph_bot.decoding import decode_leniently, exact_encoding_of
from ralph_bot.drivers.local.plan_file import LivePlan
from ralph_bot.drivers.local.records import Record
from ralph_bot.file_sync import write_atomically
from ralph_bot.git.objects import ABSENT, Entry
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.steps import MergeStep, ReviewStep, Step, StepName
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.loop.updates import with_bookkeeping_commit
from ralph_bot.text.messages.commits import CommitStyle, uses_conventional_commits

_FILE = "100644"
_START_MESSAGE = "Uncommitted plan and settings\n\nThis commit is Ralph's starting point, and is on no branch.\n"


class Bookkeeping:
    """The Publisher of a local loop."""

    def __init__(
        self, checkout: Checkout, config: Config, record: Record, plan: LivePlan, uncommitted: Collection[str]
    ) -> None:
        """`uncommitted` names the plans and settings that the agent gets as they are on disk now."""
        self._checkout, self._config, self._record, self._plan = checkout, config, record, plan
        self._layout = layout = plan.file.layout
        self._ignored = set(checkout.git.ignored({*layout.files, *uncommitted}))
        self._uncommitted = {path: self._from_disk(path) for path in sorted({*uncommitted, *self._ignored})}
        # Those that join the next commit. While work waits, they have joined an earlier one.
        joining = {path for path in uncommitted if layout.is_committed_by_ralph(path)} - self._ignored
        self._joining = {path: self._uncommitted.pop(path) for path in sorted(joining)}
        self._joining = self._joining if record.head == record.delivered else {}
        self._files_in = lru_cache(maxsize=2)(self._read_files)

    def _read_files(self, commit: str) -> dict[str, bytes | None]:
        """Return the plan and the progress file as they are in the commit."""
        paths = self._layout.plan, self._layout.progress
        return dict(zip(paths, self._checkout.objects.read(f"{commit}:{path}" for path in paths), strict=True))

    def _from_disk(self, path: str) -> Entry:
        if not (file := self._checkout.root / path).is_file():
            return path, ABSENT, ""
        mode = "100755" if os.stat(file).st_mode & 0o100 else _FILE
        return path, mode, self._checkout.git("hash-object", "-w", "--", path)

    @property
    def guarded(self) -> tuple[str, ...]:
        """Return the paths at which the agent's changes are undone. One to the configuration fails the attempt."""
        paths = dict.fromkeys([*self._layout.files, *self._uncommitted, *self._joining])
        return tuple(path for path in paths if path != self._layout.config)

    def not_of_the_change(self, step: Step) -> tuple[str, ...]:
        """A review must not take the person's uncommitted configuration for the agent's work."""
        if isinstance(step, MergeStep):
            return self._layout.plan, self._layout.progress
        return (*self.guarded, *self._uncommitted) if isinstance(step, ReviewStep) else self.guarded

    @property
    def progress(self) -> str:
        log = decode_leniently(self._next_version(self._layout.progress) or b"").strip()
        return (f"{log}\n\n" if log else "") + self._record.unwritten

    def follow_commits(self, old: str, new: str) -> None:
        """What a person commits replaces the version that was uncommitted."""
        if not self._checkout.objects.has(old):
            return
        for path in (change.path for change in self._checkout.objects.changes(old, new)):
            self._uncommitted.pop(path, None)
            self._joining.pop(path, None)
            if path == self._layout.plan and self._checkout.branch() != self._record.branch:
                self._plan.take(self._files_in(new)[path] or self._plan.data)

    def start_commit(self) -> str:
        """Return the head with the uncommitted plan and settings. Without any, that is the head itself."""
        objects, head, layout = self._checkout.objects, self._record.head, self._layout
        uncommitted = (self._uncommitted | self._joining).items()
        entries = {path: entry for path, entry in uncommitted if entry[1] != ABSENT or path not in self._ignored}
        if not layout.task and _unix(plan := self._plan.current()) != _unix(self._files_in(head)[layout.plan] or b""):
            entries[layout.plan] = layout.plan, _FILE, plan
        if not entries:
            return head
        return objects.commit_edits(objects.tree_of(head), entries.values(), [head], _START_MESSAGE, None)

    @cached_property
    def style(self) -> CommitStyle:
        conventional = uses_conventional_commits(self._checkout.objects.subjects(self._record.head))
        return CommitStyle(self._config, conventional, str(self._checkout.identity))

    def reason_not_to_commit(self, state: State, ticket: Ticket) -> str:
        if ticket.story in self._plan.changed:
            return "The story was edited during the attempt."
        return BRANCH_MOVED if state.tickets[ticket.id].start != self._record.head else ""

    def commit_ticks(self) -> bool:
        """Commit the plan file if a review has passed or reopened a story, since a review makes no commit."""
        record, state, plan = self._record, self._record.state, self._plan
        since_last_commit = takewhile(lambda run: not run.commit, reversed(state.ledger))
        if plan.is_ignored or all(run.step is not StepName.REVIEW for run in since_last_commit):
            return False
        if (committed := self._next_version(self._layout.plan)) is None or plan.ticked(committed, state) == committed:
            return False
        tree, message = self._checkout.objects.tree_of(record.head), self.style.for_bookkeeping("update the plan")
        record.state = with_bookkeeping_commit(state, self.commit(state, tree, [record.head], message))
        return True

    def commit(self, state: State, tree: str, parents: Sequence[str], message: str) -> str:
        """Commit a tree that was made from `parents[0]`, with `state` in the plan and the progress. No branch moves."""
        checkout, layout, record = self._checkout, self._layout, self._record
        only_in_start = checkout.objects.changes(record.head, parents[0])
        entries: dict[str, Entry] = {change.path: change.old for change in only_in_start}
        plan, log = self._next_version(layout.plan), self._next_version(layout.progress) or b""
        if parents[1:]:
            old, theirs = self._files_in(record.delivered), self._files_in(parents[1])
            plan = plan if theirs[layout.plan] == old[layout.plan] else theirs[layout.plan]
            log = _continued(theirs[layout.progress] or b"", log, old[layout.progress])
        contents = {
            layout.plan: plan and self._plan.ticked(plan, state),
            layout.progress: _appended(log, record.unwritten_at(state)),
        }
        modes = checkout.modes(record.head, contents)
        entries |= self._joining
        for path, content in contents.items():
            if content and path not in self._ignored and layout.is_committed_by_ralph(path):
                entries[path] = path, modes.get(path, _FILE), content
        all_parents = [record.head, *parents[1:]]
        record.head = checkout.objects.commit_edits(tree, entries.values(), all_parents, message, checkout.identity)
        if layout.progress in self._ignored:
            write_atomically(checkout.root / layout.progress, contents[layout.progress] or b"")
            self._uncommitted[layout.progress] = self._from_disk(layout.progress)
        record.unwritten, self._joining = record.unwritten_at(state) if layout.task else "", {}
        return record.head

    def _next_version(self, path: str) -> bytes | None:
        """Return the file that the next commit builds on. An edit during the run is the person's to commit."""
        if path in self._ignored:
            return self._on_disk(path)
        if path not in self._joining:
            return self._files_in(self._record.head)[path]
        return self._checkout.objects.read([str(blob)])[0] if (blob := self._joining[path][2]) else None

    def _on_disk(self, path: str) -> bytes | None:
        return file.read_bytes() if (file := self._checkout.root / path).is_file() else None

    def rewrites(self) -> Rewrites:
        """Return what a fast-forward writes to Ralph's own files, which the person may have edited."""
        objects, layout, record, plan = self._checkout.objects, self._layout, self._record, self._plan
        plan.follow()
        found = {}
        for change in objects.changes(record.delivered, record.head):
            path, is_new = change.path, change.old_mode == ABSENT
            if not (layout.is_committed_by_ralph(path) and change.new_mode != ABSENT):
                continue
            if (data := plan.on_disk() if path == layout.plan else self._on_disk(path)) is None:
                continue
            if path == layout.progress:
                old, new = (self._files_in(commit)[path] for commit in (record.delivered, record.head))
                found[path] = data, _continued(data, new or b"", old)
            elif is_new or path == layout.plan:
                found[path] = data, data
        if not plan.is_ignored and plan.on_disk() == plan.data:
            found[layout.plan] = plan.data, plan.current()
        return found


def _unix(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")


def _continued(theirs: bytes, ours: bytes, ancestor: bytes | None) -> bytes:
    """Add Ralph's new entries to a person's version of the log. Git may have converted that one's line ends."""
    is_converted = b"\r\n" in theirs and b"\r\n" not in ours
    known = _unix(theirs) if is_converted else theirs
    added = ours.removeprefix(known if ours.startswith(known) else ancestor or b"")
    return theirs + (added.replace(b"\n", b"\r\n") if is_converted else added)


def _appended(log: bytes, entries: str) -> bytes:
    """Append the entries to the log, in the log's own encoding and line ends."""
    if not entries.strip():
        return log
    encoding = exact_encoding_of(log)
    text = log.decode(encoding, "replace").removeprefix("\ufeff")
    newline = "\r\n" if "\r\n" in text else "\n"
    gap = "" if not text or text.endswith(2 * newline) else newline if text.endswith("\n") else 2 * newline
    return log + (gap + f"{entries.strip()}\n".replace("\n", newline)).encode(encoding, "backslashreplace")
