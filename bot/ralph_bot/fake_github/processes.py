"""Runs the jobs' `ralph` commands as processes."""

import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

# Runs `ralph` with these arguments, environment and folder, appends its output to the file, and gives its exit status.
Launcher = Callable[[Sequence[str], Mapping[str, str], Path, Path], int]


class JobProcesses:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.is_closed = False
        # By their job's token.
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def launch(self, arguments: Sequence[str], env: Mapping[str, str], cwd: Path, log: Path) -> int:
        # -P keeps the work tree off the import path.
        command, token = [sys.executable, "-P", "-m", "ralph_bot", *arguments], env["GITHUB_TOKEN"]
        with self._lock, log.open("ab") as output:
            if self.is_closed:
                return -signal.SIGKILL
            process = subprocess.Popen(
                command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
            self._running[token] = process
        try:
            return process.wait()
        finally:
            with self._lock:
                self._running.pop(token).kill()

    def interrupt(self, token: str) -> None:
        """Send the signal with which Actions cancels a job."""
        if process := self._running.get(token):
            process.send_signal(signal.SIGINT)

    def close(self) -> None:
        """End the running jobs, and start no more. SIGTERM lets `work` end its agent too."""
        with self._lock:
            self.is_closed = True
            for process in self._running.values():
                process.terminate()
