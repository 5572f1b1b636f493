"""The interface through which the agent and the repository's commands are run."""

import socket
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from ralph_bot.attempt.execution import process

Handler = Callable[[socket.socket], object]


class Role(Enum):
    """What a process is for."""

    # `setup` on trusted code, which may reach any public host.
    TRUSTED_SETUP = auto()
    # `setup` on code that an agent or an outsider wrote.
    SETUP = auto()
    # A gate, `fix`, or a verify command.
    COMMAND = auto()
    # A gate that the configuration lets run unconfined.
    EXEMPT_GATE = auto()
    AGENT = auto()


@dataclass(frozen=True)
class Access:
    """What one process needs, beyond what the configuration allows. An executor that does not confine ignores it."""

    # The root of the git work tree in which it runs.
    tree: Path | None = None
    tree_is_read_only: bool = False
    writable: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    # The installation of each of these is readable.
    programs: tuple[Path, ...] = ()
    # A writable folder that takes the place of each of these paths.
    replaced: Mapping[Path, Path] = field(default_factory=dict)
    hosts: tuple[str, ...] = ()
    # The ecosystems whose package registries it needs, whatever the project uses.
    ecosystems: tuple[str, ...] = ()
    # Hosts that it can do without. They are blocked, but not reported.
    unreported_hosts: tuple[str, ...] = ()
    # Ralph's own servers, by the port on which the process finds each on its localhost.
    services: Mapping[int, Handler] = field(default_factory=dict)
    role: Role = Role.COMMAND


class Executor(ABC):
    confines = False
    # In a work tree, these reach no package registry or mirror, unless `allowed_hosts` names it.
    without_registries: tuple[Role, ...] = ()

    @abstractmethod
    def run(self, spec: process.ProcessSpec, access: Access) -> process.Exit:
        """Run the process to its end, and leave nothing that it started running. Raises CannotStart."""

    def check(self, tree: Path | None = None) -> None:  # noqa: B027
        """Raise BadInput if processes cannot be run on this machine, or in that work tree."""

    def take_blocked_hosts(self) -> list[str]:
        """Return the hosts that were refused to any process since the last call."""
        return []


class HostExecutor(Executor):
    """Runs processes directly on this machine, with Ralph's own permissions."""

    def run(self, spec: process.ProcessSpec, access: Access) -> process.Exit:
        return process.run(spec)
