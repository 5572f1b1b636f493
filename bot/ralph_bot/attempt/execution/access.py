"""What one process needs to reach. An executor that does not confine processes ignores it."""

import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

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
    """Adds to what the configuration allows every process."""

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
