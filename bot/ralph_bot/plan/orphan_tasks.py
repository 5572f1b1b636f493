"""Finds text that looks like unfinished work but belongs to no open story."""

import re
from collections.abc import Iterator
from typing import Any

from ralph_bot.errors import BadInput
from ralph_bot.plan import key_aliases
from ralph_bot.plan.checklist import outer_boxes
from ralph_bot.plan.labels import Label, label_of
from ralph_bot.plan.outline import Outline, outline_of
from ralph_bot.plan.story import Plan

# A box that Markdown does not take for one: indented too far, in bold, in a table's cell or in a heading.
_MISPLACED_BOX = re.compile(r"(?:^\s*+(?:[-*+] |#+ )?|\| ?|--> - )\**(?:\[ \]|[⬜🔲])")


def orphan_tasks(plan: Plan) -> list[str]:
    categories = {str((story.model_extra or {}).get("category")) for story in plan.user_stories}
    groups = {name for category in categories for name in (category, *category.split(" / "))}
    orphans = [text for text in _in_text(plan.context) if text[:100] not in groups]
    orphans += _in_keys(plan.model_extra or {}, is_plan=True)
    for story in plan.user_stories:
        # An open story's own keys are shown to its agent.
        orphans += _in_keys(story.model_extra or {}, is_plan=False) if story.passes else ()
    return orphans


def _in_text(context: str) -> list[str]:
    try:
        outline = outline_of(context, "The text around the stories")
    except BadInput:
        return []
    boxes = outer_boxes(outline, set())
    orphans = {b.item.line: b.item.text for b in boxes if b.under is not Label.BACKGROUND and not b.item.ticked}
    passed_over = {line for box in boxes for line in range(box.item.line, box.item.end)} | outline.comments
    passed_over.update(line for fence in outline.fences for line in range(fence.first, fence.end))
    orphans |= {line: text for line, text in _unboxed(outline) if line not in passed_over}
    return [orphans[line] for line in sorted(orphans)]


def _unboxed(outline: Outline) -> Iterator[tuple[int, str]]:
    lists_work = False
    for line, text in enumerate(outline.lines):
        if heading := outline.headings.get(line):
            lists_work = (
                heading.level > 1 and label_of(heading.text) is Label.WORK and not key_aliases.flag(heading.text)
            )
        if lists_work and (item := outline.items.get(line)) and not text.startswith(" "):
            yield line, item.text
        elif _MISPLACED_BOX.search(text) and not text.lstrip().startswith(">"):
            yield line, text.strip()


def _in_keys(keys: dict[str, Any], is_plan: bool) -> Iterator[str]:
    for key, entries in keys.items():
        is_named = is_plan and key_aliases.fold(key) in ("userstories", "stories", "tasks")
        for entry in entries if isinstance(entries, list) else ():
            if isinstance(entry, dict):
                flag = key_aliases.key_for(entry, key_aliases.DONE)
                title = key_aliases.key_for(entry, (*key_aliases.TITLE, "description"))
                if title and (key_aliases.flag(str(entry[flag])) is False if flag else is_named):
                    yield f"{key}: {entry[title]}"
            elif is_named:
                yield f"{key}: {entry}"
