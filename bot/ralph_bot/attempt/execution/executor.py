"""The interface through which the agent and the repository's commands are run."""

from pathlib import Path
from typing import Protocol

from ralph_bot.attempt.execution import process
from ralph_bot.attempt.execution.access import Access


class Executor(Protocol):
    confines: bool

    def check(self, tree: Path | None = None) -> None:
        """Raise BadInput if processes cannot be run on this machine, or in that work tree."""

    def run(self, spec: process.ProcessSpec, access: Access) -> process.Exit:
        """Run the process to its end, and leave nothing that it started running. Raises CannotStart."""

    def take_blocked_hosts(self) -> list[str]:
        """Return the hosts that were refused to any process since the last call."""


class HostExecutor:
    """Runs processes directly on this machine, with Ralph's own permissions."""

    confines = False

    def check(self, tree: Path | None = None) -> None:
        pass

    def run(self, spec: process.ProcessSpec, access: Access) -> process.Exit:
        return process.run(spec)

    def take_blocked_hosts(self) -> list[str]:
        return []
