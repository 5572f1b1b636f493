"""The project that a detector reads, and the proposal that it returns."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ralph_bot.config import Gate
from ralph_bot.errors import BadInput
from ralph_bot.git.command import Git
from ralph_bot.onboarding.yaml_style import as_yaml


@dataclass(frozen=True)
class LeftOut:
    origin: str
    # The command or action, or nothing if it is the whole job or workflow.
    what: str
    reason: str


@dataclass
class Proposal:
    kinds: list[str] = field(default_factory=list)
    setup: list[str] = field(default_factory=list)
    # The lines of `setup` that only download what a gate would on first use.
    warming: list[str] = field(default_factory=list)
    fix: list[str] = field(default_factory=list)
    gates: dict[str, Gate] = field(default_factory=dict)
    # Steps for the work job, as YAML.
    toolchain: list[str] = field(default_factory=list)
    services: dict[str, Any] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    # Whether the work job's checkout needs them.
    submodules: bool = False
    # Where each gate came from.
    origins: dict[str, str] = field(default_factory=dict)
    left_out: list[LeftOut] = field(default_factory=list)

    def add(self, other: "Proposal", prefix: str) -> None:
        self.kinds += other.kinds
        self.setup += other.setup
        self.fix += other.fix
        self.gates |= {prefix + name: gate for name, gate in other.gates.items()}
        self.toolchain += other.toolchain


def as_gates(**commands: str) -> dict[str, Gate]:
    return {name: Gate(cmd=command) for name, command in commands.items()}


def step(action: str, inputs: Mapping[str, object] | None = None) -> str:
    return f"uses: {action}" + (f"\n{as_yaml({'with': inputs})}" if inputs else "")


def run_step(script: str) -> str:
    return as_yaml({"run": script})


@dataclass(frozen=True)
class Project:
    root: Path

    def first(self, *names: str) -> str | None:
        """Return the first of these files that exists."""
        return next((name for name in names if (self.root / name).is_file()), None)

    def git_files(self, *options: str) -> list[str]:
        return Git(self.root).paths("ls-files", *options) if (self.root / ".git").exists() else []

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
