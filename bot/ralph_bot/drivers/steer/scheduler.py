"""Chooses the issues that an event or a sweep steers, and waits for the loops that will continue soon.

Short pauses and CI re-runs end without an event, and must not depend on the schedule. A job waits for its own loop if
it can. Otherwise it dispatches the sweep, which waits for every loop and dispatches its successor. The sweep's
concurrency group keeps that to one chain, and each loop's wait period bounds it.
"""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, timedelta

from ralph_bot.drivers.steer.batch import Batch, steer_conflicting, switch_base_workflow
from ralph_bot.drivers.steer.reconciler import Reconciler
from ralph_bot.drivers.steer.report import refresh_report_issue
from ralph_bot.drivers.steer.session import Session
from ralph_bot.github.actions import Recent
from ralph_bot.github.client import GitHubError
from ralph_bot.github.repo_settings import RepoSettings
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.waits import Period
from ralph_bot.store.archive import archive_finished
from ralph_bot.store.mirror import PushDenied, PushRefused, PushUncertain
from ralph_bot.store.ref_index import RefIndex
from ralph_bot.text.messages.markers import key_of
from ralph_bot.text.messages.view import LoopView

# A sweep looks this far back for failed runs and for comments that started no run.
LOOK_BACK = timedelta(hours=24)
POLL_SECONDS = 30


def wake(session: Session, number: int) -> LoopView | None:
    """Steer one issue or pull request, and then the loops that this has released or made room for."""
    reconciler = Reconciler(session, number).run()
    batch, view = Batch(session, reconciler.ref_index), reconciler.loop_view
    if reconciler.is_closed:
        batch.steer_blocked()
    batch.steer_released()
    if reconciler.base_may_have_moved or (view and view.state.status is Status.MERGED):
        steer_conflicting(batch)
    batch.steer_waiting_updates()
    if reconciler.is_closed or batch.ref_index.record.pause.halt or (view and _queue_may_move(batch.ref_index, view)):
        batch.steer_queue()
    if session.uses_schedule:
        wait_after_event(batch, reconciler.number)
    if any(each and not each.state.is_live for each in (view, *batch.views.values())):
        switch_base_workflow(batch)
    refresh_report_issue(session, batch.ref_index)
    batch.report()
    return batch.views.get(reconciler.number, view)


def _queue_may_move(ref_index: RefIndex, view: LoopView) -> bool:
    state = view.state
    if state.status is not Status.QUEUED:
        return not state.tickets
    # If it waits although a slot is free, a loop ahead of it has not been steered, or cannot be.
    others = ref_index.other_loops(state, view.now or state.started_at)
    return not (state.blocked_by or state.waits_for_budget) and others.running < view.config.max_parallel


def sweep(session: Session) -> None:
    """Steer the loops that missed an event, lost a process, reached the end of a pause or now have conflicts."""
    labelled = session.repository.labelled_issues()
    batch = Batch(session, None)
    ref_index = batch.ref_index
    recent = _recent_runs(session, ref_index)
    live = [issue for issue, loop in ref_index.loops.items() if loop.live]
    unlabelled = [issue for issue in live if issue not in labelled]
    due = batch.due([issue for issue in live if issue in labelled], session.client.now, recent.unfinished)
    unstarted = [issue for issue in labelled if ref_index.state_commit(issue) is None]
    unhandled = []
    if session.in_actions:
        # A loop's state does not show that a `steer` job died before it recorded anything, but the failed run does.
        in_a_run = {issue for issue in live if ref_index.loops[issue].tickets}
        unhandled = [*_with_unheard_comments(session, ref_index, recent), *sorted(recent.failed - in_a_run)]
    for issue in dict.fromkeys((*unlabelled, *unhandled, *due, *unstarted)):
        batch.steer(issue)
    batch.steer_blocked()
    batch.steer_released()
    steer_conflicting(batch)
    batch.steer_waiting_updates()
    batch.steer_queue()
    _archive(batch, labelled)
    if session.uses_schedule:
        wait_in_sweep(batch)
    switch_base_workflow(batch)
    refresh_report_issue(session, batch.ref_index)
    if session.in_actions and not (batch.must_try_again or batch.any_live()):
        session.actions.set_sweep(False)
        # A `steer` may have recorded a live state, and enabled the sweep, just before that.
        batch.forget_refs()
        if batch.any_live():
            session.actions.set_sweep(True)
    batch.report()


def _recent_runs(session: Session, ref_index: RefIndex) -> Recent:
    moments = [loop.ticket_since for loop in ref_index.loops.values() if loop.live and loop.ticket_since]
    moments += [session.client.now - LOOK_BACK] if session.in_actions else []
    return session.actions.recent(min(moments)) if moments else Recent()


def _with_unheard_comments(session: Session, ref_index: RefIndex, recent: Recent) -> list[int]:
    """Return the issues and pull requests with a comment for Ralph that no run has followed, oldest first."""
    return [
        comment.number
        for comment in reversed(session.comments.since(session.client.now - LOOK_BACK))
        if not key_of(comment.body) and (comment.number in ref_index.loops or "/ralph" in comment.body.lower())
        if comment.number not in recent.last_run or recent.last_run[comment.number] < comment.at
    ]


def _archive(batch: Batch, labelled: list[int]) -> None:
    session = batch.session
    # Nothing depends on it, and the next sweep tries again.
    with suppress(PushUncertain, PushDenied, PushRefused):
        if issues := archive_finished(session.mirror, batch.ref_index, labelled, session.client.now):
            session.log(f"Archived the state of {', '.join(f'#{issue}' for issue in issues)}.")
            batch.forget_refs()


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
