"""Decides which untracked files stay out of a change, and which may be removed."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ralph_bot.git.command import Git
from ralph_bot.workspace.empty_folders import EmptyFolders
from ralph_bot.workspace.excludes import Excludes, pattern_for, with_folders
from ralph_bot.workspace.moved_files import MovedFiles

_UNTRACKED = ("ls-files", "--others", "--exclude-standard")
_INSTALLED = ("node_modules", ".venv", "venv", "vendor", ".tox", ".nox", ".yarn")
# A virtual environment, and Cargo's target folder, which Cargo itself keeps true to the sources.
_INSTALLED_HOLDS = ("pyvenv.cfg", ".rustc_info.json")


class UntrackedFiles:
    def __init__(self, root: Path, own: Path) -> None:
        """`own` is a folder for the records that must survive a killed run."""
        self._root, self._own = root, own
        self._excludes, self._moves = Excludes(root, own), MovedFiles(root, own)
        self._empty_folders = EmptyFolders(root, own)
        # The first of these ignores the excluded files, and the second does not.
        self.git = Git(root, f"core.excludesFile={self._excludes.excludes}")
        self._git_without_excludes = Git(root, f"core.excludesFile={self._excludes.usual}")
        self._ignored_before: set[str] = set()

    def protect_user_files(self) -> None:
        """Protect the user's untracked files and empty folders from cleanup."""
        self.release_user_files()
        self.exclude_untracked()
        folders = self.git.paths(*_UNTRACKED, "--directory")
        self._empty_folders.note(folders, self.ignored() if folders else ())

    def recall(self) -> None:
        """Load what a killed run had recorded about the user's files."""
        self._excludes.recall()
        self._empty_folders.recall()

    def release_user_files(self) -> None:
        self._excludes.replace(())
        self._moves.watch(())
        self._empty_folders.note(())

    def follow_moves(self) -> None:
        """Keep excluded files excluded after someone has moved them."""
        self._keep_out(self._moves.find(is_installed))

    def _keep_out(self, paths: list[str]) -> None:
        self._ignored_before.update(paths)
        self._excludes.add(paths)

    def follow_renames(self) -> None:
        """Move excluded files along after git has changed the tracked files, which may rename a folder."""
        self._keep_out(self._moves.follow_renames(lambda: self.git.paths("ls-files")))

    def exclude_untracked(self, but: Iterable[str] = ()) -> None:
        """Exclude the current untracked files, such as those that `setup` made, from every change."""
        wanted = set(but)
        paths = self.git.paths(*_UNTRACKED, "--directory", "--no-empty-directory")
        self._excludes.add(path for path in self._expand_folders(paths, self.git) if path not in wanted)

    def _expand_folders(self, untracked: list[str], git: Git) -> list[str]:
        """List folders file by file, so that what the agent adds to one counts. Dependencies stay whole."""
        if not any(path.endswith("/") for path in untracked):
            return untracked
        whole = tuple(path for path in untracked if is_installed(self._root / path))
        return [*whole, *(path for path in git.paths(*_UNTRACKED) if not path.startswith(whole))]

    def exposed(self) -> list[str]:
        """Return the excluded files that a `!` in some .gitignore includes again, which overrides the excludes."""
        return list(filter(self._excludes.covers, self.list_paths())) if self._excludes.paths else []

    def list_paths(self) -> list[str]:
        return self.git.paths(*_UNTRACKED)

    def list_with_excluded(self) -> list[str]:
        return self._git_without_excludes.paths(*_UNTRACKED)

    def ignored(self) -> list[str]:
        """Return the ignored paths. An ignored folder is listed in place of its files."""
        paths = self.git.paths(*_UNTRACKED, "--ignored", "--directory")
        # Git also names a folder that is not ignored itself but holds only ignored files.
        parents = {f"{parent}/" for path in paths for parent in Path(path).parents}
        return [path for path in paths if path not in parents]

    def record_existing_files(self) -> None:
        """Exclude the untracked files that exist now, so that a change to .gitignore cannot commit a .env."""
        options = ("--ignored=matching", "--untracked-files=normal", "--ignore-submodules=all", "--no-renames")
        # The last attempt's exclusions stay until this command returns, because the run may be killed meanwhile.
        entries = self._git_without_excludes.paths("status", "--porcelain", *options, env={"GIT_OPTIONAL_LOCKS": "0"})
        ignored, untracked = ([entry[3:] for entry in entries if entry.startswith(mark)] for mark in ("!!", "??"))
        self._ignored_before = {*ignored, *self._expand_folders(untracked, self._git_without_excludes)}
        self._excludes.replace(self._ignored_before)
        self._moves.watch(self._ignored_before)

    def set_aside_newly_ignored(self, but: Iterable[str] = ()) -> list[str]:
        """Move new ignored files away, since they would not be committed. Installed dependencies stay."""
        staying = self._ignored_before | set(but)
        moved = [
            path
            for path in self.ignored()
            if staying.isdisjoint(with_folders(path))
            and not (path.endswith("/") and any(old.startswith(path) for old in staying))
            and not is_installed(self._root / path)
        ]
        self.set_aside(moved)
        return moved

    def set_aside(self, paths: Iterable[str]) -> Path | None:
        """Move files out of the work tree, into a new folder under `aside`, and return that folder."""
        if moved := list(paths):
            (self._own / "aside").mkdir(exist_ok=True)
            aside = Path(tempfile.mkdtemp(dir=self._own / "aside"))
            for path in moved:
                (aside / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(self._root / path, aside / path)
            return aside
        return None

    def clean(self) -> None:
        """Remove what is neither tracked nor ignored, such as empty folders."""
        empty = self._empty_folders.untouched()
        if not empty.issuperset(self.git.paths(*_UNTRACKED, "--directory")):
            spared = (f"--exclude={pattern_for(path)}" for path in (*self.exposed(), *empty))
            self.git("clean", "--quiet", "--force", "--force", "-d", *spared)
        self._empty_folders.recreate()


def is_installed(path: Path) -> bool:
    """Return whether the folder holds installed dependencies, which are slow to replace."""
    return path.name in _INSTALLED or any(os.path.exists(path / name) for name in _INSTALLED_HOLDS)
