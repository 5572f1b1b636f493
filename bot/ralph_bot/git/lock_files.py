"""The lock files with which git guards its index and refs, and the processes that may hold them."""

import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_POLL_SECONDS = 0.05
# Commands that change no file of the work tree, and move neither HEAD nor a branch.
_READ_ONLY = {
    *("blame", "cat-file", "check-attr", "check-ignore", "credential-cache--daemon", "daemon", "diff", "difftool"),
    *("fetch", "fsmonitor--daemon", "gc", "grep", "help", "log", "ls-files", "push", "shortlog", "show", "status"),
}
_TAKES_A_VALUE = ("-c", "-C", "--git-dir", "--work-tree")


def running_git(work_trees: Collection[Path]) -> int | None:
    """Return the id of a person's git command that may be changing one of the work trees.

    A lock names no process, and `git commit` or `git stash` holds none between its steps.
    """
    own = psutil.Process()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.name() == "git" and Path(process.cwd()) in work_trees:
                is_related = process in own.parents() or own in process.parents()
                if not is_related and _subcommand(process.cmdline()) not in _READ_ONLY:
                    return process.pid
    return None


def polling(seconds: float) -> Iterator[None]:
    """Yield at once, and then at short intervals. An editor's background `git status` holds a lock for an instant."""
    deadline = time.monotonic() + seconds
    yield
    while time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        yield


def _subcommand(command_line: list[str]) -> str:
    words = iter(command_line[1:])
    for word in words:
        if word in _TAKES_A_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            return word
    return ""
