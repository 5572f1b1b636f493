"""Filters all that Ralph prints, so that no plan, issue or agent can command a terminal or an Actions runner."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

from ralph_bot.text.sanitize.escape import CONTROL

_WORKFLOW_COMMAND = re.compile(r"(?m)(?<=#)#(?=\[)|^[^\S\n]*+:(?=:)")


def as_text(text: str) -> str:
    """Spell out what would be obeyed as JSON does, so that a JSON document keeps its meaning."""
    text = CONTROL.sub(_spelled, text.replace("\r\n", "\n"))
    return _WORKFLOW_COMMAND.sub(_spelled, text) if os.environ.get("GITHUB_ACTIONS") else text


def _spelled(match: re.Match[str]) -> str:
    return f"{match[0][:-1]}\\u{ord(match[0][-1]):04x}"


class _TextOnly:
    def __init__(self, stream: TextIO) -> None:
        self.unfiltered = stream

    def write(self, text: str) -> int:
        self.unfiltered.write(as_text(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unfiltered, name)


@contextmanager
def text_only_output() -> Iterator[None]:
    # Python has no object for a stream that was closed before it started.
    output, errors = (stream and cast(TextIO, _TextOnly(stream)) for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(output), redirect_stderr(errors):
        try:
            yield
        finally:
            try:
                print(end="", file=output, flush=True)
            except BrokenPipeError:
                # A reader such as `head` has gone, and Python would complain as it flushed the rest at exit.
                os.dup2(os.open(os.devnull, os.O_WRONLY), output.fileno())


def unfiltered(stream: TextIO) -> TextIO:
    """Return the stream for a display that draws with escape codes. It must clean the text that it shows."""
    return getattr(stream, "unfiltered", stream)
