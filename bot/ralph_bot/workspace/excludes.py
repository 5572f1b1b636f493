"""The files that lie in a work tree and must stay out of every change, such as a .env or the products of `setup`."""

import codecs
import os
import re
from collections.abc import Iterable
from pathlib import Path

from ralph_bot.git.atomic_write import write_atomically
from ralph_bot.git.command import Git, listing_of, paths_in

# Never part of a change, even where the repository forgets to ignore them.
_CACHES = ("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", "node_modules/", ".venv/", ".DS_Store")


class Excludes:
    """Git is told through a file of excludes. A folder's path ends in a slash."""

    def __init__(self, work_tree: Path, folder: Path) -> None:
        # With the paths, and without them.
        self.excludes, self.usual = folder / "excludes", folder / "usual-excludes"
        self._list = folder / "left-out"
        self._usual = os.fsencode("\n".join((*_CACHES, _users_excludes(work_tree))))
        self.paths: frozenset[str] = frozenset()
        for file in (self.excludes, self.usual):
            file.write_bytes(self._usual)

    def become(self, paths: Iterable[str]) -> None:
        self.paths = frozenset(paths)
        # In one step: a list that a kill cut short would give the files up.
        write_atomically(self._list, listing_of(self.paths))
        self.excludes.write_bytes(b"\n".join([self._usual, *(os.fsencode(pattern_for(path)) for path in self.paths)]))

    def add(self, paths: Iterable[str]) -> None:
        if new := set(paths) - self.paths:
            self.become(self.paths | new)

    def recall(self) -> None:
        """What a killed run had left out must stay out until that run is cleared up."""
        if self._list.exists():
            self.become(paths_in(self._list.read_bytes()))

    def covers(self, path: str) -> bool:
        return not self.paths.isdisjoint(with_folders(path))


def with_folders(path: str) -> list[str]:
    return [path, *(f"{parent}/" for parent in Path(path).parents)]


def pattern_for(path: str) -> str:
    return "/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path).replace("\n", "?")


def _users_excludes(path: Path) -> str:
    configured = os.fsdecode(Git(path).attempt("config", "--path", "core.excludesFile").data).strip()
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git" / "ignore"
    file = path / configured if configured else default
    return os.fsdecode(file.read_bytes().removeprefix(codecs.BOM_UTF8)) if file.is_file() else ""
