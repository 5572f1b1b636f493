"""Follows excluded files that an agent moves, as `git mv app web` moves app/.env, to keep them excluded."""

import json
import os
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path

from ralph_bot.git.atomic_write import write_atomically
from ralph_bot.workspace.excludes import with_folders


class MovedFiles:
    """Identifies a file by its inode. An inode can be reused, so the name or the mtime must match too."""

    def __init__(self, work_tree: Path, folder: Path) -> None:
        self._root, self._file = work_tree, folder / "left-out-inodes"
        # Where each moved file is, and its other place.
        self._places: dict[str, str] = {}

    def watch(self, paths: Iterable[str]) -> None:
        """Record the files' inodes on disk, where recovery after a crash can read them."""
        marks = {path: (stat.st_ino, stat.st_mtime_ns) for path in paths if (stat := self._stat(path))}
        write_atomically(self._file, json.dumps(marks).encode())

    def find(self, is_closed: Callable[[Path], bool]) -> list[str]:
        """Return the new paths of the watched files that have moved. Folders that `is_closed` are not searched."""
        try:
            marks: dict[str, list[int]] = json.loads(self._file.read_text())
        except (OSError, ValueError):
            return []
        gone = {mark[0]: path for path, mark in marks.items() if not (s := self._stat(path)) or s.st_ino != mark[0]}
        found, folders = [], [""]
        while gone and folders:
            folder = folders.pop()
            with suppress(OSError):
                for entry in list(os.scandir(self._root / folder)):
                    stat, is_folder = entry.stat(follow_symlinks=False), entry.is_dir(follow_symlinks=False)
                    path, old = folder + entry.name + "/" * is_folder, gone.get(stat.st_ino)
                    if old and (entry.name == Path(old).name or stat.st_mtime_ns == marks[old][1]):
                        self._places[path] = gone.pop(stat.st_ino)
                        found.append(path)
                    elif is_folder and entry.name != ".git" and path not in marks and not is_closed(Path(entry)):
                        folders.append(path)
        return found

    def follow_renames(self, list_tracked: Callable[[], Collection[str]]) -> list[str]:
        """Move excluded files along when a folder's rename is undone or redone. Return their new paths."""
        if not self._places:
            return []
        tracked = {folder for path in list_tracked() for folder in with_folders(path)}
        arrived = []
        for here, there in list(self._places.items()):
            left, entered = _renamed_folders(here, there)
            if left not in tracked and entered in tracked and not self._stat(there):
                with suppress(OSError):
                    os.renames(self._root / here, self._root / there)
                    del self._places[here]
                    self._places[there] = here
                    arrived.append(there)
        return arrived

    def _stat(self, path: str) -> os.stat_result | None:
        try:
            return os.lstat(self._root / path)
        except OSError:
            return None


def _renamed_folders(one: str, other: str) -> tuple[str, str]:
    """Return the folders that differ. For app/var/db and web/var/db, these are app/ and web/."""
    first, second = Path(one).parent, Path(other).parent
    while first.name and first.name == second.name:
        first, second = first.parent, second.parent
    return f"{first}/", f"{second}/"
