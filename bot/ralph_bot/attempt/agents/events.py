"""The common part of reading a CLI that prints one JSON event a line."""

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ralph_bot.attempt.agents.adapter import Adapter
from ralph_bot.attempt.agents.faults import ProviderError, explain
from ralph_bot.attempt.agents.protocol import Answer, Request
from ralph_bot.attempt.agents.usage import Meter
from ralph_bot.loop.model.result import Fault
from ralph_bot.text.sanitize.escape import one_line

_SHOWN_ARGUMENTS = ("command", "file_path", "filePath", "path", "pattern", "url", "query", "description")
_LARGEST_NUMBER = 1e15
_NOT_FOUND = 127


class Json:
    """Wraps JSON whose shape a vendor may change. A value that is missing or of another type reads as empty."""

    def __init__(self, value: Any = None) -> None:
        self.value = value

    @classmethod
    def parse(cls, text: str) -> "Json":
        try:
            return cls(json.loads(text))
        except (ValueError, RecursionError):
            return cls()

    def __bool__(self) -> bool:
        return bool(self.value)

    def __getitem__(self, key: str) -> "Json":
        return Json(self.value.get(key) if isinstance(self.value, dict) else None)

    def __iter__(self) -> Iterator["Json"]:
        return map(Json, self.value if isinstance(self.value, list) else [])

    def items(self) -> list[tuple[str, "Json"]]:
        return [(key, Json(value)) for key, value in self.value.items()] if isinstance(self.value, dict) else []

    @property
    def text(self) -> str:
        # JSON can contain half a surrogate pair, which cannot be stored as UTF-8.
        return self.value.encode(errors="replace").decode() if isinstance(self.value, str) else ""

    @property
    def amount(self) -> float:
        return self.value if isinstance(self.value, int | float) and 0 <= self.value < _LARGEST_NUMBER else 0

    @property
    def count(self) -> int:
        return int(self.amount)


def events_in(file: Path | None) -> Iterator[Json]:
    """Yield the events in a CLI's session file. A missing file has none."""
    # Opening a named pipe that the agent has put there would never return.
    if file is None or not file.is_file():
        return
    try:
        with file.open(encoding="utf-8", errors="replace") as lines:
            while line := lines.readline(1 << 22):
                yield Json.parse(line)
    except OSError:
        return


def tool_call(name: str, arguments: Json) -> str:
    return f"> {name} {brief(next((text for key in _SHOWN_ARGUMENTS if (text := arguments[key].text)), ''))}".strip()


def brief(text: str) -> str:
    return one_line(text[:1000])


class EventReader(ABC):
    """Reads only the top-level event of each line, so that a tool's output cannot be mistaken for an event."""

    def __init__(self, adapter: Adapter, request: Request) -> None:
        self.adapter, self.request = adapter, request
        self.meter = Meter(request.model or "", request.prices)
        self.text = ""
        # The error that stops the run. It is cleared again if the CLI recovers.
        self.problem: ProviderError | None = None
        self.completed = False
        self._ended: ProviderError | None = None
        self._turns = 0

    @abstractmethod
    def take(self, kind: str, event: Json) -> str | None:
        """Process one event, and return what the log should show for it."""

    def feed_error(self, line: str) -> None:  # noqa: B027
        """Process a line of standard error. For most CLIs it adds nothing to the events."""

    def close(self, exit_code: int, errors: str) -> None:  # noqa: B027
        """Process what only the exit status, standard error or the CLI's files reveal."""

    def end_run(self, problem: ProviderError) -> None:
        self._ended = self._ended or problem

    def end_turn(self) -> None:
        """Count a turn, and enforce the limits for a CLI that cannot enforce them itself."""
        self._turns += 1
        if (turns := self.request.max_turns) and self._turns >= turns:
            self.end_run(ProviderError.out_of_turns(turns))
        self.enforce_budget()

    def enforce_budget(self) -> None:
        if (budget := self.request.budget_usd) and (self.meter.usage(self.adapter.name).cost_usd or 0) >= budget:
            self.end_run(ProviderError.out_of_budget(budget))

    def feed(self, line: str) -> str | None:
        event = Json.parse(line) if line.startswith("{") else Json()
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
            # The launcher exists, but a program that it needs, such as Node.js, does not.
            message = f"{self.adapter.title} could not start. Reinstall it with `{self.adapter.how_to_install}`."
            problem = ProviderError(Fault.AGENT_MISSING, errors, message=message)
        problem = problem or ProviderError(Fault.AGENT, errors or self.text[-2000:])
        return Answer(self.text, usage, explain(problem, self.adapter, self.request.env, exit_code))


_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


def settings_folder(env: Mapping[str, str], variable: str, default: str) -> Path:
    """Return the folder that the variable names, or else `default` under the home folder."""
    return Path(env.get(variable) or Path(env.get("HOME") or os.devnull, default))


def mentions(file: Path, text: str) -> bool:
    try:
        return text.encode() in file.read_bytes()
    except OSError:
        return False


def settings_in(file: Path) -> Any:
    """Read a JSON file that may have comments. A missing or unreadable file gives no settings."""
    try:
        return json.loads(_STRING_OR_COMMENT.sub(lambda found: found[1] or "", file.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError):
        return {}
