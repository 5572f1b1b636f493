"""Collects the relevant part of a long output, line by line, in bounded memory."""

import re
from collections import deque
from collections.abc import Iterable

from ralph_bot.loop.signature import ERROR_LINE
from ralph_bot.text.sanitize.escape import plain

_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?")
_WIDTH = 300
_CONTEXT = 3


class Excerpt:
    """Keeps the first errors with the lines around them, and the end."""

    def __init__(self, limit: int = 6000) -> None:
        self._half = limit // 2
        self._count = 0
        self._errors: dict[int, str] = {}
        self._errors_size = 0
        self._keep_until = -1
        self._tail: deque[str] = deque(maxlen=200)

    def add(self, line: str) -> None:
        line = line[: 4 * _WIDTH]
        self._tail.append(line)
        if self._errors_size < self._half:
            if ERROR_LINE.search(line):
                self._keep_until = self._count + _CONTEXT
            if self._count <= self._keep_until:
                for back in range(min(_CONTEXT + 1, len(self._tail))):
                    if self._count - back not in self._errors:
                        kept = self._errors[self._count - back] = _tidy(self._tail[-1 - back])
                        self._errors_size += len(kept) + 1
        self._count += 1

    def text(self) -> str:
        lines = dict(self._errors)
        room = 2 * self._half - self._errors_size
        for back, raw in enumerate(reversed(self._tail), 1):
            if self._count - back not in lines:
                line = _tidy(raw)
                if (room := room - len(line) - 1) < 0:
                    break
                lines[self._count - back] = line
        shown, expected = [], 0
        for number, line in sorted(lines.items()):
            if number > expected:
                shown.append(f"[… {number - expected} lines left out …]")
            shown.append(line)
            expected = number + 1
        return "\n".join(shown).strip()


def _tidy(line: str) -> str:
    # A progress bar redraws its line; only the last drawing stays on a screen.
    return plain(line.rstrip("\r").rpartition("\r")[2])[:_WIDTH].rstrip()


def failing_step(log: Iterable[str]) -> str:
    """Return an excerpt of the first step that failed in an Actions job's log, or else of the last step."""
    step, failed = Excerpt(), False
    for raw in log:
        line = _TIMESTAMP.sub("", raw)
        if line.startswith(("##[group]Run ", "Post job cleanup", "Cleaning up orphan processes")):
            if failed or not line.startswith("##"):
                break
            step = Excerpt()
        failed = failed or line.startswith(("##[error]Process completed", "##[error]The "))
        if not line.startswith("##[endgroup]"):
            step.add(line.removeprefix("##[group]").replace("##[error]", "Error: "))
    return step.text()
