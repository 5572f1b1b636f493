"""Turns the files that a process may see into bubblewrap's arguments."""

import os
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

# Ralph's own files are under this folder in the sandbox.
OWN = Path("/run/ralph")
_MAX_LINKS = 40


@dataclass(frozen=True)
class _Mount:
    option: str
    # None for a folder that is hidden.
    source: Path | None
    # Whether it shows something other than what the machine has at that path.
    is_substitute: bool


class Mounts:
    """A deeper path takes precedence over the folders above it, and a later call over an earlier one."""

    def __init__(self) -> None:
        self._mounts: dict[Path, _Mount] = {}
        # The symbolic links on the way to what is shown, each with its target.
        self.links: dict[Path, str] = {}
        # The machine's own paths of the files that `mask` has covered.
        self.masked: list[Path] = []

    def show(self, path: Path, *, writable: bool = False) -> None:
        """Show the machine's file or folder at its own path, if it exists."""
        if os.path.exists(path):
            real = self._follow(path)
            self._mounts[real] = _Mount("--bind" if writable else "--ro-bind", real, False)

    def substitute(self, path: Path, source: Path, *, writable: bool = False) -> None:
        self._mounts[self._follow(path)] = _Mount("--bind" if writable else "--ro-bind", source, True)

    def hide(self, path: Path) -> None:
        if os.path.exists(path) and self._shows(real := path.resolve()):
            self._mounts[real] = _Mount("--ro-bind", None if real.is_dir() else Path(os.devnull), True)

    def mask(self, path: Path, source: Path, empty_file: Path) -> None:
        """Show an empty file at the path, where another mount would show `source`."""
        self._mounts[path] = _Mount("--ro-bind", empty_file, True)
        self.masked.append(source)

    def entries(self) -> Iterator[tuple[Path, Path | None, bool]]:
        """Yield each path with what it shows, and whether it is writable. A folder comes before what is in it."""
        for path, mount in sorted(self._mounts.items(), key=lambda item: len(item[0].parts)):
            yield path, mount.source, mount.option == "--bind"

    def writable(self) -> list[tuple[Path, Path]]:
        return [(path, source) for path, source, is_writable in self.entries() if source and is_writable]

    def source_of(self, path: str) -> str:
        """Return where the machine has what the sandbox shows at this path."""
        real = Path(os.path.realpath(path))
        folder, mount = (real, self._mounts[real]) if real in self._mounts else self._above(real) or (real, None)
        return str(mount.source / real.relative_to(folder)) if mount and mount.source and mount.is_substitute else path

    def has_any_in(self, folder: Path) -> bool:
        return any(f"{path}/".startswith(f"{folder}/") for path in self._mounts)

    def arguments(self) -> list[str]:
        arguments, hidden = ["--proc", "/proc", "--dev", "/dev"], []
        for path, mount in sorted(self._mounts.items(), key=lambda item: len(item[0].parts)):
            if mount.source is None:
                arguments += ["--tmpfs", str(path)]
                hidden.append(path)
            elif not self._is_redundant(path, mount):
                self._make_room(path, mount.source.is_dir())
                arguments += [mount.option, str(mount.source), str(path)]
        for path, target in self.links.items():
            if not self._shows(path) and path not in self._mounts:
                self._make_room(path, None)
                arguments += ["--symlink", target, str(path)]
        return [*arguments, *(word for path in (*hidden, "/") for word in ("--remount-ro", str(path)))]

    def _follow(self, path: Path) -> Path:
        """Return the real path, and note the symbolic links on the way, which the sandbox must have too."""
        self.links.update(_links_to(path))
        return Path(os.path.realpath(path))

    def _above(self, path: Path) -> tuple[Path, _Mount] | None:
        return next(((folder, self._mounts[folder]) for folder in path.parents if folder in self._mounts), None)

    def _shows(self, path: Path) -> bool:
        return (above := self._above(path)) is not None and not above[1].is_substitute

    def _is_redundant(self, path: Path, mount: _Mount) -> bool:
        above = self._above(path)
        return bool(
            above
            and not (mount.is_substitute or above[1].is_substitute)
            and above[1].option == "--ro-bind" == mount.option
        )

    def _make_room(self, path: Path, is_folder: bool | None) -> None:
        if (
            (above := self._above(path))
            and (mount := above[1]).is_substitute
            and mount.source
            and mount.option == "--bind"
        ):
            clear_path(mount.source, path.relative_to(above[0]), is_folder)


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
