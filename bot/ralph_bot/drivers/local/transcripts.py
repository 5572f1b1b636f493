"""Keeps the transcripts of a work tree's newest attempts."""

from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from ralph_bot.attempt.workspace.checkout import Checkout

MAX_FILES = 500
MAX_BYTES = 200_000_000
_FOLDER = "transcripts"


def transcript_file(checkout: Checkout, ticket: str) -> Path:
    return checkout.folder / _FOLDER / f"{ticket}.txt"


def delete_oldest(checkout: Checkout) -> None:
    """Delete the oldest transcripts that exceed the limits."""
    with suppress(OSError):
        files = sorted((checkout.folder / _FOLDER).iterdir(), key=lambda file: -file.stat().st_mtime_ns)
        for count, total in enumerate(accumulate(file.stat().st_size for file in files), 1):
            if count >= MAX_FILES or total > MAX_BYTES:
                files[count - 1].unlink()
