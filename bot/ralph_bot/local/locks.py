"""Allows one run for each work tree and each branch. The kernel releases a lock when its process dies."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path

from ralph_bot.errors import BadInput
from ralph_bot.model import digest
from ralph_bot.workspace.checkout import Checkout


def work_tree_lock(checkout: Checkout) -> contextlib.AbstractContextManager[None]:
    advice = "Wait for it or stop it; for a second loop, use `git worktree add`."
    return _held(checkout.folder / "lock", "in this work tree", advice)


def branch_lock(checkout: Checkout, branch: str) -> contextlib.AbstractContextManager[None]:
    """Lock the branch. Git cannot tell that it is in use, because a run works on a detached HEAD."""
    path = checkout.common_dir / "ralph" / "branches" / digest(branch)
    return _held(path, f"on {branch} in another work tree", "Give this plan another `branchName`.")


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
