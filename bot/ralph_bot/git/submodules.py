"""Lists the submodules in a work tree's index, and tells them from repositories that an agent has nested there."""

import os
from pathlib import Path

from ralph_bot.git.command import Git, paths_in
from ralph_bot.git.objects import SUBMODULE

_MODE = int(SUBMODULE, 8).to_bytes(4)


def submodule_paths(git: Git, git_dir: Path) -> list[str]:
    """Most repositories have none. An index in which their mode appears nowhere shows that without starting git."""
    files = (git_dir / "index", *git_dir.glob("sharedindex.*"))
    if not any(file.exists() and _MODE in file.read_bytes() for file in files):
        return []
    entries = git.paths("ls-files", "--stage")
    return [entry.partition("\t")[2] for entry in entries if entry.startswith(SUBMODULE)]


def nested_repositories(git: Git, root: Path, git_dir: Path, commit: str) -> list[str]:
    """Return the checked-out repositories that the index lists as submodules, and that the commit does not."""
    if not (paths := [path for path in submodule_paths(git, git_dir) if os.path.lexists(root / path / ".git")]):
        return []
    entries = paths_in(git.attempt("ls-tree", "-r", "-d", "-z", commit).data)
    committed = {entry.partition("\t")[2] for entry in entries if entry.startswith(SUBMODULE)}
    return [path for path in paths if path not in committed]
