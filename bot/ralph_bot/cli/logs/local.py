"""Reads the attempts of the loop that ran last in a work tree."""

from io import StringIO
from pathlib import Path
from typing import TextIO

from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.drivers.local.locks import is_running
from ralph_bot.drivers.local.records import Records
from ralph_bot.errors import BadInput


class LocalSource:
    poll_seconds = 0.3

    def __init__(self, folder: Path) -> None:
        self._checkout = Checkout(folder)
        self._records = Records(self._checkout)
        if (record := self._records.running() or next(iter(self._records.newest_first()), None)) is None:
            raise BadInput("No loop has run in this work tree. `ralph run` starts one, and --issue N reads GitHub's.")
        self._record = record
        self.refresh()

    def refresh(self) -> None:
        # A run saves its state before it lets go of the lock.
        is_locked = is_running(self._checkout.folder)
        self.state = (self._records.load(self._record.branch, self._record.plan_file) or self._record).state
        self.running = dict.fromkeys(self.state.tickets if is_locked else (), "in this work tree")

    def transcript(self, ticket: str) -> TextIO | None:
        if (file := self._checkout.transcripts / f"{ticket}.txt").exists():
            return file.open(encoding="utf-8", errors="replace")
        return None if ticket in self.state.tickets else StringIO("It has no transcript. Only the newest are kept.\n")

    def diff(self, commit: str) -> str:
        objects, parent = self._checkout.objects, f"{commit}^"
        own = (change for change in objects.changes(parent, commit) if change.path in self._record.guarded)
        return objects.diff(parent, objects.without(commit, own))
