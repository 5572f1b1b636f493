"""The untracked files with which an attempt starts: installed dependencies, copied files and what `setup` made.

A copy of them is kept, so that every edit to them can be undone, and every other untracked file removed.
"""

import os
import stat
from functools import cached_property
from pathlib import Path

from ralph_bot.attempt.workspace.file_kinds import is_build, is_bytecode, is_dependency_folder, is_installed, package_of
from ralph_bot.file_sync import Listing, differing, scan, sync, with_parents
from ralph_bot.git.command import Git
from ralph_bot.git.submodules import untracked

# A virtual environment that was outside the person's checkout is outside the work tree too.
OUTSIDE_ENVIRONMENT = "../active-venv"


class Baseline:
    def __init__(self, git: Git, folder: Path) -> None:
        self._git, self._root = git, git.path
        self.copy, self._synced = folder / "tree", folder / "synced"
        # This file exists once the copy holds packages that an agent has installed.
        self.agents_packages = folder / "agents-packages"

    @cached_property
    def files(self) -> Listing:
        self.copy.mkdir(parents=True, exist_ok=True)
        return scan(self.copy, [*os.listdir(self.copy), OUTSIDE_ENVIRONMENT])

    def reload(self) -> None:
        """Call this after writing to `copy`."""
        for name in ("files", "_outputs", "_marks"):
            self.__dict__.pop(name, None)

    def save(self) -> None:
        """Make the untracked files that are in the work tree now the baseline."""
        roots = self.roots()
        wanted = with_parents(self._root, roots, scan(self._root, roots, is_bytecode))
        sync(self._root, wanted, self.copy, self.files, self._synced_at)
        self.reload()
        self._synced.touch()

    def restore(self, roots: list[str] | None = None) -> list[str]:
        """Make the untracked files exactly the baseline, and return the paths that differed."""
        roots = roots or self.roots()
        changed = self.restore_outputs(roots=roots)
        changed += sync(self.copy, self.files, self._root, scan(self._root, roots, is_bytecode), self._synced_at)
        self._synced.touch()
        return changed

    def restore_outputs(self, without_builds: bool = False, roots: list[str] | None = None) -> list[str]:
        """Do the same, but leave installed dependencies as they are. A build may have been made from other code."""
        wanted = {path: status for path, status in self._outputs.items() if not (without_builds and is_build(path))}
        found = scan(self._root, roots or self.roots(), lambda path: is_installed(self._root, path))
        return sync(self.copy, wanted, self._root, found, self._synced_at)

    @cached_property
    def _outputs(self) -> Listing:
        """Return the files that are not installed dependencies."""
        self.copy.mkdir(parents=True, exist_ok=True)
        return scan(self.copy, os.listdir(self.copy), lambda path: is_installed(self.copy, path))

    @property
    def has_builds(self) -> bool:
        return any(is_build(path) and stat.S_ISREG(status.st_mode) for path, status in self._outputs.items())

    def accept_installed_packages(self, roots: list[str], only_in_new_folders: bool) -> None:
        """Add the packages that were installed or replaced whole, but no edit to one."""
        roots = [root for root in roots if root.endswith("/") and is_dependency_folder(self._root, root)]
        roots = [root for root in roots if not (only_in_new_folders and self.has(root.rstrip("/")))]
        found, kept = scan(self._root, roots, is_bytecode), scan(self.copy, roots)
        changed = {*differing(self.copy, kept, self._root, found, self._synced_at), *(kept.keys() - found.keys())}
        # A module that is a single file cannot show whether it was replaced or edited.
        untouched = {
            package_of(path)
            for path, status in kept.items()
            if stat.S_ISREG(status.st_mode)
            and (path not in changed or (path.endswith(".py") and package_of(path) == path))
        }
        new, old = ({path: each[path] for path in each if package_of(path) not in untouched} for each in (found, kept))
        if sync(self._root, new, self.copy, old, self._synced_at):
            self.agents_packages.touch()
            self.reload()

    def has(self, path: str) -> bool:
        return path in self.files

    def holds(self, path: str) -> bool:
        """Return whether the file is the baseline's, also if it was moved with its folder, as by `git mv app web`."""
        return self.has(path := path.rstrip("/")) or _mark(path, os.lstat(self._root / path)) in self._marks

    @cached_property
    def _marks(self) -> set[tuple[str, int, int]]:
        return {_mark(path, status) for path, status in self._outputs.items() if stat.S_ISREG(status.st_mode)}

    def roots(self) -> list[str]:
        """Return the untracked paths in the work tree. A folder stands for all that is in it."""
        listed = untracked(self._git, "--directory")
        # Cargo keeps its folder true to the sources, so it is neither copied nor removed.
        roots = [path for path in listed if not os.path.exists(f"{self._root}/{path}/.rustc_info.json")]
        return [*roots, OUTSIDE_ENVIRONMENT]

    @property
    def _synced_at(self) -> int:
        """Return when the work tree last had exactly these files, by the file system's clock."""
        return self._synced.stat().st_ctime_ns if self._synced.exists() else 0


def _mark(path: str, status: os.stat_result) -> tuple[str, int, int]:
    return os.path.basename(path), status.st_size, status.st_mtime_ns
