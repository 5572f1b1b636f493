"""Reads the files of a change as they are before and after it."""

from collections.abc import Iterable

from ralph_bot.attempt.context import WorkContext
from ralph_bot.git.objects import Changed, Objects

MAX_FILE_BYTES = 1_000_000


def contents(objects: Objects, files: Iterable[Changed]) -> list[tuple[Changed, bytes, bytes]]:
    """Return each file, and its bytes before and after. They are empty where it does not exist."""
    files = list(files)
    blobs = objects.read(blob for file in files for blob in (file.old_blob, file.new_blob)) if files else []
    return [(file, old or b"", new or b"") for file, old, new in zip(files, blobs[::2], blobs[1::2], strict=True)]


def read_sources(ctx: WorkContext, files: Iterable[Changed]) -> dict[Changed, tuple[str, str]]:
    """Return the old and the new text of each file that is not too large. Invalid bytes are replaced."""
    return {
        file: (old.decode("utf-8-sig", "replace"), new.decode("utf-8-sig", "replace"))
        for file, old, new in contents(ctx.workspace.objects, files)
        if max(len(old), len(new)) <= MAX_FILE_BYTES
    }
