"""Runs a command so that nothing it started outlives it, and its output never fills memory."""

import contextlib
import os
import secrets
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

MAX_LINE_BYTES = 4_000_000
# Children inherit it, so it finds those that left the process group.
_TAG = "RALPH_PROCESS_TREE"
# Its input closes when Ralph dies, even by SIGKILL.
_WATCHDOG = 'read _; kill -s KILL -- "-$0"'

OnLine = Callable[[str], None]


@dataclass(frozen=True)
class Exit:
    code: int
    timed_out: bool
    seconds: float


def shell(command: str) -> list[str]:
    return ["bash" if os.access("/bin/bash", os.X_OK) else "sh", "-c", command]


def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    on_line: OnLine,
    on_error_line: OnLine | None = None,
    stdin: str = "",
) -> Exit:
    """Standard error joins standard output unless it has a reader of its own. Raises OSError if it cannot start."""
    started, tag = time.monotonic(), secrets.token_hex(8)
    with tempfile.TemporaryFile() as source:
        source.write(stdin.encode(errors="replace"))
        source.seek(0)
        child = subprocess.Popen(
            argv,
            cwd=cwd,
            env={**env, f"{_TAG}_{tag}": "1"},
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if on_error_line else subprocess.STDOUT,
            start_new_session=True,
        )
    with child, selectors.DefaultSelector() as selector:
        for stream, reader in ((child.stdout, on_line), (child.stderr, on_error_line)):
            if stream and reader:
                selector.register(stream, selectors.EVENT_READ, _Lines(reader))
        with _ended_afterwards(child, f"{_TAG}_{tag}"):
            while child.poll() is None and (left := started + timeout - time.monotonic()) > 0:
                if selector.get_map():
                    _pump(selector, min(left, 0.1))
                else:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        child.wait(left)
            timed_out = child.poll() is None
        # Bounded, in case a writer escaped.
        drained_by = time.monotonic() + 2
        while selector.get_map() and time.monotonic() < drained_by:
            _pump(selector, 0.1)
    return Exit(child.returncode, timed_out, time.monotonic() - started)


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
def _ended_afterwards(child: subprocess.Popen[bytes], tag: str) -> Iterator[None]:
    watchdog = subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, str(child.pid)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={},
        start_new_session=True,
    )
    try:
        yield
    finally:
        doomed = _tagged(tag)
        if child.poll() is None:
            with contextlib.suppress(psutil.Error):
                doomed += psutil.Process(child.pid).children(recursive=True)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        for process in doomed:
            with contextlib.suppress(psutil.Error):
                process.kill()
        watchdog.kill()
        watchdog.communicate()


def _tagged(tag: str) -> list[psutil.Process]:
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if tag in process.environ():
                found.append(process)
    return found
