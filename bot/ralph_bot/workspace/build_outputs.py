"""Hides the ignored files that builds and tests write, so that one tree cannot run another tree's code."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ralph_bot.workspace.untracked import is_installed
from ralph_bot.workspace.work_tree import Workspace

# The user's editor or desktop may write these at any time.
_EDITORS = (".idea", ".vscode", ".DS_Store")
# A build in one of these may be left from other code. `lib` and `bin` count only where git ignores the whole folder.
_BUILD_FOLDERS = frozenset(("dist", "build", "_build", "out", "target", "obj", ".next", ".nuxt", ".svelte-kit"))
_WHOLE_BUILD_FOLDERS = ("/lib/", "/bin/")


def is_cache(path: str) -> bool:
    """Return whether a tool makes the file again when it needs it, as in `__pycache__` or `.pytest_cache`."""
    return any(name == "__pycache__" or (name.startswith(".") and "cache" in name.lower()) for name in path.split("/"))


class BuildOutputs:
    """The ignored files written since the work began, and older builds if wanted, but no installed dependencies."""

    def __init__(self, workspace: Workspace, backup: Path, hides_older_builds: bool) -> None:
        self._workspace, self._backup = workspace, backup
        self._hides_older_builds = hides_older_builds
        self._hidden: set[Path] = set()
        self._older: set[Path] = set()
        # Whether any was more than a cache, so that something may have to be built again.
        self.held_a_build = False

    def hide(self) -> None:
        root = self._workspace.path
        for path in list(self._outputs()):
            self.held_a_build = self.held_a_build or not is_cache(path.as_posix())
            if path in self._hidden:
                (root / path).unlink()
            else:
                self._hidden.add(path)
                _move(root / path, self._backup / path)
            with suppress(OSError):
                for folder in path.parents[:-1]:
                    (root / folder).rmdir()

    def restore(self) -> None:
        for path in self._hidden:
            _move(self._backup / path, self._workspace.path / path)

    def restore_older_builds(self) -> bool:
        """Put the older builds back for the rest of the attempt, and return whether there were any."""
        self.hide()
        older, self._older = self._older, set()
        for path in older:
            _move(self._backup / path, self._workspace.path / path)
        self._hidden -= older
        self._workspace.needed_builds |= older
        return bool(older)

    def _outputs(self) -> Iterator[Path]:
        root = self._workspace.path
        for name in self._workspace.untracked.ignored():
            hides_older = self._hides_older_builds and _is_build(name)
            for file in _files(root / name):
                if (path := file.relative_to(root)) in self._workspace.needed_builds:
                    continue
                status, began = file.lstat(), self._workspace.began
                # Hiding a file changes its ctime, so an older build is known by its mtime.
                if hides_older and status.st_mtime_ns <= began and path not in self._hidden:
                    self._older.add(path)
                if status.st_ctime_ns > began or hides_older:
                    yield path


@contextmanager
def outputs_hidden(workspace: Workspace, older_builds_too: bool = False) -> Iterator[BuildOutputs]:
    """Hide the outputs, and restore them afterwards: one may be a user's database that a test touched."""
    backup = Path(tempfile.mkdtemp(prefix="outputs-", dir=workspace.git_dir / "ralph"))
    outputs = BuildOutputs(workspace, backup, older_builds_too)
    try:
        outputs.hide()
        yield outputs
    finally:
        outputs.restore()
        shutil.rmtree(backup)


def restore_after_crash(workspace: Workspace) -> None:
    """Restore the outputs that a killed run had hidden. A file that was created again is not replaced."""
    for backup in (workspace.git_dir / "ralph").glob("outputs-*"):
        for path in list(_files(backup)):
            if not os.path.lexists(home := workspace.path / path.relative_to(backup)):
                _move(path, home)
        # The folder is kept under another name, so that it is not restored a second time.
        backup.rename(backup.with_name(f"left-{backup.name}"))


def forget_bytecode(root: Path, paths: Iterable[str]) -> None:
    """Delete cached bytecode, which Python trusts if the source has the same size and the same mtime second."""
    for source in (root / path for path in paths if path.endswith(".py")):
        cache = source.parent / "__pycache__"
        for compiled in cache.glob("*.pyc") if cache.resolve().is_relative_to(root.resolve()) else ():
            if compiled.name.startswith(f"{source.stem}."):
                compiled.unlink()


def _is_build(name: str) -> bool:
    is_in_a_build_folder = not _BUILD_FOLDERS.isdisjoint(name.split("/")[:-1])
    return is_in_a_build_folder or f"/{name}".endswith((*_WHOLE_BUILD_FOLDERS, ".tsbuildinfo"))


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
