"""Reads what a CLI prints and stores: its events, its sessions, its settings and its logins."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

_LARGEST_NUMBER = 1e15
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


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
    if file and file.is_file():
        with suppress(OSError), file.open(encoding="utf-8", errors="replace") as lines:
            while line := lines.readline(1 << 22):
                yield Json.parse(line)


def folder_in(env: Mapping[str, str], variable: str, default: str) -> Path:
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
