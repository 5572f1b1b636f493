"""What `ralph init` proposes for a project: its commands, and what the work job needs to run them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ralph_bot.config import Gate
from ralph_bot.git.command import Git
from ralph_bot.project.files import Project


@dataclass(frozen=True)
class LeftOut:
    origin: str
    reason: str
    # The command or action, or nothing if it is the whole job or workflow.
    what: str = ""


@dataclass
class Tool:
    """A step for the work job."""

    uses: str = ""
    inputs: dict[str, str] = field(default_factory=dict)
    run: str = ""
    env: dict[str, str] = field(default_factory=dict)
    comment: str = ""

    @property
    def key(self) -> str:
        """Return what it installs. The work job has one version of each."""
        action = self.uses.partition("@")[0].lower()
        if re.search(r"rust-toolchain|actions-rs/toolchain", action):
            return "rust"
        # One such action installs many tools, named by its version or its inputs.
        return self.run or (str(self) if re.search(r"/install(-action)?$|cargo-install", action) else action)


@dataclass
class InitDraft:
    kinds: list[str] = field(default_factory=list)
    setup: list[str] = field(default_factory=list)
    # The lines of `setup` that only download what a gate would on first use.
    warming: list[str] = field(default_factory=list)
    fix: list[str] = field(default_factory=list)
    gates: dict[str, Gate] = field(default_factory=dict)
    preview: dict[str, object] | None = None
    toolchain: list[Tool] = field(default_factory=list)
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
