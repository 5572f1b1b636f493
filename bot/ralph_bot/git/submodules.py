"""Lists the submodules in a work tree's index."""

from pathlib import Path

from ralph_bot.git.command import Git
from ralph_bot.git.objects import SUBMODULE

_MODE = int(SUBMODULE, 8).to_bytes(4)


def submodule_paths(git: Git, git_dir: Path) -> list[str]:
    """Most repositories have none. An index in which their mode appears nowhere shows that without starting git."""
    files = (git_dir / "index", *git_dir.glob("sharedindex.*"))
    if not any(file.exists() and _MODE in file.read_bytes() for file in files):
        return []
    entries = git.paths("ls-files", "--stage")
    return [entry.partition("\t")[2] for entry in entries if entry.startswith(SUBMODULE)]
