"""The project that a detector reads, and the proposal that it returns."""

import json
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ralph_bot.errors import BadInput
from ralph_bot.git.command import Git, paths_in


@dataclass
class Proposal:
    kinds: list[str] = field(default_factory=list)
    setup: list[str] = field(default_factory=list)
    fix: list[str] = field(default_factory=list)
    gates: dict[str, str] = field(default_factory=dict)
    # Steps for the work job, as YAML.
    toolchain: list[str] = field(default_factory=list)

    def add(self, other: "Proposal", prefix: str) -> None:
        self.kinds += other.kinds
        self.setup += other.setup
        self.fix += other.fix
        self.gates |= {prefix + name: command for name, command in other.gates.items()}
        self.toolchain += other.toolchain


def step(action: str, inputs: dict[str, str | bool] | None = None) -> str:
    lines = [f"  {name}: {json.dumps(value)}" for name, value in (inputs or {}).items()]
    return "\n".join([f"uses: {action}", *(["with:", *lines] if lines else [])])


@dataclass(frozen=True)
class Project:
    root: Path

    def first(self, *names: str) -> str | None:
        """Return the first of these files that exists."""
        return next((name for name in names if (self.root / name).is_file()), None)

    def tracked(self) -> list[str]:
        return paths_in(Git(self.root).attempt("ls-files", "-z").data)

    def text(self, *names: str) -> str:
        """Return the joined text of those of these files that exist."""
        paths = (self.root / name for name in names)
        return "\n".join(path.read_text("utf-8-sig", errors="replace") for path in paths if path.is_file())

    def table(self, name: str, *keys: str) -> dict[str, Any]:
        """Return a table inside a TOML or JSON file, or an empty one if there is none."""
        text = self.text(name)
        try:
            found = json.loads(text or "{}") if name.endswith(".json") else tomllib.loads(text)
        except ValueError as error:
            raise BadInput(f"{name} cannot be read: {error}. Correct it, and run `ralph init` again.") from error
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}
