"""The interface through which the agent and the repository's commands are run."""

from abc import ABC, abstractmethod
from pathlib import Path

from ralph_bot.attempt.execution import process
from ralph_bot.attempt.execution.access import Access


class Executor(ABC):
    confines = False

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
