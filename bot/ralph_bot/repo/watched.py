"""A work tree that a later run can clear up if this one is killed."""

from pathlib import Path

from ralph_bot.repo.workspace import Workspace


class WatchedWorkspace(Workspace):
    """Notes on disk how far an attempt has come: while the gates run, the files may not be the agent's."""

    def __init__(self, path: Path, folder: Path) -> None:
        # What a killed run had left out of the change must stay out until that run is cleared up.
        excludes = folder / "excludes"
        self._left_out = excludes.read_bytes() if excludes.exists() else b""
        super().__init__(path)
        self._excludes_file, self._at_first = excludes, excludes.read_bytes()
        self._stage = folder / "agent-tree"

    def leave_out_as_before(self) -> None:
        self._excludes_file.write_bytes(self._at_first + b"\n" + self._left_out)

    def leave_out_nothing(self) -> None:
        self._excludes_file.write_bytes(self._at_first)

    def forget_agent(self) -> None:
        self._stage.unlink(missing_ok=True)

    def hand_over(self) -> None:
        super().hand_over()
        self._stage.write_text("")

    def snapshot(self) -> str:
        tree = super().snapshot()
        if self.agent_tree == "":
            self._stage.write_text(tree)
        return tree

    @property
    def agent_tree(self) -> str | None:
        """None before the agent starts, and empty until its files have been taken."""
        return self._stage.read_text() if self._stage.exists() else None
