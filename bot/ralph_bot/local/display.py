"""What a run shows, and its plain form: one line after another, for pipes and logs."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Protocol

from ralph_bot.config import Config
from ralph_bot.local import wording
from ralph_bot.loop import limits
from ralph_bot.loop.result import Received
from ralph_bot.loop.state import State
from ralph_bot.loop.ticket import Step
from ralph_bot.text.inert import log_line, own_log_line
from ralph_bot.work.job import Display


class Screen(Display, Protocol):
    def say(self, line: str) -> None:
        """Something that stays on the screen."""

    def begin(self, state: State, config: Config) -> None:
        """The state's ticket is about to be attempted."""

    def end(self, state: State, received: Received) -> None:
        """Its result has been absorbed."""

    def pause(self, why: str, until: datetime) -> None: ...

    def finish(self, lines: Sequence[str]) -> None: ...


def heading(state: State, config: Config) -> str:
    """Iterations are counted within this run."""
    assert state.ticket
    step, earlier = wording.step(state, state.ticket), state.grants.iterations
    if state.ticket.step is Step.REVIEW and not state.stories_that_are("open"):
        return step
    return f"Iteration {state.iterations - earlier + 1} of {limits.iteration_cap(state, config) - earlier}: {step}"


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
        self.say(heading(state, config))

    def end(self, state: State, received: Received) -> None:
        if gates := state.ledger[-1].gates:
            self.say(f"Gates: {wording.gates(gates)}")
        self.say(wording.outcome(state.ledger[-1]))

    def pause(self, why: str, until: datetime) -> None:
        left = wording.clock(until.timestamp() - datetime.now().timestamp())
        self.say(f"{why} Going on at {until.astimezone():%H:%M:%S}, in {left}.")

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


@contextlib.contextmanager
def screen_for_terminal() -> Iterator[Screen]:
    if not sys.stdout.isatty() or os.environ.get("TERM", "dumb") in ("dumb", "unknown"):
        yield PlainScreen()
        return
    # Rich is slow to import, and only a terminal needs it.
    from ralph_bot.local.live import LiveScreen, without_echo

    with without_echo(), contextlib.closing(LiveScreen()) as screen:
        yield screen
