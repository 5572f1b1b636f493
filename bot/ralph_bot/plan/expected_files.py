"""The files that a story is expected to change, and whether two stories share any."""

import posixpath
import re
from fnmatch import fnmatchcase
from itertools import takewhile

from ralph_bot.plan import key_aliases
from ralph_bot.plan.story import Story

MAX_FILES = 100
_CODE_SPAN = re.compile(r"`([^`]+)`")
_REMARK = re.compile(r"\s+(?:\(|[-\u2013\u2014] ).*")
_BULLETS = ("- ", "* ", "+ ")
# A range of lines, as in `cart.py:10-20`.
_LINES = re.compile(r":\d+(?:-\d+)?$")
_NOTHING = ("", "none", "n/a", "-", "tbd")


def expected_files(story: Story) -> list[str]:
    """Return the paths, folders and patterns. They stay in the author's own key or text, which the agent reads."""
    own = story.model_extra or {}
    key = key_aliases.key_for(own, key_aliases.FILES)
    texts = _texts(own[key]) if key else _under_the_label([*story.description.splitlines(), *story.acceptance_criteria])
    names = (name for text in texts[:MAX_FILES] for name in _CODE_SPAN.findall(text) or re.split(r"[,;\n]", text))
    paths = (_LINES.sub("", _REMARK.sub("", name.strip()[:500])).replace("\\", "/") for name in names)
    return [posixpath.normpath(path).strip("/") for path in paths if path.lower() not in _NOTHING][:MAX_FILES]


def _under_the_label(lines: list[str]) -> list[str]:
    """Read the rest of a line such as `**Files:** a.py`, or else the list that follows it."""
    for number, line in enumerate(lines):
        name, _, rest = line.lstrip("-*+#_ ").partition(":")
        if key_aliases.fold(name.strip("* ")) in key_aliases.FILES:
            following = filter(str.strip, lines[number + 1 : number + 2 * MAX_FILES])
            items = (item.strip()[2:] for item in takewhile(lambda each: each.strip()[:2] in _BULLETS, following))
            return [rest] if (rest := re.sub(r"^(?:\*\*|__|[*_])?(?:\s+|$)", "", rest)) else list(items)
    return []


def _texts(value: object) -> list[str]:
    """Read a text, a list, `{"path": ...}`, `{"create": [...], "modify": [...]}` or `{"a.py": "why"}`."""
    if isinstance(value, dict):
        if key := key_aliases.key_for(map(str, value), ("path", "file", "name")):
            return _texts(value[key])
        value = [name if re.search(r"[./]", str(name)) else each for name, each in value.items()]
    if isinstance(value, list):
        return [text for each in value for text in _texts(each)]
    return [value] if isinstance(value, str) else []


def inherit_files(story: Story, source: Story) -> None:
    """Give the story the source's expected files, unless it has its own."""
    if not expected_files(story) and (files := expected_files(source)) and story.model_extra is not None:
        story.model_extra["files"] = files


def overlap(one: list[str], other: list[str]) -> bool:
    return any(_covers(a, b) or _covers(b, a) for a in one for b in other)


def _covers(pattern: str, path: str) -> bool:
    # Brackets are part of the name, as in `pages/[id].tsx`.
    glob = pattern.replace("[", "[[]").replace("**/", "*")
    return pattern == "." or fnmatchcase(path, glob) or fnmatchcase(path, f"{glob}/*")
