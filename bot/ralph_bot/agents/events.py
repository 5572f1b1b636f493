"""The common part of reading a CLI that prints one JSON event a line."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ralph_bot.agents.adapter import Adapter
from ralph_bot.agents.faults import ProviderError, explain
from ralph_bot.agents.protocol import Answer, Request
from ralph_bot.agents.usage import Meter
from ralph_bot.loop.model.result import Fault

_SHOWN_ARGUMENTS = ("command", "file_path", "filePath", "path", "pattern", "url", "query", "description")
_LARGEST_NUMBER = 1e15
_NOT_FOUND = 127


class Event:
    """JSON of a shape that its vendor may change: what is missing, or of another type, reads as empty."""

    def __init__(self, value: Any = None) -> None:
        self.value = value

    @classmethod
    def parse(cls, text: str) -> "Event":
        try:
            return cls(json.loads(text))
        except (ValueError, RecursionError):
            return cls()

    def __bool__(self) -> bool:
        return bool(self.value)

    def __getitem__(self, key: str) -> "Event":
        return Event(self.value.get(key) if isinstance(self.value, dict) else None)

    def __iter__(self) -> Iterator["Event"]:
        return map(Event, self.value if isinstance(self.value, list) else [])

    def items(self) -> list[tuple[str, "Event"]]:
        return [(key, Event(value)) for key, value in self.value.items()] if isinstance(self.value, dict) else []

    @property
    def text(self) -> str:
        # JSON can spell half a surrogate pair, which nothing downstream could store.
        return self.value.encode(errors="replace").decode() if isinstance(self.value, str) else ""

    @property
    def amount(self) -> float:
        return self.value if isinstance(self.value, int | float) and 0 <= self.value < _LARGEST_NUMBER else 0

    @property
    def count(self) -> int:
        return int(self.amount)


def events_in(file: Path | None) -> Iterator[Event]:
    """The lines of a CLI's own record of a session. A missing file has none."""
    if file is None:
        return
    try:
        with file.open(encoding="utf-8", errors="replace") as lines:
            while line := lines.readline(1 << 22):
                yield Event.parse(line)
    except OSError:
        return


def tool_call(name: str, arguments: Event) -> str:
    return f"> {name} {brief(next((text for key in _SHOWN_ARGUMENTS if (text := arguments[key].text)), ''))}".strip()


def brief(text: str) -> str:
    words = " ".join(text[:1000].split())
    return words if len(words) <= 200 else f"{words[:200]}…"


class EventReader(ABC):
    """Only a line's own top-level event counts, so nothing that a tool printed can pass for one."""

    def __init__(self, adapter: Adapter, request: Request) -> None:
        self.adapter, self.request = adapter, request
        self.meter = Meter(request.model or "")
        self.text = ""
        # What stands in the run's way. An error that the CLI recovers from is cleared again.
        self.problem: ProviderError | None = None
        self.completed = False
        self._ended: ProviderError | None = None
        self._turns = 0

    @abstractmethod
    def take(self, kind: str, event: Event) -> str | None:
        """Note one event, and give what the log should show for it."""

    def feed_error(self, line: str) -> None:  # noqa: B027
        """Most CLIs say nothing on standard error that their events do not."""

    def close(self, exit_code: int, errors: str) -> None:  # noqa: B027
        """Note what only the exit status, standard error or the CLI's files tell."""

    def end_run(self, problem: ProviderError) -> None:
        self._ended = self._ended or problem

    def end_turn(self) -> None:
        """After a turn that leads to another: holds the limits for a CLI that cannot do so itself."""
        self._turns += 1
        turns, budget = self.request.max_turns, self.request.budget_usd
        if turns and self._turns >= turns:
            self.end_run(ProviderError.out_of_turns(turns))
        elif budget and self.meter.reported_cost >= budget:
            self.end_run(ProviderError.out_of_budget(budget))

    def feed(self, line: str) -> str | None:
        event = Event.parse(line) if line.startswith("{") else Event()
        if kind := event["type"].text:
            return self.take(kind, event) or None
        return brief(line) or None

    def should_stop(self) -> bool:
        return self._ended is not None

    def finish(self, exit_code: int, errors: str) -> Answer:
        self.close(exit_code, errors)
        usage = self.meter.usage(self.adapter.name)
        problem = self._ended or self.problem
        if self.completed and not exit_code and not problem:
            return Answer(self.text, usage)
        if exit_code == _NOT_FOUND and not problem:
            # Its launcher is there, but what that starts, such as Node.js, is not.
            message = f"{self.adapter.title} could not start. Reinstall it with `{self.adapter.how_to_install}`."
            problem = ProviderError(Fault.AGENT_MISSING, errors, message=message)
        problem = problem or ProviderError(Fault.AGENT, errors or self.text[-2000:])
        return Answer(self.text, usage, explain(problem, self.adapter, self.request.env, exit_code))
