"""Allows one run for each work tree and each branch, and none while git has locked either.

The kernel releases Ralph's locks when their process dies. Git's are files, which stay.
"""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path

from ralph_bot.errors import BadInput
from ralph_bot.git.command import explain_lock
from ralph_bot.git.lock_files import LockFiles, lasting
from ralph_bot.local.heartbeat import ended_at
from ralph_bot.model import digest
from ralph_bot.store.local_file import Records
from ralph_bot.workspace.checkout import Checkout


@contextlib.contextmanager
def work_tree_lock(checkout: Checkout) -> Iterator[None]:
    advice = "Wait for it or stop it; for a second loop, use `git worktree add`."
    with _held(checkout.folder / "lock", "in this work tree", advice):
        crashed = Records(checkout.folder).detached()
        check_git_locks(checkout, crashed.branch if crashed else None, after_crash=crashed is not None)
        yield


@contextlib.contextmanager
def branch_lock(checkout: Checkout, branch: str) -> Iterator[None]:
    """Lock the branch. Git cannot tell that it is in use, because a run works on a detached HEAD."""
    path = checkout.common_dir / "ralph" / "branches" / digest(branch)
    with _held(path, f"on {branch} in another work tree", "Give this plan another `branchName`."):
        check_git_locks(checkout, branch)
        yield


def check_git_locks(checkout: Checkout, branch: str | None, after_crash: bool = False) -> None:
    """Raise BadInput if git has locked the index, HEAD or the branch. No lock is removed."""
    files = LockFiles(checkout.root, checkout.git_dir, checkout.common_dir)
    faults = []
    for lock in lasting([*files.of_work_tree, *([files.of_branch(branch)] if branch else [])]):
        holder = files.holder(lock)
        with contextlib.suppress(FileNotFoundError):
            # Recovery removes the locks on the index and HEAD that the crashed run itself left.
            is_own = after_crash and lock in files.of_work_tree and lock.lstat().st_ctime <= ended_at(checkout.folder)
            if holder or not is_own:
                faults.append(explain_lock(str(lock), holder))
    if faults:
        raise BadInput("\n".join(faults))


def is_running(checkout: Checkout) -> bool:
    try:
        with (checkout.folder / "lock").open() as file:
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
