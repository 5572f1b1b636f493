"""The plain display, which prints one line after another for pipes and logs."""

import os
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from ralph_bot.attempt.context import Display
from ralph_bot.config import Config
from ralph_bot.loop import schedule
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.text.sanitize.escape import log_line, own_log_line
from ralph_bot.text.terminal import messages


class PlainScreen:
    def __init__(self, to_errors: bool = False) -> None:
        self._stream = sys.stderr if to_errors else sys.stdout
        self._lock = threading.Lock()
        self._is_parallel = False

    def phase(self, title: str) -> None:
        self.say(title)

    def output(self, line: str) -> None:
        self._print(log_line(line))

    def say(self, line: str) -> None:
        self._print(log_line(line[2:]) if line.startswith("  ") else own_log_line(line))

    def begin(self, state: State, config: Config, ticket: Ticket) -> Display:
        self.say(messages.heading(state, config, ticket))
        self._is_parallel = config.parallel_stories > 1
        return self._display_for(ticket.story)

    def _display_for(self, story: str | None) -> Display:
        return _Labelled(self, story) if story and self._is_parallel else self

    def end(self, state: State) -> None:
        if gates := state.ledger[-1].gates:
            self._display_for(state.ledger[-1].story).phase(f"Gates: {messages.gates(gates)}")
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
            with self._lock:
                print(line.encode(encoding, "replace").decode(encoding), file=self._stream, flush=True)
        except OSError:
            # The reader has gone, as after `| head`. That is no reason to drop the work.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


@dataclass(frozen=True)
class _Labelled:
    """Starts each line with its story, because the lines of several are mixed."""

    display: Display
    story: str

    def phase(self, title: str) -> None:
        self.display.phase(f"[{self.story}] {title}")

    def output(self, line: str) -> None:
        self.display.output(f"[{self.story}] {line}")


_SERIAL = "Stories that passed alone keep conflicting or failing together, so Ralph now builds one at a time."


class News:
    def __init__(self) -> None:
        self._told: set[tuple[str, ...]] = set()

    def about(self, state: State) -> list[str]:
        """Return what is new since the last call. If nothing is running, the run's last lines say it instead."""
        if not state.tickets:
            return []
        items = [tuple(messages.question(state, story)) for story in state.questions]
        for story in state.stories_that_are("blocked"):
            items.append((f"{story.id} is blocked: Ralph could not finish it. The independent stories continue.",))
        if schedule.is_serial(state):
            items.append((_SERIAL,))
        if state.halt:
            items.append((messages.cause(state.halt), "No more stories start. Those that are running will finish."))
        told, self._told = self._told, set(items)
        return [line for item in items if item not in told for line in item]
