"""What a local run needs from its display, and the choice between the plain and the live one."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Protocol

from ralph_bot.attempt.context import Display
from ralph_bot.config import Config
from ralph_bot.drivers.local.screen import PlainScreen
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.ticket import Ticket


class Screen(Protocol):
    def say(self, line: str) -> None:
        """Print a line that stays on the screen."""

    def begin(self, state: State, config: Config, ticket: Ticket) -> Display:
        """Show that the ticket is about to be attempted. Return its display, which another thread may use."""

    def end(self, state: State) -> None:
        """Show the result of the last iteration."""

    def pause(self, why: str, until: datetime) -> None: ...

    def finish(self, lines: Sequence[str]) -> None: ...


@contextlib.contextmanager
def screen_for_terminal() -> Iterator[Screen]:
    if not sys.stdout.isatty() or os.environ.get("TERM", "dumb") in ("dumb", "unknown"):
        yield PlainScreen()
        return
    # Rich is slow to import, and only a terminal needs it.
    from ralph_bot.drivers.local.live_screen import LiveScreen, without_echo

    with without_echo(), contextlib.closing(LiveScreen()) as screen:
        yield screen
