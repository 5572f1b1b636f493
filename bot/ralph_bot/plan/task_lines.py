"""Reads the id and the dependencies that a task's own line holds, as in `T002 Print labels (depends on T003)`."""

import re
from itertools import islice

from ralph_bot.plan.story import Story

_MAX_PHRASES = 5
_TASK_ID = r"T-?\d{1,4}(?:\.\d{1,3})?[a-z]?(?:-[A-Z]{2,8})?"
_NUMBER = r"\d{1,4}(?:\.\d{1,4}){0,5}[a-z]?"
_LEADING_ID = re.compile(
    rf"[\[*]{{0,2}}(?P<id>{_TASK_ID}|{_NUMBER}(?=[.)]\** )|(?=\d+\.\d){_NUMBER})"
    r"[.):]?(?:\]|\*\*)?(?::| [—–-])? +(?P<title>\S.*)"
)
ID = re.compile(rf"{_TASK_ID}|[A-Za-z][A-Za-z0-9-]{{0,24}}-\d+(?:\.\d+)*[a-z]?|\d+(?:\.\d+)*")
_NAME = rf"(?:{_TASK_ID}|[A-Za-z]{{1,12}}-{_NUMBER}|{_NUMBER})(?!\w|\.\d)"
_RANGE = r" ?(?:[-–—]|\.\.|to|through) ?"
_DEPENDENCY = re.compile(
    r"(?P<open> ?[(\[])?\b(?i:(?P<certain>depends(?: on)?|blocked by|deps?)|after|requires|needs):? "
    rf"(?P<word>(?i:tasks? ))?(?P<names>{_NAME}(?:(?:,? and |, ?| ?[&+/] ?|{_RANGE}){_NAME}){{0,30}})(?P<close>[)\]])?"
)
_NAME_OR_RANGE = re.compile(rf"({_NAME})(?:{_RANGE}({_NAME}))?")


def split_id(text: str) -> tuple[str, str]:
    """Return the `T001` or `2.1` that starts the text, or an empty string, and the rest."""
    if not (match := _LEADING_ID.fullmatch(text)):
        return "", text
    title = match["title"]
    return match["id"], title.replace("**", "", 1) if title.count("**") % 2 else title


def take_dependencies(story: Story, positions: dict[str, int]) -> None:
    """Move the dependencies from the story's title to `depends_on`. `positions` holds every id, in file order."""
    for match in islice(_DEPENDENCY.finditer(story.title), _MAX_PHRASES):
        pairs = _NAME_OR_RANGE.findall(match["names"])
        names = list(dict.fromkeys(name for first, last in pairs for name in _expanded(first, last, positions)))
        is_bracketed = bool(match["open"] and match["close"])
        if names[0][0].isdigit():
            # "After 3 attempts" names no task.
            is_meant = bool(match["word"] or (is_bracketed and match["certain"]))
        else:
            is_meant = bool(match["certain"] or match["open"])
        # A mistyped `T099` is kept, so that it is reported. `UTF-8` or `3.11` is not an id.
        is_task = bool(match["certain"]) and story.id.startswith("T")
        known = [name for name in names if name in positions or (is_task and re.fullmatch(_TASK_ID, name))]
        if is_meant and (known := [name for name in known if name != story.id]):
            story.depends_on = [*(story.depends_on or []), *known]
            if is_bracketed and known == names:
                story.title = story.title.replace(match[0], "", 1).strip() or story.title


def _expanded(first: str, last: str, positions: dict[str, int]) -> list[str]:
    if first in positions and last in positions and positions[first] < positions[last]:
        return list(positions)[positions[first] : positions[last] + 1]
    return [first, last] if last else [first]
