"""Chooses the issues that an event or a sweep steers, and waits for the loops that will continue soon.

Short pauses and CI re-runs end without an event, and must not depend on the schedule. A job waits for its own loop if
it can. Otherwise it dispatches the sweep, which waits for every loop and dispatches its successor. The sweep's
concurrency group keeps that to one chain, and each loop's wait period bounds it.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from ralph_bot.drivers.steer.batch import Batch
from ralph_bot.drivers.steer.chores import steer_chores
from ralph_bot.drivers.steer.reconciler import Reconciler
from ralph_bot.drivers.steer.report import refresh_report_issue
from ralph_bot.drivers.steer.session import Session
from ralph_bot.github.actions import Recent
from ralph_bot.github.repo_address import BASE_WORKFLOW, SWEEP_WORKFLOW
from ralph_bot.github.repo_settings import RepoSettings
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.waits import Period
from ralph_bot.store.archive import archive_finished
from ralph_bot.store.chores import MEASUREMENTS
from ralph_bot.store.mirror import PushDenied, PushRefused, PushUncertain
from ralph_bot.store.ref_index import RefIndex
from ralph_bot.text.messages.markers import key_of
from ralph_bot.text.messages.view import LoopView

# A sweep looks this far back for failed runs and for comments that started no run.
LOOK_BACK = timedelta(hours=24)
POLL_SECONDS = 30


def wake(session: Session, number: int) -> LoopView | None:
    """Steer one issue or pull request, and then the loops that this has released or made room for."""
    (reconciler := Reconciler(session, number)).run()
    batch, view = Batch(session), reconciler.loop_view
    if number in MEASUREMENTS:
        steer_chores(batch)
    if reconciler.is_closed:
        batch.steer_blocked()
    batch.steer(*session.refs.released())
    if reconciler.base_may_have_moved or (view and view.state.status is Status.MERGED):
        batch.steer_conflicting()
    batch.steer_waiting_updates()
    if reconciler.is_closed or session.refs.record.pause.halt or (view and _queue_may_move(session.refs, view)):
        batch.steer_queue()
    batch.steer_epics()
    if session.uses_schedule:
        _wait_after_event(batch, reconciler.number)
        if any(each and not each.state.is_live for each in (view, *batch.views.values())):
            _switch_base_workflow(session)
    refresh_report_issue(session)
    batch.raise_failures()
    return batch.views.get(reconciler.number, view)


def _queue_may_move(ref_index: RefIndex, view: LoopView) -> bool:
    state = view.state
    if state.status is not Status.QUEUED:
        return not state.tickets
    # If it waits although a slot is free, a loop ahead of it has not been steered, or cannot be.
    others = ref_index.other_loops(state, view.now or state.started_at)
    return not (state.blocked_by or state.waits_for_budget) and others.running < view.config.max_parallel


def sweep(session: Session) -> None:
    """Steer the loops that missed an event, lost a process, ended a pause or now have conflicts, and the chores."""
    batch, labelled = Batch(session), session.repository.labelled_issues()
    batch.steer(*dict.fromkeys(_neglected(batch, labelled)))
    steer_chores(batch)
    batch.steer_blocked()
    batch.steer(*session.refs.released())
    batch.steer_conflicting()
    batch.steer_waiting_updates()
    batch.steer_queue()
    batch.steer_epics()
    # Nothing depends on the archive, and the next sweep tries again.
    with suppress(PushUncertain, PushDenied, PushRefused):
        if issues := archive_finished(session.mirror, session.refs, labelled, session.client.now):
            session.log(f"Archived the state of {', '.join(f'#{issue}' for issue in issues)}.")
            session.known_refs = None
    if session.uses_schedule:
        if not _wait(batch, None):
            _dispatch_sweep(session)
        _switch_base_workflow(session)
        if session.refs.has_unwatched_blocker():
            # Without that workflow, only the sweep notices that such a blocker has closed.
            batch.must_try_again |= RepoSettings(session.client).workflow_state(BASE_WORKFLOW) != "active"
    refresh_report_issue(session)
    if session.in_actions and not batch.needs_sweep(session.refs):
        _disable(session, SWEEP_WORKFLOW, batch.needs_sweep)
    batch.raise_failures()


def _neglected(batch: Batch, labelled: list[int]) -> Iterator[int]:
    """Yield the issues that nothing but the sweep will steer."""
    session, index = batch.session, batch.session.refs
    live = {issue: loop for issue, loop in index.loops.items() if loop.live}
    moments = [loop.ticket_since for loop in live.values() if loop.ticket_since]
    moments += [session.client.now - LOOK_BACK] if session.in_actions else []
    recent = session.actions.recent(min(moments)) if moments else Recent()
    yield from (issue for issue in live if issue not in labelled)
    if session.in_actions:
        for comment in reversed(session.comments.since(session.client.now - LOOK_BACK)):
            is_unheard = comment.number not in recent.last_run or recent.last_run[comment.number] < comment.at
            is_for_ralph = comment.number in index.loops or "/ralph" in comment.body.lower()
            if is_unheard and is_for_ralph and not key_of(comment.body):
                yield comment.number
        # A loop's state does not show that a `steer` job died before it recorded anything, but the failed run does.
        yield from sorted(recent.failed - {issue for issue, loop in live.items() if loop.tickets})
    yield from batch.due([issue for issue in live if issue in labelled], session.client.now, recent.unfinished)
    yield from (issue for issue in labelled if index.state_commit(issue) is None)


def _disable(session: Session, workflow: str, is_needed: Callable[[RefIndex], bool]) -> None:
    session.actions.set_enabled(workflow, False)
    # Another `steer` may have recorded a state that needs it, and enabled it, just before that.
    if is_needed(session.read_refs()):
        session.actions.set_enabled(workflow, True)


def _switch_base_workflow(session: Session) -> None:
    """Enable the workflow that reacts to pushes and closed issues, for only as long as a loop depends on it."""
    with session.logging_refusal(f"{BASE_WORKFLOW} could not be enabled or disabled."):
        if _depends_on_pushes(session.refs):
            session.actions.set_enabled(BASE_WORKFLOW, True)
        elif RepoSettings(session.client).workflow_state(BASE_WORKFLOW) == "active":
            _disable(session, BASE_WORKFLOW, _depends_on_pushes)


def _depends_on_pushes(index: RefIndex) -> bool:
    """A loop that is being updated counts, because it will be ready again soon."""
    is_updating = any(loop.base_update for loop in index.loops.values())
    return bool(index.watching_the_base()) or is_updating or index.has_unwatched_blocker()


def _wait_after_event(batch: Batch, issue: int) -> None:
    """Wait for the issue's loop, and for any other that this job has left waiting."""
    session = batch.session
    if _periods(batch, session.client.now, {issue, *batch.views}).keys() == {issue}:
        wakes_at = session.refs.loops[issue].wakes_at or session.client.now
        if (wakes_at - session.client.now).total_seconds() < session.seconds_left:
            _wait(batch, {issue})
    if _periods(batch, session.client.now, {issue, *batch.views}):
        _dispatch_sweep(session)


