"""Chooses the issues that an event or a sweep steers."""

import traceback
from datetime import timedelta

from ralph_bot.errors import RalphError
from ralph_bot.github.actions import Recent
from ralph_bot.github.batch_queries import still_blocked, unfinished_checks
from ralph_bot.github.client import GitHubError, RateLimited
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.rules.runs import SLOW_START
from ralph_bot.messages.view import LoopView
from ralph_bot.steer.failure_comment import describe_error, post_failure
from ralph_bot.steer.reconciler import Reconciler
from ralph_bot.steer.session import Session
from ralph_bot.store.formats import UnreadableState
from ralph_bot.store.git_ref import Summary
from ralph_bot.store.mirror import PushDenied, PushRefused, PushUncertain, RefIndex

FAILURES_RETRIED_FOR = timedelta(hours=24)
# GitHub's own failures end by themselves, and its refusals have their own comments.
_TEMPORARY_OR_REPORTED = (GitHubError, PushUncertain, PushDenied, PushRefused)


def wake(session: Session, number: int) -> LoopView | None:
    """Steer one issue or pull request, and then the queue if this has freed a slot or closed a blocker."""
    reconciler = Reconciler(session, number).run()
    status = reconciler.loop_view.state.status if reconciler.loop_view else None
    if reconciler.is_closed or (status and not status.holds_a_slot and status is not Status.QUEUED):
        rounds = _Batch(session, reconciler.ref_index)
        if reconciler.is_closed:
            rounds.steer_blocked()
        rounds.steer_queue()
        rounds.report()
    return reconciler.loop_view


def sweep(session: Session) -> None:
    """Steer the loops that missed an event, lost a process or reached the end of a pause."""
    labelled = session.repository.labelled_issues()
    rounds = _Batch(session, None)
    ref_index = rounds.ref_index
    unstarted = [issue for issue in labelled if ref_index.state_commit(issue) is None]
    recent = _recent_runs(session, ref_index)
    # A loop's state does not show that a `steer` job died before it recorded anything, but the failed run does.
    failed = sorted(recent.failed) if session.in_actions else []
    in_a_run = {issue for issue, loop in ref_index.loops.items() if loop.live and loop.tickets}
    unhandled = [number for number in failed if number not in in_a_run]
    for issue in dict.fromkeys((*_due(session, ref_index, set(labelled), recent.unfinished), *unstarted, *unhandled)):
        rounds.steer(issue)
    rounds.steer_blocked()
    rounds.steer_queue()
    if session.in_actions and not (rounds.must_try_again or rounds.any_live(rounds.ref_index)):
        session.actions.set_sweep(False)
        # A `steer` may have recorded a live state, and enabled the sweep, just before that.
        if rounds.any_live(session.mirror.ref_index()):
            session.actions.set_sweep(True)
    rounds.report()


def _recent_runs(session: Session, ref_index: RefIndex) -> Recent:
    moments = [loop.ticket_since for loop in ref_index.loops.values() if loop.live and loop.ticket_since]
    moments += [session.client.now - FAILURES_RETRIED_FOR] if session.in_actions else []
    return session.actions.recent(min(moments)) if moments else Recent()


def _due(session: Session, ref_index: RefIndex, labelled: set[int], unfinished: dict[str, str]) -> list[int]:
    """Return the live loops that nothing else will steer. This takes a few requests, not one for each loop."""
    live = {issue: loop for issue, loop in ref_index.loops.items() if loop.live}
    heads = [loop.wait.head for loop in live.values() if loop.wait]
    running = unfinished_checks(session.client, heads)
    now = session.client.now

    def can_wait(issue: int, loop: Summary) -> bool:
        if (wait := loop.wait) and wait.head in running and wait.head == ref_index.branch_head(issue):
            return now < wait.until and running[wait.head].issuperset(wait.checks)
        if loop.tickets and loop.ticket_since:
            # The run's own `steer` will read everything.
            is_recent = (now - loop.ticket_since).total_seconds() <= SLOW_START
            return all(unfinished.get(t) == "in_progress" or (t in unfinished and is_recent) for t in loop.tickets)
        return loop.acted and (loop.status is Status.QUEUED or bool(loop.wakes_at and loop.wakes_at > now))

    return sorted(issue for issue, loop in live.items() if issue not in labelled or not can_wait(issue, loop))


class _Batch:
    """Steers issues one after another. A failure on one issue does not stop the others."""

    def __init__(self, session: Session, ref_index: RefIndex | None) -> None:
        self._session, self._ref_index = session, ref_index
        self._failures: list[str] = []
        # State commits that cannot be read or replaced. No sweep can help those loops, or mark them as idle.
        self._stuck: set[str | None] = set()
        # An issue that failed need not have a live state to keep the sweep on for it.
        self.must_try_again = False

    @property
    def ref_index(self) -> RefIndex:
        self._ref_index = self._ref_index or self._session.mirror.ref_index()
        return self._ref_index

    def any_live(self, ref_index: RefIndex) -> bool:
        return any(loop.live and ref_index.state_commit(n) not in self._stuck for n, loop in ref_index.loops.items())

    def steer(self, issue: int) -> Status | None:
        commit = self.ref_index.state_commit(issue)
        reconciler = Reconciler(self._session, issue, ref_index=self.ref_index, is_sweep=True)
        self._ref_index = None
        try:
            self._ref_index = reconciler.run().ref_index
        except RateLimited:
            raise
        except Exception as error:
            if not isinstance(error, RalphError):
                for line in traceback.format_exc().splitlines():
                    self._session.log(line)
            self._failures.append(f"#{issue}: {describe_error(error)}")
            if not isinstance(error, _TEMPORARY_OR_REPORTED):
                post_failure(self._session, reconciler.number, error)
            if isinstance(error, (UnreadableState, PushDenied, PushRefused)):
                self._stuck.add(commit)
            elif not (isinstance(error, GitHubError) and error.is_refusal):
                self.must_try_again = True
        return reconciler.loop_view.state.status if reconciler.loop_view else None

    def steer_blocked(self) -> None:
        queued = self._queued(blocked=True)
        blocked = still_blocked(self._session.client, queued)
        for issue in queued:
            if issue not in blocked:
                self.steer(issue)

    def steer_queue(self) -> None:
        """Steer the queued loops in order, until one still finds no free slot."""
        for issue in self._queued(blocked=False):
            if self.steer(issue) is Status.QUEUED and issue in self._queued(blocked=False):
                return

    def _queued(self, blocked: bool) -> list[int]:
        return [issue for _, issue in self.ref_index.queue(blocked)]

    def report(self) -> None:
        if self._failures:
            raise RalphError("\n".join(self._failures))
