"""The lock files with which git guards its index and refs, and the processes that may hold them."""

import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

# An editor's background `git status` holds the index for an instant.
_BRIEF_SECONDS = 1
_POLL_SECONDS = 0.1
# Commands that can run for hours, and lock nothing.
_READ_ONLY = {
    *("blame", "cat-file", "check-attr", "check-ignore", "credential-cache--daemon", "daemon", "diff", "difftool"),
    *("fsmonitor--daemon", "grep", "help", "log", "shortlog", "show"),
}
_TAKES_A_VALUE = ("-c", "-C", "--git-dir", "--work-tree")


class LockFiles:
    def __init__(self, root: Path, git_dir: Path, common_dir: Path) -> None:
        self._root, self._git_dir, self._common_dir = root.resolve(), git_dir.resolve(), common_dir.resolve()
        self.of_work_tree = [self._git_dir / "index.lock", self._git_dir / "HEAD.lock"]

    def of_branch(self, branch: str) -> Path:
        return self._common_dir / "refs/heads" / f"{branch}.lock"

    def of_all_branches(self) -> set[Path]:
        return set((self._common_dir / "refs/heads").rglob("*.lock"))

    def holder(self, lock: Path) -> int | None:
        """Return the id of a running git that may hold the lock.

        A lock names no process, and `git commit` closes it while the editor is open. So any git counts that works
        where it could have made the lock, except one that started Ralph.
        """
        places = {self._root, self._git_dir}
        if lock not in self.of_work_tree:
            links = self._common_dir.glob("worktrees/*/gitdir")
            linked = ((link.parent / os.fsdecode(link.read_bytes()).strip()).resolve().parent for link in links)
            places |= {self._common_dir, self._common_dir.parent, *linked}
        ancestors = psutil.Process().parents()
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                is_here = process.name() == "git" and Path(process.cwd()) in places
                if is_here and process not in ancestors and _subcommand(process.cmdline()) not in _READ_ONLY:
                    return process.pid
        return None

    def remove_abandoned(self, locks: Iterable[Path]) -> None:
        """Remove these locks. One that a running git may hold is waited for, until it is released or that git ends."""
        for lock in lasting(locks):
            is_announced = False
            while os.path.lexists(lock):
                if (holder := self.holder(lock)) is None:
                    lock.unlink(missing_ok=True)
                    break
                if not is_announced:
                    waiting = f"Waiting for git (process {holder}), which may hold {lock}. Finish or stop that command."
                    print(waiting, file=sys.stderr, flush=True)
                    is_announced = True
                time.sleep(_POLL_SECONDS)


def lasting(locks: Iterable[Path]) -> list[Path]:
    """Return the locks that exist, and are not released within a moment."""
    found, deadline = list(locks), time.monotonic() + _BRIEF_SECONDS
    while (found := list(filter(os.path.lexists, found))) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return found


def _subcommand(command_line: list[str]) -> str:
    words = iter(command_line[1:])
    for word in words:
        if word in _TAKES_A_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            return word
    return ""
