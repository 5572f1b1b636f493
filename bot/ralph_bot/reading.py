"""Reads a file that may be too large, or may never end."""

import errno
import os
import select
import stat
from pathlib import Path

from ralph_bot.errors import BadInput

_WRITER_SECONDS = 2


def read_up_to(path: Path, limit: int) -> bytes:
    """Return the file's content, or `limit + 1` bytes of it if it is larger than the limit. Raises OSError."""
    # Without O_NONBLOCK, opening a named pipe waits for a writer for ever.
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        start = _start_of_pipe(file.fileno(), path) if stat.S_ISFIFO(os.fstat(file.fileno()).st_mode) else b""
        os.set_blocking(file.fileno(), True)
        return start + file.read(limit + 1 - len(start))


def read_input(path: Path, name: str, limit: int) -> bytes:
    """Read a person's plan or configuration as `read_up_to` does, but raise BadInput."""
    try:
        return read_up_to(path, limit)
    except OSError as error:
        raise BadInput(f"{name} cannot be read ({error.strerror}). Check its path and its permissions.") from error


def _start_of_pipe(descriptor: int, path: Path) -> bytes:
    """Wait briefly for a program to open the pipe, and return the first byte if that program has written one."""
    is_ready = select.select([descriptor], [], [], _WRITER_SECONDS)[0]
    try:
        start = os.read(descriptor, 1)
    except BlockingIOError:
        return b""
    if not (start or is_ready):
        raise OSError(errno.ENXIO, "It is a pipe that no program writes to", str(path))
    return start
