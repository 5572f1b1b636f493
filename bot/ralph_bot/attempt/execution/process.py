"""Runs a command so that nothing it started outlives it, and its output never fills memory."""

import contextlib
import os
import secrets
import selectors
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil

MAX_LINE_BYTES = 4_000_000
_MAX_KILL_ROUNDS = 20
# Child processes inherit this variable, so it identifies those that left the process group.
_TAG = "RALPH_PROCESS_TREE"
# The watchdog's input closes when Ralph dies, even by SIGKILL. It then runs this file to end the process tree.
_WATCHDOG = 'read pid; read _; kill -s STOP -- "-${pid:-none}"; "$@" "$pid"; kill -s KILL -- "-${pid:-none}"'

OnLine = Callable[[str], None]


@dataclass(frozen=True)
class ProcessSpec:
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    timeout: float
    on_line: OnLine
    # Without this reader, standard error joins standard output.
    on_error_line: OnLine | None = None
    stdin: str = ""
    # The process is ended as soon as this returns true.
    until: Callable[[], bool] = lambda: False
    # The seconds between SIGTERM and SIGKILL. With 0, it gets no SIGTERM.
    grace: float = 0
    # Open file descriptors that the process inherits.
    pass_fds: tuple[int, ...] = ()


@dataclass(frozen=True)
class Exit:
    code: int
    timed_out: bool
    seconds: float
    # It was ended because `until` returned true.
    was_stopped: bool = False
    # The hosts that it asked for, and that confinement refused.
    blocked_hosts: tuple[str, ...] = ()
    # The allowed hosts that Ralph's proxy could not reach, each with the reason.
    unreachable_hosts: Mapping[str, str] = field(default_factory=dict)


class CannotStart(OSError):
    """The program or its folder is missing, or may not be used."""


def shell(command: str) -> list[str]:
    return ["bash" if os.access("/bin/bash", os.X_OK) else "sh", "-c", command]


def run(spec: ProcessSpec) -> Exit:
    """Run the process, and end everything that it started. Raises CannotStart."""
    started, tag = time.monotonic(), f"{_TAG}_{secrets.token_hex(8)}"
    with _watchdog(tag) as watch, tempfile.TemporaryFile() as source, selectors.DefaultSelector() as selector:
        source.write(spec.stdin.encode(errors="replace"))
        source.seek(0)
        try:
            child = subprocess.Popen(
                spec.argv,
                cwd=spec.cwd,
                env={**spec.env, tag: "1"},
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if spec.on_error_line else subprocess.STDOUT,
                start_new_session=True,
                pass_fds=spec.pass_fds,
            )
        except OSError as error:
            raise CannotStart(error.errno, error.strerror, error.filename) from error
        with child:
            descendants: list[psutil.Process] = []
            try:
                watch(child.pid)
                for stream, reader in ((child.stdout, spec.on_line), (child.stderr, spec.on_error_line)):
                    if stream and reader:
                        selector.register(stream, selectors.EVENT_READ, _Lines(reader))
                _follow(child, selector, started + spec.timeout, spec.until)
                is_running = child.poll() is None
                was_stopped = is_running and spec.until()
                if spec.grace and child.poll() is None:
                    descendants = _descendants_of(child.pid)
                    _signal_group(child.pid, signal.SIGTERM)
                    _follow(child, selector, time.monotonic() + spec.grace, lambda: False)
            finally:
                _end_tree(tag, child.pid, descendants + (_descendants_of(child.pid) if child.poll() is None else []))
            # The wait is limited, because a process that escaped may keep the pipe open.
            drained_by = time.monotonic() + 2
            while selector.get_map() and time.monotonic() < drained_by:
                _pump(selector, 0.1)
    return Exit(child.returncode, is_running and not was_stopped, time.monotonic() - started, was_stopped)


def _follow(
    child: subprocess.Popen[bytes], selector: selectors.BaseSelector, deadline: float, until: Callable[[], bool]
) -> None:
    while child.poll() is None and not until() and (left := deadline - time.monotonic()) > 0:
        if selector.get_map():
            _pump(selector, min(left, 0.1))
        else:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(min(left, 0.1))


class _Lines:
    """Splits a stream into lines, and an endless line into pieces."""

    def __init__(self, reader: OnLine) -> None:
        self._reader = reader
        self._rest = bytearray()

    def feed(self, chunk: bytes) -> None:
        *ends, last = chunk.split(b"\n")
        for end in ends:
            self._emit(end)
        self._rest += last
        if len(self._rest) > MAX_LINE_BYTES or (self._rest and not chunk):
            self._emit(b"")

    def _emit(self, end: bytes) -> None:
        line, self._rest = self._rest + end, bytearray()
        self._reader(line.decode(errors="replace").removesuffix("\r"))


def _pump(selector: selectors.BaseSelector, wait: float) -> None:
    for key, _ in selector.select(wait):
        chunk = os.read(key.fd, 1 << 16)
        key.data.feed(chunk)
        if not chunk:
            selector.unregister(key.fileobj)


@contextlib.contextmanager
def _watchdog(tag: str) -> Iterator[Callable[[int], object]]:
    """Start the watchdog before the command, and yield a function that tells it the command's process id."""
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, "ralph-watchdog", sys.executable, "-P", __file__, tag],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={name: os.environ[name] for name in ("HOME", "PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ},
        start_new_session=True,
    ) as watchdog:
        assert watchdog.stdin
        pipe = watchdog.stdin
        try:
            yield lambda pid: pipe.write(b"%d\n" % pid)
        finally:
            watchdog.kill()


def _end_tree(tag: str, group: int | None, known: list[psutil.Process]) -> None:
    targets = known + _tagged(tag)
    if group:
        _signal_group(group, signal.SIGKILL)
    # One of them may start another before it is ended.
    for _ in range(_MAX_KILL_ROUNDS):
        if not targets:
            return
        for process in targets:
            with contextlib.suppress(psutil.Error):
                process.kill()
        targets = _tagged(tag)


def _signal_group(group: int, number: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _descendants_of(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


def _tagged(tag: str) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            if _has_tag(pid, tag):
                found.append(psutil.Process(pid))
    return found


def _has_tag(pid: int, tag: str) -> bool:
    if psutil.LINUX:
        # Several times faster than having psutil parse every process's environment.
        with open(f"/proc/{pid}/environ", "rb", buffering=0) as environ:
            return f"{tag}=".encode() in environ.readall()
    return tag in psutil.Process(pid).environ()


if __name__ == "__main__":
    _leader = int(sys.argv[2]) if sys.argv[2] else None
    _end_tree(sys.argv[1], _leader, _descendants_of(_leader) if _leader else [])
