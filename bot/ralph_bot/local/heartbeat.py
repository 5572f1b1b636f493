"""Records when a run ended, even by SIGKILL or a power cut. Later changes to files are the user's."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

_RENEW_EVERY = 2
_LEASE = 5
# The agent is killed a moment after the run.
_GRACE = 0.2
# This shell script's input closes when Ralph dies, and it then touches the file.
_MONITOR = 'read _; [ -f "$0" ] && echo ended > "$0"'


def ended_at(folder: Path) -> float:
    try:
        return (folder / "alive").stat().st_mtime + _GRACE
    except FileNotFoundError:
        return 0


@contextlib.contextmanager
def heartbeat(folder: Path) -> Iterator[None]:
    """Record when this process dies, as a file's mtime. While it lives, the mtime stays just ahead of now."""
    path, over = folder / "alive", threading.Event()

    def renew() -> None:
        with contextlib.suppress(OSError):
            os.utime(path, (time.time() + _LEASE,) * 2)

    def keep_renewing() -> None:
        while not over.wait(_RENEW_EVERY):
            renew()

    path.write_text("")
    renew()
    renewer = threading.Thread(target=keep_renewing, daemon=True)
    command = ["/bin/sh", "-c", _MONITOR, str(path)]
    with Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, env={}, start_new_session=True):
        renewer.start()
        try:
            yield
        finally:
            over.set()
            renewer.join()
