"""Polls within one `steer` job for what GitHub will settle in seconds or minutes, and may send no event for."""

from datetime import datetime

from ralph_bot.drivers.steer.session import LONGEST_WAIT, Session
from ralph_bot.drivers.steer.snapshot import Snapshot
from ralph_bot.loop.model.facts import Facts
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.rules.checks import TEST_MERGE

_CHECK_PAUSES = (1, 2, 4, 8, 15, 30)
_CANCEL_PAUSES = (0, 2, 5, 10)
_TEST_MERGE_POLL = 15


class Poller:
    def __init__(self, session: Session, is_sweep: bool) -> None:
        self._session, self._is_sweep = session, is_sweep
        self.polls = 0
        # GitHub's time when the job first read the issue.
        self.started_at: datetime | None = None

    def wait(self, snapshot: Snapshot, state: State, facts: Facts) -> bool:
        """Sleep if something is worth waiting for, and return whether to read the issue again."""
        seconds = self._until_cancelled(state, facts)
        if (seconds := self._until_checks(snapshot, state) if seconds is None else seconds) is None:
            return False
        self._session.wait(seconds)
        self.polls += 1
        return True

    def _until_cancelled(self, state: State, facts: Facts) -> float | None:
        """A run that is cancelled before it starts may get no `steer` job, so its ticket must be closed from here."""
        cancelled = [name for name, ticket in state.tickets.items() if ticket.is_cancelled]
        is_queued = any(not run.started for name in cancelled for run in facts.runs.get(name, ()))
        return _CANCEL_PAUSES[self.polls] if is_queued and self.polls < len(_CANCEL_PAUSES) else None

    def _until_checks(self, snapshot: Snapshot, state: State) -> float | None:
        check_wait, limit = state.check_wait, snapshot.config.checks_poll
        if not (self._session.in_actions and state.status is Status.AWAITING_CHECKS and check_wait and self.started_at):
            return None
        here = (snapshot.now - self.started_at).total_seconds()
        if check_wait.pending == [TEST_MERGE]:
            # It takes seconds and sends no event, and by the next sweep the base may have moved again.
            asked = (snapshot.now - max(check_wait.began, self.started_at)).total_seconds()
            left = min(limit, _TEST_MERGE_POLL) - asked
        elif not (self._is_sweep or check_wait.held_url):
            left = limit - (snapshot.now - check_wait.began).total_seconds()
        else:
            return None
        # One wait can follow another, as when a draft is marked ready, but the job has a time limit.
        left = min(left, min(2 * limit, LONGEST_WAIT) - here)
        return min(left, _CHECK_PAUSES[min(self.polls, len(_CHECK_PAUSES) - 1)]) if left > 0 else None
