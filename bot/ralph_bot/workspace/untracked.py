"""The files in a work tree that git does not track: which stay out of a change, and which may be removed."""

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
        """`own` is a folder for what must outlast a killed run."""
        self._root, self._own = root, own
        self._excludes, self._moves, self._empty_folders = (
            Excludes(root, own),
            MovedFiles(root, own),
            EmptyFolders(root, own),
        )
        # One git that ignores what is left out, and one that does not.
        self.git = Git(root, f"core.excludesFile={self._excludes.excludes}")
        self._git_without_excludes = Git(root, f"core.excludesFile={self._excludes.usual}")
        self._ignored_before: set[str] = set()

    def protect_user_files(self) -> None:
        """From a person. Their untracked files and empty folders stay until it is given back."""
        self.release_user_files()
        self.exclude_untracked()
        folders = self.git.paths(*_UNTRACKED, "--directory")
        self._empty_folders.note(folders, self.ignored() if folders else ())

    def recall(self) -> None:
        """What a killed run knew of the person's files."""
        self._excludes.recall()
        self._empty_folders.recall()

    def release_user_files(self) -> None:
        self._excludes.become(())
        self._moves.watch(())
        self._empty_folders.note(())

    def follow_moves(self) -> None:
        """What is left out stays so where someone has moved it."""
        self._keep_out(self._moves.find(is_installed))

    def _keep_out(self, paths: list[str]) -> None:
        self._ignored_before.update(paths)
        self._excludes.add(paths)

    def follow_renames(self) -> None:
        """After git has changed the tracked files, and so may have renamed a folder."""
        self._keep_out(self._moves.follow_renames(lambda: self.git.paths("ls-files")))

    def exclude_untracked(self, but: Iterable[str] = ()) -> None:
        """What lies here now, such as the products of `setup`, stays on disk and out of every change."""
        wanted = set(but)
        paths = self.git.paths(*_UNTRACKED, "--directory", "--no-empty-directory")
        self._excludes.add(path for path in self._expand_folders(paths, self.git) if path not in wanted)

    def _expand_folders(self, untracked: list[str], git: Git) -> list[str]:
        """Folders file by file, so that what the agent adds to one still counts. Installed dependencies stay whole."""
        if not any(path.endswith("/") for path in untracked):
            return untracked
        whole = tuple(path for path in untracked if is_installed(self._root / path))
        return [*whole, *(path for path in git.paths(*_UNTRACKED) if not path.startswith(whole))]

    def exposed(self) -> list[str]:
        """What is left out, but a `!` in some .gitignore lets in again: that outranks every file of excludes."""
        return list(filter(self._excludes.covers, self.list_paths())) if self._excludes.paths else []

    def list_paths(self) -> list[str]:
        return self.git.paths(*_UNTRACKED)

    def list_with_excluded(self) -> list[str]:
        return self._git_without_excludes.paths(*_UNTRACKED)

    def ignored(self) -> list[str]:
        """An ignored folder is named in place of its files."""
        paths = self.git.paths(*_UNTRACKED, "--ignored", "--directory")
        # Git also names a folder that is not ignored itself but holds only ignored files.
        parents = {f"{parent}/" for path in paths for parent in Path(path).parents}
        return [path for path in paths if path not in parents]

    def record_existing_files(self) -> None:
        """What lies here now stays out of the change whatever becomes of .gitignore, or a .env could be committed."""
        options = ("--ignored=matching", "--untracked-files=normal", "--ignore-submodules=all", "--no-renames")
        # What the last attempt left out stays so until this has its answer, for the run may be ended meanwhile.
        entries = self._git_without_excludes.paths("status", "--porcelain", *options, env={"GIT_OPTIONAL_LOCKS": "0"})
        ignored, untracked = ([entry[3:] for entry in entries if entry.startswith(mark)] for mark in ("!!", "??"))
        self._ignored_before = {*ignored, *self._expand_folders(untracked, self._git_without_excludes)}
        self._excludes.become(self._ignored_before)
        self._moves.watch(self._ignored_before)

    def set_aside_newly_ignored(self, but: Iterable[str] = ()) -> list[str]:
        """They would not be committed, so the gates must not see them. Installed dependencies stay."""
        staying = self._ignored_before | set(but)
        moved = [
            path
            for path in self.ignored()
            if staying.isdisjoint(with_folders(path))
            and not (path.endswith("/") and any(old.startswith(path) for old in staying))
            and not is_installed(self._root / path)
        ]
        if moved:
            (self._own / "aside").mkdir(exist_ok=True)
            aside = Path(tempfile.mkdtemp(dir=self._own / "aside"))
            for path in moved:
                (aside / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(self._root / path, aside / path)
        return moved

    def clean(self) -> None:
        """Remove what no commit would hold and nothing ignores, such as empty folders."""
        empty = self._empty_folders.untouched()
        if not empty.issuperset(self.git.paths(*_UNTRACKED, "--directory")):
            spared = (f"--exclude={pattern_for(path)}" for path in (*self.exposed(), *empty))
            self.git("clean", "--quiet", "--force", "--force", "-d", *spared)
        self._empty_folders.recreate()


def is_installed(path: Path) -> bool:
    """Whether it holds dependencies, which are slow to replace and are not the project's own code."""
    return path.name in _INSTALLED or any(os.path.exists(path / name) for name in _INSTALLED_HOLDS)
