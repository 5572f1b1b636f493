"""A work tree that a later run can recover if this one is killed."""

from pathlib import Path

from ralph_bot.workspace.work_tree import Workspace


class RecoverableWorkspace(Workspace):
    """Records on disk how far an attempt got, because while the gates run the files may not be the agent's."""

    remembers_setup = True

    def __init__(self, path: Path, folder: Path) -> None:
        super().__init__(path)
        self._stage = folder / "agent-tree"

    def forget_agent(self) -> None:
        self._stage.unlink(missing_ok=True)

    def save_git_state(self) -> None:
        super().save_git_state()
        self._stage.write_text("")

    def snapshot(self) -> str:
        tree = super().snapshot()
        if self.agent_tree == "":
            self._stage.write_text(tree)
        return tree

    @property
    def agent_tree(self) -> str | None:
        """Return the agent's tree. It is None before the agent starts, and empty until its files are captured."""
        return self._stage.read_text() if self._stage.exists() else None
