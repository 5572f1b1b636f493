"""Opens an issue for each chore that is due, unless its last one is open or its goal is met.

A loop under a number that names no issue measures the goal, and ends before any agent runs. The chore stays due until
one push deletes that loop and records the outcome. Only the process whose push claims the issue opens it. Any other
looks for its marker, and takes the claim over once that is overdue.
"""

import secrets
from contextlib import suppress
from datetime import datetime, timedelta

from ralph_bot.config.chores import Chore
from ralph_bot.drivers.steer.batch import Batch
from ralph_bot.drivers.steer.snapshot import configuration, measured_chore
from ralph_bot.errors import BadInput, RalphError
from ralph_bot.github.client import RateLimited, Uncertain
from ralph_bot.github.issue_reader import read_defaults
from ralph_bot.github.link_reader import open_among
from ralph_bot.store.chores import MEASUREMENTS, ChoreRecord, measurement_number
from ralph_bot.store.git_ref import state_ref
from ralph_bot.store.mirror import Moves, PushUncertain
from ralph_bot.text.messages.markers import key_of, marked

# Longer than a request can take, with its waits for a rate limit.
OPENING_GRACE = timedelta(minutes=5)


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
            times.append(_ChoreRun(batch, name, chore, defaults.viewer).advance())
        except (PushUncertain, Uncertain) as failure:
            session.log(f"The chore {name} is left to the next sweep. {failure}")
            session.known_refs = None
            batch.try_again()
            times.append(session.client.now)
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


class _ChoreRun:
    def __init__(self, batch: Batch, name: str, chore: Chore, login: str) -> None:
        self._batch, self._name, self._chore, self._login = batch, name, chore, login
        self._session, self._number = batch.session, measurement_number(name)
        self._entry = batch.session.refs.record.chores.get(name)

    def advance(self) -> datetime:
        """Return when to look at the chore again."""
        session, now = self._session, self._session.client.now
        entry = self._entry or self._record("is new", handled_at=self._chore.counts_from(now))
        if entry.opening:
            # Issues are numbered in order, but GitHub's servers do not share one clock.
            recent = session.repository.issues_since(entry.handled_at - timedelta(minutes=1))
            if found := [number for number, author, body in recent if entry.is_issue(number, author, key_of(body))]:
                self._start(min(found))
            elif now < entry.handled_at + OPENING_GRACE:
                self._batch.try_again()
                return entry.handled_at + OPENING_GRACE
            else:
                self._open()
        elif entry.is_due(self._chore, now) and not session.refs.record.pause.halt:
            if entry.issue and open_among(session.client, [f"#{entry.issue}"]):
                self._record(f"is skipped: #{entry.issue} is still open", handled_at=now)
            else:
                self._measure()
        return self._chore.next_after(now)

    def _measure(self) -> None:
        """A measurement that fails opens the issue too, where the loop can tell people what is wrong."""
        session = self._session
        self._batch.steer(self._number)
        stored = session.mirror.stored(session.refs, self._number)
        if not (stored and (halt := stored.state.halt)) or stored.state.is_live or halt.pause_version:
            return
        if stored.state.goal and stored.state.goal.is_met:
            self._record("is skipped: its goal is met", handled_at=session.client.now)
        else:
            self._open()

    def _open(self) -> None:
        session, key = self._session, f"chore-{secrets.token_hex(8)}"
        self._record("is due", handled_at=session.client.now, issue=None, author=self._login, opening=key)
        title = self._chore.title or f"Chore: {self._name}"
        self._start(session.repository.open_issue(title, marked(key, self._chore.body)))

    def _start(self, issue: int) -> None:
        """Steer the issue from here, because one that GITHUB_TOKEN has opened starts no workflow."""
        self._record(f"is #{issue}", issue=issue, opening="")
        self._batch.steer(issue)
        # GitHub may not show its label yet.
        if self._session.refs.state_commit(issue) is None:
            self._batch.try_again()

    def _record(self, news: str, **changes: object) -> ChoreRecord:
        """Change the entry and delete the measurement, provided that nobody has moved either since they were read."""
        session, index, name = self._session, self._session.refs, self._name
        if index.record.chores.get(name) != self._entry:
            raise PushUncertain("Another process has dealt with it.")
        self._entry = ChoreRecord.model_validate(dict(self._entry or ()) | changes)
        record = index.record.model_copy(update={"chores": index.record.chores | {name: self._entry}})
        moves: Moves = {}
        if commit := index.state_commit(self._number):
            moves[state_ref(self._number)] = (commit, None)
            if record.last_reservation and record.last_reservation.issue == self._number:
                record.last_reservation = None
        session.known_refs = None
        session.mirror.swap(moves | session.mirror.record_move(index, record, line := f"The chore {name} {news}."))
        session.log(line)
        return self._entry
