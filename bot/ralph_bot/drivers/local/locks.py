"""Allows one run for each work tree and each branch, and none while git has locked either.

The kernel releases Ralph's locks when their process dies. Git's are files, which stay.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO

from ralph_bot.attempt.workspace.checkout import HEADS, Checkout
from ralph_bot.errors import BadInput
from ralph_bot.git.command import explain_lock
from ralph_bot.git.lock_files import polling, running_git
from ralph_bot.model import digest


def work_tree_lock(checkout: Checkout) -> AbstractContextManager[None]:
    advice = "Wait for it or stop it; for a second loop, use `git worktree add`."
    return exclusive_lock(checkout.folder / "lock", "in this work tree", advice)


def branch_lock(checkout: Checkout, branch: str) -> AbstractContextManager[None]:
    """Lock the branch. Git cannot tell that it is in use, because the person may switch away from it."""
    path = checkout.common_dir / "ralph" / "branches" / digest(branch)
    return exclusive_lock(path, f"on {branch} in another work tree", "Give this plan another `branchName`.")


def check_git_locks(checkout: Checkout, branch: str) -> None:
    """Raise BadInput if git keeps the index, HEAD or the branch locked, since no work could be delivered."""
    guarded = (checkout.git_dir / "index", checkout.git_dir / "HEAD", checkout.common_dir / HEADS / branch)
    locks = [f"{path}.lock" for path in guarded]
    for _ in polling(1):
        if not (locks := list(filter(os.path.lexists, locks))):
            return
    raise BadInput("\n".join(explain_lock(lock, running_git([checkout.root])) for lock in locks))


def is_running(folder: Path) -> bool:
    """Return whether a run has locked the work tree to which this folder of Ralph's belongs."""
    if not (folder / "lock").exists():
        return False
    with (folder / "lock").open() as file:
        return not _take(file, fcntl.LOCK_SH)


@contextmanager
def exclusive_lock(path: Path, where: str, advice: str) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        # `ralph status` holds it for an instant to see whether it is free.
        if not any(_take(file, fcntl.LOCK_EX) for _ in polling(0.2)):
            raise BadInput(f"Ralph is already running {where} (process {path.read_text().strip()}). {advice}")
        file.truncate(0)
        print(os.getpid(), file=file, flush=True)
        yield


def _take(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
