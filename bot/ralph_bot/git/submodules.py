"""Lists the submodules of a work tree, and the untracked files in them."""

from pathlib import Path

from ralph_bot.git.command import Git
from ralph_bot.git.objects import SUBMODULE

_MODE = int(SUBMODULE, 8).to_bytes(4)


def submodule_paths(git: Git, git_dir: Path) -> list[str]:
    """Most repositories have none. An index in which their mode appears nowhere shows that without starting git."""
    files = (git_dir / "index", *git_dir.glob("sharedindex.*"))
    return list(_in_index(git)) if any(file.exists() and _MODE in file.read_bytes() for file in files) else []


def submodules_of(git: Git) -> dict[str, str]:
    """Return the commit that the index names for each submodule, by its path."""
    return _in_index(git) if (git.path / ".gitmodules").exists() else {}


def _in_index(git: Git) -> dict[str, str]:
    entries = (entry.partition("\t") for entry in git.paths("ls-files", "--stage"))
    return {path: about.split()[1] for about, _, path in entries if about.startswith(SUBMODULE)}


def untracked(git: Git, *options: str) -> list[str]:
    """Return what `git ls-files --others` lists, also in each submodule that is checked out."""
    filled = [path for path in submodules_of(git) if (git.path / path / ".git").exists()]
    inner = [f"{path}/{name}" for path in filled for name in untracked(Git(git.path / path), *options)]
    return [*git.paths("ls-files", "--others", *options), *inner]
