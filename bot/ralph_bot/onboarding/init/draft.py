"""What `ralph init` proposes for a project: its commands, and what the work job needs to run them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ralph_bot.config import Gate
from ralph_bot.git.command import Git
from ralph_bot.onboarding.init.workflows import as_yaml
from ralph_bot.project.files import Project


@dataclass(frozen=True)
class LeftOut:
    origin: str
    reason: str
    # The command or action, or nothing if it is the whole job or workflow.
    what: str = ""


@dataclass
class InitDraft:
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
    # Whether a gate from CI runs tests.
    has_tests: bool = False
    # Which of `setup` and `test` need something that Ralph cannot give them, so that no other command would do either.
    unavailable: set[str] = field(default_factory=set)

    def add(self, other: "InitDraft", prefix: str) -> None:
        self.kinds += other.kinds
        self.setup += other.setup
        self.fix += other.fix
        self.gates |= {prefix + name: gate for name, gate in other.gates.items()}
        self.toolchain += other.toolchain


def step(action: str, inputs: Mapping[str, object], env: Mapping[str, str] | None = None) -> str:
    """`action` may end in a comment."""
    tables = {key: table for key, table in (("with", inputs), ("env", env)) if table}
    return f"uses: {action}" + (f"\n{as_yaml(tables)}" if tables else "")


def run_step(script: str) -> str:
    return as_yaml({"run": script})


def read_project(root: Path) -> Project:
    is_checkout = (root / ".git").exists()
    listed = Git(root).paths("ls-files", "--cached", "--others", "--exclude-standard") if is_checkout else []
    return Project(root, frozenset(path for path in listed if "node_modules/" not in path))


def default_branch_of(root: Path) -> list[str]:
    """Return its name, or none if the checkout was not cloned and so does not know it."""
    head = Git(root).find("symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD").text
    return head.removeprefix("origin/").split()


def joined(commands: Iterable[str]) -> str | None:
    return " && ".join(commands) or None
