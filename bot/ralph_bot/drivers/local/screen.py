"""The plain display, which prints one line after another for pipes and logs. The live one builds on it."""

import os
import sys
import threading
from copy import copy
from datetime import datetime

from ralph_bot.attempt.context import Display
from ralph_bot.config import Config
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.text.sanitize.escape import log_line, own_log_line
from ralph_bot.text.terminal import messages


class Screen:
    def __init__(self, to_errors: bool = False) -> None:
        self._stream = sys.stderr if to_errors else sys.stdout
        self._lock = threading.Lock()
        self._is_parallel, self._label = False, ""

    def phase(self, title: str) -> None:
        self.say(self._label + title)

    def output(self, line: str) -> None:
        self._print(log_line(self._label + line))

    def say(self, *lines: str) -> None:
        """Print lines that stay on the screen. An indented one is a quotation."""
        for line in lines:
            self._print(log_line(line[2:]) if line.startswith("  ") else own_log_line(line))

    def begin(self, state: State, config: Config, ticket: Ticket) -> Display:
        """Show that the ticket is about to be attempted. Return its display, which another thread may use."""
        self.say(messages.heading(state, config, ticket))
        self._is_parallel = config.parallel_stories > 1
        return self._display_for(ticket.story)

    def _display_for(self, story: str | None) -> Display:
        """Start each line with its story, if the lines of several are mixed."""
        display = copy(self)
        display._label = f"[{story}] " if story and self._is_parallel else ""
        return display

    def end(self, state: State) -> None:
        """Show the result of the last iteration."""
        if (run := state.ledger[-1]).gates:
            self._display_for(run.story).phase(f"Gates: {messages.gates(run.gates)}")
        self.say(messages.outcome(run))

    def pause(self, why: str, until: datetime) -> None:
        left = messages.clock(until.timestamp() - datetime.now().timestamp())
        self.say(f"{why} Continuing at {until.astimezone():%H:%M:%S}, in {left}.")

    def finish(self, *lines: str) -> None:
        self.say(*lines)

    def _print(self, line: str) -> None:
        encoding = self._stream.encoding
        try:
            with self._lock:
                print(line.encode(encoding, "replace").decode(encoding), file=self._stream, flush=True)
        except OSError:
            # The reader has gone, as after `| head`. That is no reason to drop the work.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
