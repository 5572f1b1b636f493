"""Runs one task with the same `steer` as in Actions, and schedules the next wake-up of its loops.

A task has a process of its own, so that webhooks never wait behind it for the interpreter or for a core.
"""

import multiprocessing
import os
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from ralph_bot.drivers.steer.scheduler import sweep, wake
from ralph_bot.drivers.steer.session import Session
from ralph_bot.errors import RalphError
from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.rules.runs import DISPATCH_GRACE
from ralph_bot.server import logs
from ralph_bot.server.action_format import may_steer
from ralph_bot.server.tasks import RepoTask

_SOONEST, _LATEST = 2.0, 120.0
# Forked from a process that has done the imports and has no threads. That one listens on a socket under TMPDIR,
# and a socket's path is short; where it does not fit, each task starts a new interpreter.
_SOCKET_FITS = len(tempfile.gettempdir()) < 64
_PROCESSES = multiprocessing.get_context("forkserver") if _SOCKET_FITS else multiprocessing.get_context("spawn")
_PROCESSES.set_forkserver_preload([__name__])
_NICENESS = 15


@dataclass
class TaskResult:
    status: Status | None = None
    # Follow-up tasks, each with its delay in seconds.
    later: dict[RepoTask, float] = field(default_factory=dict)
    fault: dict[str, str] | None = None


def run_in_process(task: RepoTask, address: RepoAddress, token: str, parent: Path) -> TaskResult:
    ours, theirs = _PROCESSES.Pipe()
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder, ours:
        process = _PROCESSES.Process(target=_main, args=(task, address, token, Path(folder), theirs), daemon=True)
        with theirs:
            process.start()
        try:
            result: TaskResult = ours.recv()
        except EOFError:
            _end_group(process.pid)
            result = TaskResult(fault={"error": "The task's process died, perhaps because it ran out of memory."})
        process.join()
    return result


def _main(task: RepoTask, address: RepoAddress, token: str, folder: Path, server: Connection) -> None:
    os.nice(_NICENESS)
    # A group of its own: the git that it runs ends with it, and Ctrl+C reaches only the server.
    # Not a session: Linux shares the cores equally between sessions, whatever their niceness.
    os.setpgid(0, 0)
    signal.signal(signal.SIGTERM, lambda *_: _end_group(os.getpid()))
    threading.Thread(target=_die_with, args=(server,), daemon=True).start()
    logs.write_json_lines()
    result = TaskResult()
    try:
        session = Session(address, token, folder, partial(logs.info, **task.about), in_actions=False)
        if may_steer(session, task):
            _steer(session, task, result)
    except Exception as error:
        result.fault = logs.error_fields(error)
    server.send(result)


def _die_with(server: Connection) -> None:
    """End this process when the server dies. The server sends nothing, so the pipe wakes only on closing."""
    server.poll(None)
    _end_group(os.getpid())


def _end_group(leader: int | None) -> None:
    if leader:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def _steer(session: Session, task: RepoTask, result: TaskResult) -> None:
    if task.number is None:
        try:
            sweep(session)
        except RalphError as error:
            # One damaged loop fails every sweep. The other loops still need their follow-up tasks.
            result.fault = logs.error_fields(error)
        result.later = dict(_follow_ups(session, task))
    elif view := wake(session, task.number):
        result.status = view.state.status
        if (seconds := next_wake_up(view.state, session.client.now)) is not None:
            result.later[RepoTask(task.repo, view.state.issue, cause="timer")] = seconds
    if session.next_chore_at:
        seconds = (session.next_chore_at - session.client.now).total_seconds() + 1
        result.later[RepoTask(task.repo, cause="chore")] = max(_SOONEST, seconds)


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


def _follow_ups(session: Session, task: RepoTask) -> Iterator[tuple[RepoTask, float]]:
    loops = session.refs.loops
    labelled = set(session.repository.labelled_issues() if task.thorough and loops else ())
    for number, loop in loops.items():
        wake_up = replace(task, number=number, thorough=False, failures=0)
        is_over = loop.status is Status.MERGED or (loop.status is Status.STOPPED and number not in labelled)
        if task.thorough and not is_over and (loop.wakes_at or not loop.live):
            yield wake_up, 0
        elif loop.wakes_at:
            yield wake_up, (loop.wakes_at - session.client.now).total_seconds() + 1
        elif loop.status is Status.AWAITING_CHECKS:
            yield wake_up, _SOONEST
