"""Opens an issue for each chore that is due, unless its last one is open or its goal is met.

A loop under a number that names no issue measures the goal, and ends before any agent runs. The chore stays due until
one push deletes that loop and records the outcome. Only the process whose push claims the issue opens it. Any other
looks for its marker, and takes the claim over once that is overdue.
"""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from ralph_bot.config.chores import Chore
from ralph_bot.drivers.steer.batch import Batch
from ralph_bot.drivers.steer.snapshot import configuration, measured_chore
from ralph_bot.errors import BadInput, RalphError
from ralph_bot.github.client import RateLimited, Uncertain
from ralph_bot.github.issue_reader import read_defaults
from ralph_bot.store.chores import MEASUREMENTS, ChoreRecord, measurement_number
from ralph_bot.store.git_ref import state_ref
from ralph_bot.store.mirror import Moves, PushUncertain
from ralph_bot.text.messages.markers import key_of, marked

# Longer than a request can take, with its waits for a rate limit.
OPENING_GRACE = timedelta(minutes=5)
MAX_TRIES = 4


def steer_chores(batch: Batch) -> None:
    """Take each chore as far as it can go now."""
    session = batch.session
    defaults = read_defaults(session.client)
    config, error = configuration(session, defaults)
    if error:
        session.log(f"The configuration is not valid. {error}")
        # No loop may exist to report this.
        if session.refs.record.chores:
            batch.fail("No chore can start", BadInput(error), is_lasting=True)
        return
    times = []
    for name, chore in config.chores.items():
        try:
            times.append(_ChoreRun(batch, name, chore, defaults.viewer).run())
        except RateLimited:
            raise
        except RalphError as failure:
            batch.fail(f"The chore {name}", failure)
    # A measurement is left behind if its chore is removed or rescheduled meanwhile.
    ended = [number for number, loop in session.refs.loops.items() if number in MEASUREMENTS and not loop.live]
    if unwanted := [number for number in ended if not measured_chore(session, config, number)]:
        with suppress(PushUncertain):
            session.mirror.swap({state_ref(number): (session.refs.state_commit(number), None) for number in unwanted})
        session.known_refs = None
    session.next_chore_at = min(times, default=None)


@dataclass
class _ChoreRun:
    batch: Batch
    name: str
    chore: Chore
    login: str
    # The chore's entry as it was when the next move was chosen.
    _read: ChoreRecord | None = None

    def __post_init__(self) -> None:
        self._session, self._number = self.batch.session, measurement_number(self.name)

    def run(self) -> datetime:
        """Return when to look at the chore again."""
        for _ in range(MAX_TRIES - 1):
            try:
                return self._advance()
            except (PushUncertain, Uncertain) as error:
                self._session.log(f"The chore {self.name}: reading it again after: {error}")
                self._session.known_refs = None
        return self._advance()

    def _advance(self) -> datetime:
        session, now = self._session, self._session.client.now
        self._read = entry = session.refs.record.chores.get(self.name)
        if entry is None:
            self._record(entry := ChoreRecord(handled_at=self.chore.counts_from(now)), "is new")
        if entry.opening:
            # Issues are numbered in order, but GitHub's servers do not share one clock.
            recent = session.repository.issues_since(entry.handled_at - timedelta(minutes=1))
            if found := [number for number, author, body in recent if entry.is_issue(number, author, key_of(body))]:
                self._start(entry, min(found))
            elif now < entry.handled_at + OPENING_GRACE:
                self.batch.try_again()
                return entry.handled_at + OPENING_GRACE
            else:
                self._open()
        elif entry.is_due(self.chore, now) and not session.refs.record.pause.halt:
            if entry.issue and session.repository.is_open(entry.issue):
                self._record(entry.model_copy(update={"handled_at": now}), f"is skipped: #{entry.issue} is still open")
            else:
                self._measure(entry)
        return self.chore.next_after(now)

    def _measure(self, entry: ChoreRecord) -> None:
        """A measurement that fails opens the issue too, where the loop can tell people what is wrong."""
        session = self._session
        self.batch.steer(self._number)
        stored = session.mirror.stored(session.refs, self._number)
        if not (stored and (halt := stored.state.halt)) or stored.state.is_live or halt.pause_version:
            return
        if stored.state.goal and stored.state.goal.is_met:
            self._record(entry.model_copy(update={"handled_at": session.client.now}), "is skipped: its goal is met")
        else:
            self._open()

    def _open(self) -> None:
        session, key = self._session, f"chore-{secrets.token_hex(8)}"
        self._record(entry := ChoreRecord(handled_at=session.client.now, author=self.login, opening=key), "is due")
        title = self.chore.title or f"Chore: {self.name}"
        self._start(entry, session.repository.open_issue(title, marked(key, self.chore.body)))

    def _start(self, entry: ChoreRecord, issue: int) -> None:
        """Steer the issue from here, because one that GITHUB_TOKEN has opened starts no workflow."""
        self._record(entry.model_copy(update={"issue": issue, "opening": ""}), f"is #{issue}")
        self.batch.steer(issue)
        # GitHub may not show its label yet.
        if self._session.refs.state_commit(issue) is None:
            self.batch.try_again()

    def _record(self, entry: ChoreRecord, news: str) -> None:
        """Store the entry and delete the measurement, provided that nobody has moved either since they were read."""
        session, index = self._session, self._session.refs
        if index.record.chores.get(self.name) != self._read:
            raise PushUncertain("Another process has dealt with it.")
        record = index.record.model_copy(update={"chores": index.record.chores | {self.name: entry}})
        moves: Moves = {}
        if commit := index.state_commit(self._number):
            moves[state_ref(self._number)] = (commit, None)
            if record.last_reservation and record.last_reservation.issue == self._number:
                record.last_reservation = None
        session.known_refs = None
        session.mirror.swap(moves | session.mirror.record_move(index, record, line := f"The chore {self.name} {news}."))
        session.log(line)
        self._read = entry
