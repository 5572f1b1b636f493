"""Finds out whether someone has stopped the loop since its ticket was opened."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ralph_bot.git.command import Remote
from ralph_bot.github.actions import Actions, TicketRun
from ralph_bot.github.run_endings import CANCELLED_EARLIER
from ralph_bot.loop.model.result import Failure, Fault
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.store.git_ref import Stored
from ralph_bot.store.mirror import Mirror
from ralph_bot.store.repo_record import RepoRecord

Latest = tuple[Stored | None, RepoRecord]
_HALTED = Failure(fault=Fault.WITHDRAWN, message="The loop was halted first.")


def read_latest(remote: Remote, issue: int) -> Latest:
    with tempfile.TemporaryDirectory(prefix="ralph-") as scratch:
        return Mirror(Path(scratch), remote).latest(issue)


@dataclass
class StopCheck:
    actions: Actions
    read: Callable[[], Latest]
    ticket: Ticket
    # The workflow's newest runs, as listed when the job began.
    runs: list[TicketRun]

    def before_agent(self) -> Failure | None:
        """Read the state again, because `setup` can take many minutes."""
        stored, record = self.read()
        if stored and not all(run.has_ended for run in self._earlier_runs(stored)):
            self.runs = self.actions.newest_runs(self.ticket)
        return self.reason(stored, record)

    def reason(self, stored: Stored | None, record: RepoRecord) -> Failure | None:
        ticket = stored.state.tickets.get(self.ticket.id) if stored else None
        if not (stored and ticket) or ticket.is_cancelled or stored.state.halt or record.pause.halt:
            return _HALTED
        # A cancel after the `work` job does not reach `steer`, which has `if: always()`. It shows only in the run's
        # conclusion. If a job itself ended as cancelled, Ralph has already told a person from a time-out.
        for run in self._earlier_runs(stored):
            if run.is_cancelled and all(job.conclusion != "cancelled" for job in self.actions.jobs_of(run)):
                return CANCELLED_EARLIER
        return None

    def _earlier_runs(self, stored: Stored) -> list[TicketRun]:
        urls = {iteration.run_url for iteration in stored.state.ledger[stored.state.resumed_after :]}
        return [run for run in self.runs if run.url in urls]
