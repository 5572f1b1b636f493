"""Which issues a wake-up or a sweep looks at."""

import traceback
from datetime import timedelta

from ralph_bot.errors import RalphError
from ralph_bot.github.actions import Recent
from ralph_bot.github.batch_queries import still_blocked, unfinished_checks
from ralph_bot.github.client import ForgeError, RateLimited
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.rules.runs import SLOW_START
from ralph_bot.messages.view import Page
from ralph_bot.steer.failure_comment import described, raise_alarm
from ralph_bot.steer.reconciler import Steering
from ralph_bot.steer.session import Session
from ralph_bot.store.git_ref import Summary, UnreadableState
from ralph_bot.store.mirror import PushDenied, PushRefused, PushUncertain, Survey

FAILURES_RETRIED_FOR = timedelta(hours=24)
# GitHub's own failures end by themselves, and its refusals have their own comments.
_PASSING_OR_SAID = (ForgeError, PushUncertain, PushDenied, PushRefused)


def wake(session: Session, number: int) -> Page | None:
    """Steer one issue or pull request; then the queue, if this has freed a place or closed a blocker."""
    steering = Steering(session, number).run()
    status = steering.page.state.status if steering.page else None
    if steering.is_closed or (status and not status.holds_a_slot and status is not Status.QUEUED):
        rounds = _Rounds(session, steering.survey)
        if steering.is_closed:
            rounds.steer_blocked()
        rounds.steer_queue()
        rounds.report()
    return steering.page


def sweep(session: Session) -> None:
    """The backstop for lost events and dead processes, and the alarm clock for timed pauses."""
    labelled = session.repository.labelled_issues()
    rounds = _Rounds(session, None)
    survey = rounds.survey
    unstarted = [issue for issue in labelled if survey.state_commit(issue) is None]
    recent = _recent_runs(session, survey)
    # A loop has nothing in its state to show that a wake-up died before recording what it heard.
    failed = sorted(recent.failed) if session.in_actions else []
    in_a_run = {issue for issue, loop in survey.loops.items() if loop.live and loop.ticket}
    unheard = [number for number in failed if number not in in_a_run]
    for issue in dict.fromkeys((*_due(session, survey, set(labelled), recent.unfinished), *unstarted, *unheard)):
        rounds.steer(issue)
    rounds.steer_blocked()
    rounds.steer_queue()
    if session.in_actions and not (rounds.must_try_again or rounds.any_live(rounds.survey)):
        session.actions.set_sweep(False)
        # A `steer` may have recorded a live state, and enabled the sweep, just before that.
        if rounds.any_live(session.mirror.survey()):
            session.actions.set_sweep(True)
    rounds.report()


def _recent_runs(session: Session, survey: Survey) -> Recent:
    moments = [loop.ticket_since for loop in survey.loops.values() if loop.live and loop.ticket_since]
    moments += [session.client.now - FAILURES_RETRIED_FOR] if session.in_actions else []
    return session.actions.recent(min(moments)) if moments else Recent()


def _due(session: Session, survey: Survey, labelled: set[int], unfinished: dict[str, str]) -> list[int]:
    """The live loops that nothing else will look at. Finding them costs a few requests, not one for each."""
    live = {issue: loop for issue, loop in survey.loops.items() if loop.live}
    heads = [loop.wait.head for loop in live.values() if loop.wait]
    running = unfinished_checks(session.client, heads)
    now = session.client.now

    def can_wait(issue: int, loop: Summary) -> bool:
        if (wait := loop.wait) and wait.head in running and wait.head == survey.branch_head(issue):
            return now < wait.until and running[wait.head].issuperset(wait.checks)
        if loop.ticket and loop.ticket_since:
            # The run's own `steer` will read everything.
            is_recent = (now - loop.ticket_since).total_seconds() <= SLOW_START
            return unfinished.get(loop.ticket) == "in_progress" or (loop.ticket in unfinished and is_recent)
        return loop.acted and (loop.status is Status.QUEUED or bool(loop.wakes_at and loop.wakes_at > now))

    return sorted(issue for issue, loop in live.items() if issue not in labelled or not can_wait(issue, loop))


class _Rounds:
    """Steers issues one after another. One issue's failure holds up no other."""

    def __init__(self, session: Session, survey: Survey | None) -> None:
        self._session, self._survey = session, survey
        self._failures: list[str] = []
        # State commits that can be neither read nor replaced. No sweep can help those, nor mark them as at rest.
        self._stuck: set[str | None] = set()
        # An issue that failed need not have a live state to keep the sweep on for it.
        self.must_try_again = False

    @property
    def survey(self) -> Survey:
        self._survey = self._survey or self._session.mirror.survey()
        return self._survey

    def any_live(self, survey: Survey) -> bool:
        return any(loop.live and survey.state_commit(issue) not in self._stuck for issue, loop in survey.loops.items())

    def steer(self, issue: int) -> Status | None:
        commit = self.survey.state_commit(issue)
        steering = Steering(self._session, issue, survey=self.survey, is_backstop=True)
        self._survey = None
        try:
            self._survey = steering.run().survey
        except RateLimited:
            raise
        except Exception as error:
            if not isinstance(error, RalphError):
                for line in traceback.format_exc().splitlines():
                    self._session.log(line)
            self._failures.append(f"#{issue}: {described(error)}")
            if not isinstance(error, _PASSING_OR_SAID):
                raise_alarm(self._session, steering.number, error)
            if isinstance(error, (UnreadableState, PushDenied, PushRefused)):
                self._stuck.add(commit)
            elif not (isinstance(error, ForgeError) and error.is_refusal):
                self.must_try_again = True
        return steering.page.state.status if steering.page else None

    def steer_blocked(self) -> None:
        queued = self._queued(blocked=True)
        blocked = still_blocked(self._session.client, queued)
        for issue in queued:
            if issue not in blocked:
                self.steer(issue)

    def steer_queue(self) -> None:
        """In order, until one still finds no room."""
        for issue in self._queued(blocked=False):
            if self.steer(issue) is Status.QUEUED and issue in self._queued(blocked=False):
                return

    def _queued(self, blocked: bool) -> list[int]:
        return [issue for _, issue in self.survey.queue(blocked)]

    def report(self) -> None:
        if self._failures:
            raise RalphError("\n".join(self._failures))
