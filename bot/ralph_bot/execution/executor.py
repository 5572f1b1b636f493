"""The interface through which the agent and the repository's commands are run."""

from typing import Protocol

from ralph_bot.execution import process


class Executor(Protocol):
    def run(self, spec: process.ProcessSpec) -> process.Exit:
        """Run the process to its end, and leave nothing that it started running. Raises CannotStart."""


class HostExecutor:
    """Runs processes directly on this machine, with Ralph's own permissions."""

    run = staticmethod(process.run)
