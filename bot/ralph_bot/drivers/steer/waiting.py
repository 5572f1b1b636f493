"""Waits for short pauses and CI re-runs, which end without an event, so that they do not depend on the schedule.

A job waits for its own loop if it can. Otherwise it dispatches the sweep, which waits for every loop and dispatches
its successor. The sweep's concurrency group keeps that to one chain, and each loop's wait period bounds it.
"""

from collections.abc import Collection
from datetime import datetime, timedelta

from ralph_bot.drivers.steer.batch import Batch
from ralph_bot.github.client import GitHubError
from ralph_bot.github.repo_settings import RepoSettings
from ralph_bot.loop.waits import Period

POLL_SECONDS = 30


def wait_after_event(batch: Batch, issue: int) -> None:
    """Wait for the issue's loop, and for any other that this job has left waiting."""
    session = batch.session
    if _periods(batch, session.client.now, {issue, *batch.views}).keys() == {issue}:
        wakes_at = batch.ref_index.loops[issue].wakes_at or session.client.now
        if (wakes_at - session.client.now).total_seconds() < session.seconds_left:
            _wait(batch, {issue})
    if _periods(batch, session.client.now, {issue, *batch.views}):
        _dispatch_sweep(batch)


def wait_in_sweep(batch: Batch) -> None:
    if not _wait(batch, None):
        _dispatch_sweep(batch)


def _wait(batch: Batch, issues: Collection[int] | None) -> bool:
    """Steer each waiting loop when it can continue. Return False if the job's time ends first."""
    session, now = batch.session, batch.session.client.now
    while periods := _periods(batch, now, issues):
        if session.seconds_left <= 0:
            return False
        first_end = min(period.end for period in periods.values())
        seconds = min(POLL_SECONDS, max(0, (first_end - now).total_seconds()) + 1)
        session.wait(seconds)
        now += timedelta(seconds=seconds)
        batch.forget_refs()
        loops = batch.ref_index.loops
        if due := batch.due([issue for issue in periods if issue in loops and loops[issue].wait_period], now, {}):
            for issue in due:
                batch.steer(issue)
            batch.steer_queue()
        # The client learns the time only from a response, and waiting for a pause makes no request.
        now = max(now, session.client.now)
    return True


def _periods(batch: Batch, now: datetime, issues: Collection[int] | None) -> dict[int, Period]:
    """Return the loops to wait for. That includes one whose pause ended while this job was busy with something else."""
    found: dict[int, Period] = {}
    for issue, loop in batch.ref_index.loops.items():
        if (period := loop.wait_period) and (issues is None or issue in issues):
            is_overdue = loop.wakes_at and batch.steered_at.get(issue, period.start) < loop.wakes_at <= now
            found |= {issue: period} if period.covers(now) or is_overdue else {}
    return found


def _dispatch_sweep(batch: Batch) -> None:
    session = batch.session
    try:
        if repository := RepoSettings(session.client).summary():
            session.actions.set_sweep(True)
            session.actions.dispatch_sweep(repository.default_branch)
            session.log("The sweep was started, to wait for the loops that will continue soon.")
    except GitHubError as error:
        if not error.is_refusal:
            raise
        session.log(f"The sweep could not be started, so only its schedule can wake the waiting loops. {error}")
