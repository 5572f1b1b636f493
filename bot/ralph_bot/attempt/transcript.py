"""Records an attempt as a timeline: Ralph's phases, what the agent said and did, and the output of a failure."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from ralph_bot.attempt.context import WorkContext
from ralph_bot.loop.model.result import Result
from ralph_bot.text.sanitize.escape import log_line, one_line, plain
from ralph_bot.text.terminal.messages import clock

# Beyond this size, only the last lines of each phase are kept.
MAX_BYTES = 20_000_000
LAST_LINES = 200
_KEPT_FILES, _KEPT_BYTES = 500, 200_000_000


def record(ctx: WorkContext, file: Path, attempt: Callable[[WorkContext], Result]) -> Result:
    """Run the attempt. Each line is written at once, so the file can be followed, and outlasts a killed process."""
    recorder = _Recorder(ctx, file)
    try:
        result = attempt(replace(ctx, display=recorder, record=recorder.quote))
        if result.failure and result.failure.detail:
            recorder.start("The failure's output")
            recorder.quote(result.failure.detail)
        return result
    finally:
        recorder.write_last_lines()


def delete_oldest(folder: Path) -> None:
    with suppress(OSError):
        files = sorted(folder.iterdir(), key=lambda file: -file.stat().st_mtime_ns)
        for count, total in enumerate(accumulate(file.stat().st_size for file in files), 1):
            if count >= _KEPT_FILES or total > _KEPT_BYTES:
                files[count - 1].unlink()


class _Recorder:
    """Passes everything on to the attempt's display. The output of commands is not recorded."""

    def __init__(self, ctx: WorkContext, file: Path) -> None:
        self._show_phase, self.output = ctx.display.phase, ctx.display.output
        self._secrets, self._file = ctx.environment.secrets, file
        self._started, self._size, self._held = time.monotonic(), 0, 0
        self._last: deque[str] = deque(maxlen=LAST_LINES)
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch(0o600)

    def phase(self, title: str) -> None:
        self._show_phase(title)
        self.start(title)

    def start(self, title: str) -> None:
        self.write_last_lines()
        self._write(self._timed(one_line(self._cleaned(title), 1000)))

    def quote(self, text: str) -> None:
        for line in self._cleaned(text).split("\n"):
            if self._size < MAX_BYTES:
                self._write(self._timed(log_line(line)))
            else:
                self._held += 1
                self._last.append(self._timed(log_line(line)))

    def write_last_lines(self) -> None:
        if left_out := self._held - len(self._last):
            self._write(f"[… {left_out:,} lines left out …]\n")
        self._write("".join(self._last))
        self._held = 0
        self._last.clear()

    def _cleaned(self, text: str) -> str:
        """Removing an escape code can join the parts of a secret, so that comes first."""
        return self._secrets.redact(plain(text))

    def _timed(self, line: str) -> str:
        return f"{clock(time.monotonic() - self._started):>6} {line}\n"

    def _write(self, text: str) -> None:
        self._size += len(data := text.encode())
        # A transcript that cannot be written is no reason to lose paid work.
        with suppress(OSError), self._file.open("ab") as file:
            file.write(data)
