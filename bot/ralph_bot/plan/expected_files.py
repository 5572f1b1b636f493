"""The files that a story is expected to change, and whether two stories share any."""

import posixpath
import re
from fnmatch import fnmatchcase

from ralph_bot.plan import key_aliases
from ralph_bot.plan.story import Story

MAX_FILES = 100
_CODE_SPAN = re.compile(r"`([^`]+)`")
_REMARK = re.compile(r"\s+(?:\(|[-\u2013\u2014] ).*")
_NOTHING = ("", "none", "n/a", "-", "tbd")


def expected_files(story: Story) -> list[str]:
    """Return the paths, folders and patterns. They stay among the author's own keys, which may have any shape."""
    own = story.model_extra or {}
    texts = _texts(own[key]) if (key := key_aliases.key_for(own, key_aliases.FILES)) else []
    names = (name for text in texts[:MAX_FILES] for name in _CODE_SPAN.findall(text) or re.split(r"[,;\n]", text))
    paths = (_REMARK.sub("", name.strip()[:500]).replace("\\", "/") for name in names)
    return [posixpath.normpath(path).strip("/") for path in paths if path.lower() not in _NOTHING][:MAX_FILES]


def _texts(value: object) -> list[str]:
    """Read a text, a list, `{"path": ...}`, `{"create": [...], "modify": [...]}` or `{"a.py": "why"}`."""
    if isinstance(value, dict):
        if key := key_aliases.key_for(map(str, value), ("path", "file", "name")):
            return _texts(value[key])
        value = [name if re.search(r"[./]", str(name)) else each for name, each in value.items()]
    if isinstance(value, list):
        return [text for each in value for text in _texts(each)]
    return [value] if isinstance(value, str) else []


def overlap(one: list[str], other: list[str]) -> bool:
    return any(_covers(a, b) or _covers(b, a) for a in one for b in other)


def _covers(pattern: str, path: str) -> bool:
    # Brackets are part of the name, as in `pages/[id].tsx`.
    glob = pattern.replace("[", "[[]").replace("**/", "*")
    return pattern == "." or fnmatchcase(path, glob) or fnmatchcase(path, f"{glob}/*")
