"""The linked git work trees in which a local run attempts several stories at once. They last for one run."""

import os
import shutil
import stat
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ralph_bot.errors import BadInput
from ralph_bot.workspace.checkout import STORY_TREE, Checkout
from ralph_bot.workspace.git_snapshot import GitSnapshot
from ralph_bot.workspace.recoverable import RecoverableWorkspace


class _StoryWorkspace(RecoverableWorkspace):
    def _take_git_snapshot(self) -> GitSnapshot:
        # Ralph commits other stories while this agent runs, so restoring a branch from here could drop a commit.
        return GitSnapshot(self.git, self.git_dir, self._start, with_branches=False)

    def restore_git_state(self) -> None:
        _link(self.path, self.git_dir)
        super().restore_git_state()


class StoryTree(Checkout):
    @cached_property
    def workspace(self) -> RecoverableWorkspace:
        return _StoryWorkspace(self.root, self.folder)


class StoryTrees:
    """The trees of one checkout.

    They are outside it, because tools look for packages and settings in parent folders, and some skip any path with
    `.git` in it. They are not in a temporary folder, because unfinished work must outlast a power cut.
    """

    def __init__(self, checkout: Checkout, folder: Path) -> None:
        self._checkout, self._folder = checkout, folder

    @staticmethod
    def folder_for(checkout: Checkout) -> Path:
        """Create the folder for the checkout's trees. Raises BadInput if that is not possible."""
        home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state").resolve()
        folder, advice = home / "ralph", "Set XDG_STATE_HOME to another folder, or set `parallel_stories = 1`."
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(f"{folder} cannot be made for the work trees ({error.strerror}). {advice}") from error
        return folder / f"{STORY_TREE}{checkout.id}"

    def add(self, number: int, commit: str) -> StoryTree:
        """Add a tree with no files. Its first attempt checks them out."""
        path = self._folder / f"{self._folder.name}-{number}"
        self._checkout.git("worktree", "add", "--quiet", "--force", "--detach", "--no-checkout", str(path), commit)
        return StoryTree(path)

    def git_dirs(self) -> list[Path]:
        """Return the git folder of each tree, even if its files are gone."""
        return sorted((self._checkout.common_dir / "worktrees").glob(f"{self._folder.name}-*"))

    def reopen(self, git_dir: Path) -> StoryTree | None:
        """Return the tree that an interrupted run has left, if its folder is still there."""
        if not (path := self._folder / git_dir.name).is_dir():
            return None
        _link(path, git_dir)
        return StoryTree(path)

    def remove_all(self) -> list[Path]:
        """Remove the trees, and return what could not be removed. `git worktree prune` would also affect the user's."""
        folders = [self._folder, *self.git_dirs()]
        for folder in folders:
            _remove(folder)
        with suppress(OSError):
            (self._checkout.common_dir / "worktrees").rmdir()
        return [folder for folder in folders if folder.exists()]


def _link(root: Path, git_dir: Path) -> None:
    """Write the tree's `.git` file again. If the agent removed it, git would use another repository or none."""
    pointer = root / ".git"
    if pointer.is_dir() and not pointer.is_symlink():
        _remove(pointer)
    pointer.unlink(missing_ok=True)
    pointer.write_bytes(b"gitdir: %b\n" % os.fsencode(git_dir))


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    # Some package managers, such as Go's, make their folders read-only.
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)
