"""Keeps the new notes of one prompt within `token_budget`."""

from collections.abc import Iterable

from ralph_bot.config import Config
from ralph_bot.loop.model.steps import FeedbackStep, Step
from ralph_bot.loop.model.ticket import Note

CHARS_PER_TOKEN = 4
# The line that gives a note's author and id.
_HEADING = 50


def _size(note: Note) -> int:
    return _HEADING + len(note.text) + (len(note.position.hunk) if note.position and note.needs_answer else 0)


def over_budget(notes: Iterable[Note], config: Config) -> set[str]:
    """Return the keys of the notes from the first that does not fit. One note always fits, so none waits for ever."""
    room, keys = config.token_budget * CHARS_PER_TOKEN, set()
    for index, note in enumerate(notes):
        if (room := room - _size(note)) < 0 and index:
            keys.add(note.key)
    return keys


def within_budget(notes: list[Note], step: Step, config: Config) -> list[Note]:
    """Leave out the new notes that must wait for a later step. Those that this step is for go in first."""

    def rank(note: Note) -> tuple[bool, bool]:
        return not (note.needs_answer if isinstance(step, FeedbackStep) else note.is_unread), not note.is_reply

    new = [note for note in notes if note.needs_answer or not note.read]
    waiting = over_budget(sorted(new, key=rank), config)
    return [note for note in notes if note.key not in waiting]
