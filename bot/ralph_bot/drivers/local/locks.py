"""Allows one run for each work tree and each branch, and none while git has locked either.

The kernel releases Ralph's locks when their process dies. Git's are files, which stay.
"""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path

from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.errors import BadInput
from ralph_bot.git.command import explain_lock
from ralph_bot.git.lock_files import lasting, running_git
from ralph_bot.model import digest


@contextlib.contextmanager
def work_tree_lock(checkout: Checkout) -> Iterator[None]:
    advice = "Wait for it or stop it; for a second loop, use `git worktree add`."
    with _held(checkout.folder / "lock", "in this work tree", advice):
        yield


@contextlib.contextmanager
def branch_lock(checkout: Checkout, branch: str) -> Iterator[None]:
    """Lock the branch. Git cannot tell that it is in use, because the person may switch away from it."""
    path = checkout.common_dir / "ralph" / "branches" / digest(branch)
    with _held(path, f"on {branch} in another work tree", "Give this plan another `branchName`."):
        check_git_locks(checkout, branch)
        yield


def check_git_locks(checkout: Checkout, branch: str) -> None:
    """Raise BadInput if git has locked the index, HEAD or the branch, since no work could be delivered."""
    locks = [
        checkout.git_dir / "index.lock",
        checkout.git_dir / "HEAD.lock",
        checkout.common_dir / f"refs/heads/{branch}.lock",
    ]
    if found := lasting(locks):
        raise BadInput("\n".join(explain_lock(str(lock), running_git([checkout.root])) for lock in found))


def is_running(checkout: Checkout) -> bool:
    return is_locked(checkout.folder)


def is_locked(folder: Path) -> bool:
    try:
        with (folder / "lock").open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


@contextlib.contextmanager
def _held(path: Path, where: str, advice: str) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        # `ralph status` holds it for an instant to see whether it is free.
        for pause in (0.05, 0.15, 0):
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(pause)
        else:
            raise BadInput(f"Ralph is already running {where} (process {path.read_text().strip()}). {advice}")
        file.truncate(0)
        print(os.getpid(), file=file, flush=True)
        yield
