"""Keeps files such as a .env, or those that `setup` makes, out of every change."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from ralph_bot.git.atomic_write import write_atomically
from ralph_bot.git.command import listing_of, paths_in
from ralph_bot.git.exclude_files import read_excludes, users_excludes_file

# Never part of a change, even where the repository forgets to ignore them.
_CACHES = ("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", "node_modules/", ".venv/", ".DS_Store")


class Excludes:
    """Lists the paths in a git excludes file. A folder's path ends in a slash."""

    def __init__(self, work_tree: Path, folder: Path) -> None:
        # The excludes file with these paths, and the one without them.
        self.excludes, self.usual = folder / "excludes", folder / "usual-excludes"
        self._list = folder / "left-out"
        self._usual = os.fsencode("\n".join((*_CACHES, read_excludes(users_excludes_file(work_tree)))))
        self.paths: frozenset[str] = frozenset()
        for file in (self.excludes, self.usual):
            file.write_bytes(self._usual)

    def replace(self, paths: Iterable[str]) -> None:
        self.paths = frozenset(paths)
        # The write is atomic, because a truncated list would leave files unprotected after a crash.
        write_atomically(self._list, listing_of(self.paths))
        self.excludes.write_bytes(b"\n".join([self._usual, *(os.fsencode(pattern_for(path)) for path in self.paths)]))

    def add(self, paths: Iterable[str]) -> None:
        if new := set(paths) - self.paths:
            self.replace(self.paths | new)

    def recall(self) -> None:
        """Load the paths that a killed run had excluded. They stay excluded until that run is cleaned up."""
        if self._list.exists():
            self.replace(paths_in(self._list.read_bytes()))

    def covers(self, path: str) -> bool:
        return not self.paths.isdisjoint(with_folders(path))


def with_folders(path: str) -> list[str]:
    return [path, *(f"{parent}/" for parent in Path(path).parents)]


def pattern_for(path: str) -> str:
    return "/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path).replace("\n", "?")
