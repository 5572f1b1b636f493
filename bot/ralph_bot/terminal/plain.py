"""The plain display, which prints one line after another for pipes and logs."""

import os
import sys
from collections.abc import Sequence
from datetime import datetime

from ralph_bot.config import Config
from ralph_bot.loop.model.state import State
from ralph_bot.sanitize.escape import log_line, own_log_line
from ralph_bot.terminal import messages


class PlainScreen:
    def __init__(self, to_errors: bool = False) -> None:
        self._stream = sys.stderr if to_errors else sys.stdout

    def phase(self, title: str) -> None:
        self.say(title)

    def output(self, line: str) -> None:
        self._print(log_line(line))

    def say(self, line: str) -> None:
        self._print(log_line(line[2:]) if line.startswith("  ") else own_log_line(line))

    def begin(self, state: State, config: Config) -> None:
        self.say(messages.heading(state, config))

    def end(self, state: State) -> None:
        if gates := state.ledger[-1].gates:
            self.say(f"Gates: {messages.gates(gates)}")
        self.say(messages.outcome(state.ledger[-1]))

    def pause(self, why: str, until: datetime) -> None:
        left = messages.clock(until.timestamp() - datetime.now().timestamp())
        self.say(f"{why} Continuing at {until.astimezone():%H:%M:%S}, in {left}.")

    def finish(self, lines: Sequence[str]) -> None:
        for line in lines:
            self.say(line)

    def _print(self, line: str) -> None:
        encoding = self._stream.encoding
        try:
            print(line.encode(encoding, "replace").decode(encoding), file=self._stream, flush=True)
        except OSError:
            # The reader has gone, as after `| head`. That is no reason to drop the work.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
