"""Runs one task with the same `steer` as in Actions, and schedules the next wake-up of its loops."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from ralph_bot.drivers.steer.scheduler import sweep, wake
from ralph_bot.drivers.steer.session import Session
from ralph_bot.errors import RalphError
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.rules.runs import DISPATCH_GRACE
from ralph_bot.server.action_format import may_steer
from ralph_bot.server.task import Task

# Asks for a task in so many seconds.
Later = Callable[[Task, float], None]
_SOONEST, _LATEST = 2.0, 120.0


def run_task(session: Session, task: Task, later: Later) -> State | None:
    if not may_steer(session, task):
        return None
    if task.number is None:
        try:
            sweep(session)
        except RalphError:
            # One damaged loop fails every sweep. The other loops still need their follow-up tasks.
            _follow_up(session, task, later)
            raise
        _follow_up(session, task, later)
        return None
    view = wake(session, task.number)
    if view and (seconds := next_wake_up(view.state, session.client.now)) is not None:
        later(Task(task.repo, view.state.issue, cause="timer"), seconds)
    return view.state if view else None


def next_wake_up(state: State, now: datetime) -> float | None:
    """Return the seconds until the loop may be able to continue without any webhook."""
    if state.tickets:
        # A dispatch may start no run, and then no webhook follows.
        left = DISPATCH_GRACE - (now - max(ticket.dispatched_at for ticket in state.tickets.values())).total_seconds()
        return left + 1 if left > 0 else None
    if state.halt:
        return max(_SOONEST, (state.halt.until - now).total_seconds() + 1) if state.halt.until else None
    if state.status is Status.AWAITING_CHECKS and state.check_wait:
        # Neither the end of the grace period nor GitHub's test merge sends an event.
        waited = (now - state.check_wait.began).total_seconds()
        return min(_LATEST, max(_SOONEST, waited / 2))
    return None


def _follow_up(session: Session, task: Task, later: Later) -> None:
    loops = session.mirror.ref_index().loops
    labelled = set(session.repository.labelled_issues() if task.thorough and loops else ())
    for number, loop in loops.items():
        wake_up = replace(task, number=number, thorough=False, failures=0)
        is_over = loop.status is Status.MERGED or (loop.status is Status.STOPPED and number not in labelled)
        if task.thorough and not is_over and (loop.wakes_at or not loop.live):
            later(wake_up, 0)
        elif loop.wakes_at:
            later(wake_up, (loop.wakes_at - session.client.now).total_seconds() + 1)
        elif loop.status is Status.AWAITING_CHECKS:
            later(wake_up, _SOONEST)
