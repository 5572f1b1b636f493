"""Reads and restores the user's entries in `git stash`."""

from ralph_bot.git.command import paths_in
from ralph_bot.workspace.checkout import AGENT, Checkout


class Stash:
    def __init__(self, checkout: Checkout) -> None:
        self._git, self._common_dir = checkout.git, checkout.common_dir

    def entries(self) -> dict[str, str]:
        """Return the description of each stash commit that a person made, newest first."""
        if not any((self._common_dir / name).exists() for name in ("logs/refs/stash", "reftable")):
            return {}
        log = self._git.attempt("log", "-g", "--no-show-signature", "--format=%H%x00%cn%x00%gs", "refs/stash", "--")
        entries = (line.decode(errors="replace").split("\0", 2) for line in log.data.splitlines())
        return {commit: description for commit, maker, description in entries if not maker.startswith(AGENT)}

    def paths_in(self, stash: str) -> set[str]:
        tracked = self._git.attempt("diff-tree", "-r", "-z", "--name-only", f"{stash}^", stash).data
        untracked = self._git.attempt("ls-tree", "-r", "-z", "--name-only", f"{stash}^3").data
        return set(paths_in(tracked + untracked))

    def store(self, stash: str, description: str) -> None:
        self._git.attempt("stash", "store", f"--message={description}", stash)