def _wait(batch: Batch, issues: Collection[int] | None) -> bool:
    """Steer each waiting loop when it can continue. Return False if the job's time ends first."""
    session, now = batch.session, batch.session.client.now
    while periods := _periods(batch, now, issues):
        if session.seconds_left <= 0:
            return False
        first_end = min(period.end for period in periods.values())
        session.wait(seconds := min(POLL_SECONDS, max(0, (first_end - now).total_seconds()) + 1))
        now += timedelta(seconds=seconds)
        loops = session.read_refs().loops
        if due := batch.due([issue for issue in periods if issue in loops and loops[issue].wait_period], now, {}):
            batch.steer(*due)
            batch.steer_queue()
        # The client learns the time only from a response, and waiting for a pause makes no request.
        now = max(now, session.client.now)
    return True


def _periods(batch: Batch, now: datetime, issues: Collection[int] | None) -> dict[int, Period]:
    """Return the loops to wait for. That includes one whose pause ended while this job was busy with something else."""
    found: dict[int, Period] = {}
    for issue, loop in batch.session.refs.loops.items():
        if (period := loop.wait_period) and (issues is None or issue in issues):
            is_overdue = loop.wakes_at and batch.steered_at.get(issue, period.start) < loop.wakes_at <= now
            found |= {issue: period} if period.covers(now) or is_overdue else {}
    return found


def _dispatch_sweep(session: Session) -> None:
    with session.logging_refusal("The sweep could not be started, so only its schedule can wake the waiting loops."):
        if repository := RepoSettings(session.client).summary():
            session.actions.set_enabled(SWEEP_WORKFLOW, True)
            session.actions.dispatch_sweep(repository.default_branch)
            session.log("The sweep was started, to wait for the loops that will continue soon.")
