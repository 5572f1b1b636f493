"""Helpers for the commands that read a plan or a configuration from disk."""

import sys
from pathlib import Path

from ralph_bot.errors import BadInput
from ralph_bot.reading import read_up_to


def read_file(path: Path) -> bytes:
    """Read a file, or standard input for `-`. Anything larger than a plan may be is refused."""
    from ralph_bot.plan.limits import MAX_BYTES, check_size

    try:
        data = sys.stdin.buffer.read(MAX_BYTES + 1) if str(path) == "-" else read_up_to(path, MAX_BYTES)
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}. Give the path of a file.") from error
    check_size(len(data), str(path))
    return data


def project_root(start: Path) -> Path:
    start = start.resolve()
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), start)


def printable(text: str) -> str:
    """Return the text on one line, without terminal control characters."""
    return "".join(char for char in " ".join(text.split()) if char.isprintable())
