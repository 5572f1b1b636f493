"""The keys and values that people write in plans. Keys are compared after `fold`, and the first one present is used."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

STORY_LIST = ("userstories", "stories", "features", "tasks", "acceptancecriteria")
TITLE = ("title", "name", "story")
CRITERIA = ("acceptancecriteria", "acceptance", "criteria")
DONE = ("passes", "complete", "completed", "tested", "done", "status")
DEPENDENCIES = ("dependson", "dependencies")
FILES = ("files", "expectedfiles", "filestochange", "filestomodify", "touches")
SUBTASKS = ("subtasks",)
VERIFY = ("verify", "validate", "backpressure")

_YES = "true yes y x 1 done complete completed passed passes passing finished closed"
_YES += " ✅ terminé fait erledigt fertig hecho 完成"
_NO = "false no n 0 todo doing open pending inprogress notstarted failed failing blocked"
_FLAGS = {"": False, **dict.fromkeys(_NO.split(), False), **dict.fromkeys(_YES.split(), True)}
_POSTPONED = ("deferred", "postponed", "onhold", "icebox")
_DROPPED = "cancelled canceled wontfix wontdo willnotdo notplanned skipped dropped abandoned obsolete superseded"
_DROPPED += " duplicate outofscope deleted tombstone"
_LEFT_OUT = frozenset((*_POSTPONED, *_DROPPED.split()))
_URGENCY = (
    "critical urgent highest blocker critique kritisch crítica",
    "high must musthave haute élevée hoch hohe alta высокий 高",
    "medium med normal should shouldhave moyenne mittel mittlere media média средний 中",
    "low could couldhave basse faible niedrig niedrige baja baixa bassa низкий 低",
    "lowest optional",
)
_RANKS = {word: rank for rank, words in enumerate(_URGENCY) for word in words.split()}


@lru_cache(maxsize=1024)
def fold(key: str) -> str:
    """Normalise a key, so that `userStories`, `user_stories` and `User Stories` are the same."""
    return re.sub(r"[\s_-]+", "", key).casefold()


def key_for(keys: Iterable[str], spellings: Iterable[str]) -> str | None:
    folded = {fold(key): key for key in reversed(list(keys))}
    return next((folded[spelling] for spelling in spellings if spelling in folded), None)


def flag(word: str) -> bool | None:
    """Return whether the word means done, or None if it means neither done nor open."""
    return _FLAGS.get(_undecorated(word))


def reason_left_out(status: str) -> str:
    """Return the status if it says that the task is not to be built, and otherwise an empty string."""
    return status.strip("*_`. ").lower()[:40] if _undecorated(status) in _LEFT_OUT else ""


def is_postponed(status: str) -> bool:
    return _undecorated(status) in _POSTPONED


def _undecorated(word: str) -> str:
    """Fold a word without its decoration, as in "✅ Done." A sign that stands alone is kept."""
    plain = unicodedata.normalize("NFKC", word)
    return fold(re.sub(r"[^\w\s-]", "", plain).strip() or plain)


def urgency(text: str) -> int | None:
    """Return the priority that `high`, `P1` or `2` stands for. The lowest number goes first."""
    if number := re.fullmatch(r"[pP]?(-?\d{1,9})(?:\.0+)?", text.strip()):
        return int(number[1])
    return _RANKS.get(fold(text))


def numbered(wanted: list[str | None]) -> list[str]:
    """Return the ids, with one made from its position for each story that has none."""
    taken = set(wanted)
    ids = []
    for position, story_id in enumerate(wanted, 1):
        made = f"US-{position:03}"
        while not story_id and made in taken:
            made += "b"
        ids.append(story_id or made)
    return ids


def value_of(entry: object, *spellings: str) -> Any:
    if not isinstance(entry, dict) or (key := key_for(entry, spellings)) is None:
        return None
    return entry[key]


def text_of(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(texts_of(value))
    if isinstance(value, dict):
        key = key_for(value, ("description", "text", "criterion", "title", "cmd", "command"))
        # In YAML, `- Status: 200` is an object that its author took for a sentence.
        return (
            text_of(value[key])
            if key and value[key]
            else "; ".join(f"{label}: {text_of(item)}" for label, item in value.items())
        )
    return "" if value is None else str(value).strip()


def texts_of(value: object) -> list[str]:
    return [text for item in (value if isinstance(value, list) else [value]) if (text := text_of(item))]
