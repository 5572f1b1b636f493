"""Turns the files that a process may see into bubblewrap's arguments."""

import os
import shutil
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

# Ralph's own files are under this folder in the sandbox.
OWN = Path("/run/ralph")
_MAX_LINKS = 40


class Mount(NamedTuple):
    path: Path
    # None for a folder that is hidden.
    source: Path | None
    is_writable: bool = False
    # Whether it shows something other than what the machine has at that path.
    is_substitute: bool = True


class Mounts:
    """A deeper path takes precedence over the folders above it, and a later call over an earlier one."""

    def __init__(self) -> None:
        self._mounts: dict[Path, Mount] = {}
        # The symbolic links on the way to what is shown, each with its target.
        self.links: dict[Path, str] = {}
        # The machine's own paths of the files that `mask` has covered.
        self.masked: list[Path] = []

    def show(self, path: Path, *, writable: bool = False) -> None:
        """Show the machine's file or folder at its own path, if it exists."""
        if os.path.exists(path):
            real = self._follow(path)
            self._mounts[real] = Mount(real, real, writable, is_substitute=False)

    def substitute(self, path: Path, source: Path, *, writable: bool = False) -> None:
        real = self._follow(path)
        self._mounts[real] = Mount(real, source, writable)

    def hide(self, path: Path) -> None:
        if os.path.exists(path) and self._shows(real := path.resolve()):
            self._mounts[real] = Mount(real, None if real.is_dir() else Path(os.devnull))

    def mask(self, path: Path, source: Path, empty_file: Path) -> None:
        """Show an empty file at the path, where another mount would show `source`."""
        self._mounts[path] = Mount(path, empty_file)
        self.masked.append(source)

    def entries(self) -> list[Mount]:
        """Return the mounts, with each folder before what is in it."""
        return sorted(self._mounts.values(), key=lambda mount: len(mount.path.parts))

    def writable(self) -> list[tuple[Path, Path]]:
        return [(mount.path, mount.source) for mount in self.entries() if mount.source and mount.is_writable]

    def source_of(self, path: str) -> str:
        """Return where the machine has what the sandbox shows at this path."""
        real = Path(os.path.realpath(path))
        if (mount := self._mounts.get(real) or self._above(real)) and mount.source and mount.is_substitute:
            return str(mount.source / real.relative_to(mount.path))
        return path

    def has_any_in(self, folder: Path) -> bool:
        return any(f"{path}/".startswith(f"{folder}/") for path in self._mounts)

    def arguments(self) -> list[str]:
        arguments, hidden = ["--proc", "/proc", "--dev", "/dev"], []
        for path, source, is_writable, is_substitute in self.entries():
            if source is None:
                arguments += ["--tmpfs", str(path)]
                hidden.append(path)
            elif is_substitute or is_writable or not self._shows_read_only(path):
                self._make_room(path, source.is_dir())
                arguments += ["--bind" if is_writable else "--ro-bind", str(source), str(path)]
        for path, target in self.links.items():
            if not self._shows(path) and path not in self._mounts:
                self._make_room(path, None)
                arguments += ["--symlink", target, str(path)]
        return [*arguments, *(word for path in (*hidden, "/") for word in ("--remount-ro", str(path)))]

    def _follow(self, path: Path) -> Path:
        """Return the real path, and note the symbolic links on the way, which the sandbox must have too."""
        self.links.update(_links_to(path))
        return Path(os.path.realpath(path))

    def _above(self, path: Path) -> Mount | None:
        return next((self._mounts[folder] for folder in path.parents if folder in self._mounts), None)

    def _shows(self, path: Path) -> bool:
        return (above := self._above(path)) is not None and not above.is_substitute

    def _shows_read_only(self, path: Path) -> bool:
        return (above := self._above(path)) is not None and not (above.is_substitute or above.is_writable)

    def _make_room(self, path: Path, is_folder: bool | None) -> None:
        if (above := self._above(path)) and above.source and above.is_substitute and above.is_writable:
            clear_path(above.source, path.relative_to(above.path), is_folder)


def clear_path(root: Path, relative: Path, is_folder: bool | None) -> None:
    """Remove what an earlier process left in the way of a folder, a file or (with None) a link.

    Otherwise a symbolic link there could make bubblewrap or Ralph write outside `root`.
    """
    for step in (*reversed(relative.parents[:-1]), relative):
        path, wants_folder = root / step, is_folder if step == relative else True
        if path.is_dir() and not path.is_symlink():
            if not wants_folder:
                shutil.rmtree(path)
        elif path.is_symlink() or not (wants_folder is False and path.is_file()):
            path.unlink(missing_ok=True)


def _links_to(path: Path, depth: int = 0) -> Iterator[tuple[Path, str]]:
    # This runs for every mount of every process, and strings are several times quicker than `Path.parents`.
    for step in accumulate(path.parts, os.path.join):
        if depth < _MAX_LINKS and os.path.islink(step):
            folder, name = os.path.split(step)
            link, target = Path(os.path.realpath(folder), name), os.readlink(step)
            yield link, target
            yield from _links_to(Path(os.path.normpath(link.parent / target)), depth + 1)


def is_inside(path: Path, folders: Iterable[Path]) -> bool:
    """Return whether the path, or any symbolic link on the way to it, lies in one of the folders."""
    steps = (Path(os.path.realpath(path)), *(link for link, _ in _links_to(path)))
    return any(step.is_relative_to(folder) for folder in folders for step in steps)
