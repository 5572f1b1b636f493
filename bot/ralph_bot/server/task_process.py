"""Runs a task in a process of its own, so that webhooks never wait behind it for the interpreter or for a core."""

import multiprocessing
import os
import signal
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from ralph_bot.drivers.steer.session import Session
from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.loop.model.status import Status
from ralph_bot.server import logs
from ralph_bot.server.task import Task
from ralph_bot.server.task_runner import run_task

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
    later: list[tuple[Task, float]] = field(default_factory=list)
    fault: dict[str, str] | None = None


def run_in_process(task: Task, address: RepoAddress, token: str, parent: Path) -> TaskResult:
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


def _main(task: Task, address: RepoAddress, token: str, folder: Path, server: Connection) -> None:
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
        state = run_task(session, task, lambda task, seconds: result.later.append((task, seconds)))
        result.status = state.status if state else None
    except Exception as error:
        result.fault = logs.describe_error(error)
    server.send(result)


def _die_with(server: Connection) -> None:
    """End this process when the server dies. The server sends nothing, so the pipe wakes only on closing."""
    server.poll(None)
    _end_group(os.getpid())


def _end_group(leader: int | None) -> None:
    if leader:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
