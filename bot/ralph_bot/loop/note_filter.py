"""Decides which comments become notes. A mere "thanks" does not."""

import re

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
