"""Protects the user's empty folders, such as uploads/, which `git clean` would remove."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ralph_bot.git.command import listing_of, paths_in


class EmptyFolders:
    """Tracks the folders, each with a trailing slash. Excluding them would hide what an agent puts there."""

    def __init__(self, work_tree: Path, folder: Path) -> None:
        self._root, self._list = work_tree, folder / "empty-folders"
        # Parents come first.
        self._paths: list[str] = []

    def note(self, untracked: Iterable[str], ignored: Iterable[str] = ()) -> None:
        """Record the untracked folders. `untracked` lists a folder in place of its contents."""
        closed, waiting = set(ignored), [path for path in untracked if path.endswith("/")]
        self._paths = []
        while waiting:
            if (path := waiting.pop()) not in closed and not (self._root / path / ".git").exists():
                self._paths.append(path)
                with suppress(OSError), os.scandir(self._root / path) as entries:
                    waiting += [f"{path}{entry.name}/" for entry in entries if entry.is_dir(follow_symlinks=False)]
        self._list.write_bytes(listing_of(self._paths))

    def recall(self) -> None:
        """Load the folders that a killed run had recorded."""
        if self._list.exists():
            self._paths = paths_in(self._list.read_bytes())

    def untouched(self) -> set[str]:
        """Return the recorded folders that still contain no file and no new folder."""
        found: set[str] = set()
        for path in reversed(self._paths):
            with suppress(OSError):
                if all(f"{path}{name}/" in found for name in os.listdir(self._root / path)):
                    found.add(path)
        return found

    def recreate(self) -> None:
        """Create the folders again, because git removes one with its last file. A missing parent is not created."""
        for path in self._paths:
            with suppress(OSError):
                (self._root / path).mkdir()
