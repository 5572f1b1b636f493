"""Stores notes from another terminal, one in each file, until a loop has read them."""

import os
import time
from datetime import UTC, datetime
from pathlib import Path

from ralph_bot.errors import BadInput
from ralph_bot.file_sync import write_atomically
from ralph_bot.loop.model.facts import Command, Comment
from ralph_bot.loop.notes import MAX_NOTE_LENGTH
from ralph_bot.model import digest
from ralph_bot.text.commands import split_commands

AUTHOR = "the person running this loop"


class NoteFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder / "notes"

    def leave(self, text: str) -> None:
        if not text.strip():
            raise BadInput('The note is empty. Write it as in `ralph note "Keep the old flag working."`.')
        if len(text) > MAX_NOTE_LENGTH:
            raise BadInput(f"A note is limited to {MAX_NOTE_LENGTH:,} characters. Put the rest in a file, and name it.")
        write_atomically(self._folder / f"note-{time.time_ns()}-{os.getpid()}", text.strip().encode(errors="replace"))

    def has_notes(self) -> bool:
        return any(self._folder.glob("note-*"))

    def comments(self, as_requests: bool = False) -> tuple[Comment, ...]:
        """Return the waiting notes as comments. A finished loop resumes only for a request."""
        now, comments = datetime.now(UTC), []
        for order, path in enumerate(sorted(self._folder.glob("note-*"))):
            text = path.read_text(encoding="utf-8", errors="replace")
            commands: tuple[Command, ...]
            said, commands = ("", (Command("say", text),)) if as_requests else (text, ())
            if (typed := split_commands(text))[0] and typed[0][0].verb in ("retry", "skip", "skip review"):
                commands, said = typed
            comments.append(Comment(path.name, AUTHOR, True, (now, order), digest(text), said, commands=commands))
        return tuple(comments)

    def remove(self, comments: tuple[Comment, ...]) -> None:
        for comment in comments:
            (self._folder / comment.key).unlink(missing_ok=True)
