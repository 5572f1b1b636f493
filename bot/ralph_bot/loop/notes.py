"""Decides which comments become notes, and keeps the new notes of one prompt within `token_budget`."""

import re
from collections.abc import Iterable

from ralph_bot.config import Config
from ralph_bot.loop.model.steps import FeedbackStep, Step
from ralph_bot.loop.model.ticket import Note

MAX_NOTE_LENGTH = 20_000
_LONGEST_THANKS = 200
_EMOJI_OR_MENTION = re.compile(r":[\w+-]+:|\+1|<3|@[\w-]+")
_CODE_OR_QUESTION = re.compile(r"[?`=<>{}\[\]|&]")
_QUESTION = re.compile(r"(?i)\s*(?:why(?! not| don)|what(?! about)|how(?! about)|where|which|explain|did|does)\b")
_ADDRESSEE = re.compile(r"(?i)(?:\s*+>.*+\n)*+\s*+(?:(?:cc|fyi|hey|hi)\b[:,]? *)?@([a-z\d][\w/-]*+)(?![(.]\w)")
_THANKS = re.compile(
    r"(?:(?:many thanks|thanks?(?: you)?(?: a lot| so much| very much| again)?|thx|ty|cheers|lgtm|sgtm|ok(?:ay)?|cool|"
    r"(?:looks|sounds) (?:good|great|fine)(?: to me)?|(?:nice|great|good)(?: work| job| one)?|well done|"
    r"awesome|excellent|perfect|ralph|"
    r"danke(?: schön| sehr)?|dankeschön|vielen dank|merci(?: beaucoup| bien)?|(?:muchas )?gracias|"
    r"grazie(?: mille)?|bedankt|dank je(?: wel)?|tack|takk|kiitos|dzięki|dziękuję|děkuji|díky|teşekkürler|"
    r"(?:большое )?спасибо|дякую|terima kasih|cảm ơn|(?:どうも)?ありがとう(?:ございます|ございました)?|"
    r"(?:muito )?obrigad[oa]|谢谢你?|謝謝你?|多谢|感谢|감사합니다|고맙습니다) )*+"
)
CHARS_PER_TOKEN = 4
# The line that gives a note's author and id.
_HEADING = 50


def is_thanks(text: str) -> bool:
    if len(text) > _LONGEST_THANKS:
        return False
    bare = _EMOJI_OR_MENTION.sub(" ", text).lower()
    words = "".join(f"{word} " for word in re.findall(r"[^\W_]+", bare))
    return not _CODE_OR_QUESTION.search(bare) and _THANKS.fullmatch(words) is not None


def is_question(text: str) -> bool:
    """Return whether the words ask for an explanation. "Can you add a test?" asks for work."""
    return _QUESTION.match(text) is not None


def addressee(text: str) -> str | None:
    """Return the login, in lower case, that the words open with after any quotation."""
    return found[1].lower() if (found := _ADDRESSEE.match(text)) else None


def note_text(text: str) -> str:
    text = text.strip()
    return text if len(text) <= MAX_NOTE_LENGTH else f"{text[:MAX_NOTE_LENGTH]}\n[The rest is left out for length.]"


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
