"""Ignored files that builds and tests write. Left in place, they let one tree run another tree's code."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ralph_bot.workspace.untracked import is_installed
from ralph_bot.workspace.work_tree import Workspace

# Written at any time by a program of the user's.
_EDITORS = (".idea", ".vscode", ".DS_Store")


class Outputs:
    """The ignored files written since the work began. Installed dependencies are not among them."""

    def __init__(self, workspace: Workspace, attic: Path) -> None:
        self._workspace, self._attic = workspace, attic
        self._hidden: set[Path] = set()
        # Whether any was more than a cache, so that something may have to be built again.
        self.held_a_build = False

    def hide(self) -> None:
        root = self._workspace.path
        for path in list(self._written()):
            self.held_a_build = self.held_a_build or "cache" not in path.as_posix().lower()
            if path in self._hidden:
                (root / path).unlink()
            else:
                self._hidden.add(path)
                _move(root / path, self._attic / path)
            with suppress(OSError):
                for folder in path.parents[:-1]:
                    (root / folder).rmdir()

    def bring_back(self) -> None:
        for path in self._hidden:
            _move(self._attic / path, self._workspace.path / path)

    def _written(self) -> Iterator[Path]:
        root = self._workspace.path
        for name in self._workspace.loose.ignored():
            for path in _files(root / name):
                if path.lstat().st_ctime_ns > self._workspace.began:
                    yield path.relative_to(root)


@contextmanager
def outputs_hidden(workspace: Workspace) -> Iterator[Outputs]:
    """They come back afterwards: on a laptop one of them may be a database of the user's that a test touched."""
    attic = Path(tempfile.mkdtemp(prefix="outputs-", dir=workspace.git_dir / "ralph"))
    outputs = Outputs(workspace, attic)
    try:
        outputs.hide()
        yield outputs
    finally:
        outputs.bring_back()
        shutil.rmtree(attic)


def bring_back_after_a_crash(workspace: Workspace) -> None:
    """What a killed run had hidden. A file that has been made anew meanwhile is not replaced."""
    for attic in (workspace.git_dir / "ralph").glob("outputs-*"):
        for path in list(_files(attic)):
            if not os.path.lexists(home := workspace.path / path.relative_to(attic)):
                _move(path, home)
        # Kept, but not brought back a second time.
        attic.rename(attic.with_name(f"left-{attic.name}"))


def forget_bytecode(root: Path, paths: Iterable[str]) -> None:
    """Python trusts bytecode whose source has the same size and was written in the same second."""
    for source in (root / path for path in paths if path.endswith(".py")):
        cache = source.parent / "__pycache__"
        for compiled in cache.glob("*.pyc") if cache.resolve().is_relative_to(root.resolve()) else ():
            if compiled.name.startswith(f"{source.stem}."):
                compiled.unlink()


def _files(path: Path) -> Iterator[Path]:
    if is_installed(path) or path.name in _EDITORS or not os.path.lexists(path):
        return
    if path.is_symlink() or not path.is_dir():
        yield path
    elif os.access(path, os.R_OK | os.W_OK | os.X_OK) and not (path / ".git").exists():
        for child in path.iterdir():
            yield from _files(child)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)
