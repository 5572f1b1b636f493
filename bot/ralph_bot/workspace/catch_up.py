"""Brings the user's checkout up to date after a run in which no agent worked there. Every edit in it is the user's."""

import os
from pathlib import Path, PurePosixPath

from ralph_bot.git.objects import ABSENT, SUBMODULE, Changed
from ralph_bot.workspace.checkout import Checkout

_MAX_NAMED = 10


def catch_up(checkout: Checkout, old: str, new: str) -> list[str]:
    """Apply the changes between the commits to the files. Move away any that is in the way, and say where it is."""
    checkout.workspace.remove_abandoned_locks()
    checkout.git("reset", "--quiet")
    checkout.git.attempt("update-index", "-q", "--refresh")
    edited = set(checkout.git.paths("diff-files", "--name-only"))
    changes = [change for change in checkout.objects.changes(old, new) if change.old_mode != SUBMODULE]
    tracked = {change.path for change in changes if change.old_mode != ABSENT}
    found = (_obstacle(checkout.root, change, edited, tracked) for change in changes)
    paths = sorted(set(filter(None, found)))
    # A folder takes the files in it along.
    paths = [path for path in paths if not any(str(parent) in paths for parent in PurePosixPath(path).parents)]
    aside = checkout.workspace.untracked.set_aside(paths)
    checkout.git("read-tree", "-m", "-u", old, new)
    if not paths:
        return []
    names = ", ".join(paths[:_MAX_NAMED]) + (f" and {len(paths) - _MAX_NAMED} more" if paths[_MAX_NAMED:] else "")
    return [f"The run's commits change files that you had edited or added: {names}.", f"Your versions are in {aside}."]


def _obstacle(root: Path, change: Changed, edited: set[str], tracked: set[str]) -> str | None:
    """Return the user's file or folder that the change would overwrite."""
    for parent in map(str, reversed(PurePosixPath(change.path).parents[:-1])):
        if (root / parent).is_symlink() or (root / parent).is_file():
            return None if parent in tracked else parent
    is_users = change.old_mode == ABSENT or change.path in edited
    return change.path if is_users and os.path.lexists(root / change.path) else None
