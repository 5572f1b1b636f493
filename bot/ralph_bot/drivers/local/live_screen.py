"""The live display: results scroll by above a panel of stories, activity, gates, cost and time."""

import contextlib
import os
import sys
import termios
import time
from collections import deque
from collections.abc import Iterator
from datetime import datetime

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.spinner import Spinner
from rich.text import Text

from ralph_bot.attempt.context import Display
from ralph_bot.config import Config
from ralph_bot.drivers.local.screen import Screen
from ralph_bot.loop.model.result import Fault
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.text.messages import numbers
from ralph_bot.text.messages.view import LoopView, Row
from ralph_bot.text.sanitize.escape import plain
from ralph_bot.text.streams import unfiltered
from ralph_bot.text.terminal import messages

OUTPUT_LINES = 6
STORY_LINES = 10
_LOCAL_MODES = 3
_MARKS = {"passed": ("✓", "green"), "claimed": ("?", "yellow"), "blocked": ("✗", "red"), "skipped": ("-", "dim")}


@contextlib.contextmanager
def live_screen() -> Iterator[Screen]:
    """Echo is off meanwhile, because an echoed key moves the cursor and leaves part of the panel behind."""
    before = _set_echo(0)
    try:
        with contextlib.closing(LiveScreen()) as screen:
            yield screen
    finally:
        _set_echo(before)


def _set_echo(flag: int) -> int:
    """Return the flag as it was."""
    # A job in the background would be stopped for touching the terminal, and a closed terminal has no settings.
    with contextlib.suppress(OSError, termios.error):
        if os.tcgetpgrp(terminal := sys.stdout.fileno()) == os.getpgrp():
            modes = termios.tcgetattr(terminal)
            was: int = modes[_LOCAL_MODES] & termios.ECHO
            modes[_LOCAL_MODES] = modes[_LOCAL_MODES] & ~termios.ECHO | flag
            termios.tcsetattr(terminal, termios.TCSANOW, modes)
            return was
    return termios.ECHO


class _Activity:
    """What one attempt is doing, and the end of its output."""

    def __init__(self, title: str, heading: str = "Ralph", label: str = "", until: datetime | None = None) -> None:
        self.heading, self._label, self._spinner = heading, label, Spinner("dots")
        self._output: deque[str] = deque(maxlen=OUTPUT_LINES)
        self._until = until
        self.phase(title)

    def phase(self, title: str) -> None:
        self._title, self._started = title, time.monotonic()
        self._output.clear()

    def output(self, line: str) -> None:
        if line.strip():
            self._output.append(line)

    def render(self, output_lines: int) -> list[RenderableType]:
        if self._until:
            text = f"Continuing in {messages.clock(self._until.timestamp() - time.time())}. {self._title}"
        else:
            text = f"{self._label}{self._title}  {messages.clock(time.monotonic() - self._started)}"
        self._spinner.update(text=_line(text, "bold"))
        lines = tuple(self._output)[-output_lines:] if output_lines else ()
        return [self._spinner, *(_line(f"  {line}", "dim") for line in lines)]


class LiveScreen(Screen):
    def __init__(self) -> None:
        super().__init__()
        self._console = Console(file=unfiltered(sys.stdout), highlight=False)
        self._started = time.monotonic()
        self._view: LoopView | None = None
        # By ticket. Rich's thread reads this, so it is replaced and never changed.
        self._running: dict[str, _Activity] = {}
        self._idle = _Activity("Checking")
        self._live = Live(console=self._console, get_renderable=self._panel, refresh_per_second=5, transient=True)
        self._live.start()

    def close(self) -> None:
        # The terminal may have been closed.
        with contextlib.suppress(OSError):
            self._live.stop()

    def say(self, *lines: str, style: str = "") -> None:
        with contextlib.suppress(OSError):
            for line in lines:
                self._console.print(Text(plain(line), style))

    def begin(self, state: State, config: Config, ticket: Ticket) -> Display:
        label = f"{ticket.story}: " if ticket.story and config.parallel_stories > 1 else ""
        activity = _Activity("Preparing", messages.heading(state, config, ticket), label)
        self._view, self._running = LoopView(state, config), self._running | {ticket.id: activity}
        return activity

    def end(self, state: State) -> None:
        run = state.ledger[-1]
        self._view = self._view and LoopView(state, self._view.config)
        self._running = {name: activity for name, activity in self._running.items() if name != run.ticket}
        self._idle = _Activity("Checking")
        has_failed = run.failure and run.failure.fault is not Fault.OUT_OF_TURN
        self.say(messages.outcome(run), style="red" if has_failed else "green" if run.commit else "")
        if run.failure:
            self.say(*messages.indented(run.failure.detail, OUTPUT_LINES), style="dim")

    def pause(self, why: str, until: datetime) -> None:
        self._idle = _Activity(why, "Paused", until=until)

    def finish(self, *lines: str) -> None:
        self.close()
        for line in lines:
            self.say(line, style="dim" if line.startswith("  ") else "bold")

    def _panel(self) -> RenderableType:
        view, activities = self._view, list(self._running.values()) or [self._idle]
        parts: list[RenderableType] = []
        facts = [f"cost {numbers.cost(view.usages)}, limit ${view.budget:.2f}"] if view else []
        if view and view.state.goal:
            parts += [_line(f"Goal: {view.goal_text.summary(view.state.goal)}"), Text()]
        if view and view.rows and view.state.plan and not view.state.plan.open_ended:
            room, rows = max(1, min(STORY_LINES, self._console.height - OUTPUT_LINES - 7 - len(activities))), view.rows
            at = next((index for index, row in enumerate(rows) if row.ticket), view.passed)
            first = max(0, min(at - room // 2, len(rows) - room))
            parts += [*(_story(view.state, row) for row in rows[first : first + room]), Text()]
            facts.insert(0, f"{view.passed} of {len(rows)} pass")
        parts += [line for activity in activities for line in activity.render(OUTPUT_LINES // len(activities))]
        if view and view.last_gated:
            parts.append(_line(f"Last gates: {messages.gates(view.last_gated.gates)}"))
        facts.append(f"time {messages.clock(time.monotonic() - self._started)}")
        heading = f"{len(activities)} stories are running" if activities[1:] else activities[0].heading
        title, subtitle = _line(heading, "bold"), _line(" · ".join(facts))
        return Panel(Group(*parts), title=title, subtitle=subtitle, title_align="left", subtitle_align="left")


def _story(state: State, row: Row) -> Text:
    mark, style = ("▶", "cyan") if row.ticket else _MARKS.get(row.standing, ("·", ""))
    return _line(f"{mark} {messages.story_title(state, row)}", style)


def _line(text: str, style: str = "") -> Text:
    return Text(plain(text).replace("\n", " "), style, no_wrap=True, overflow="ellipsis")
