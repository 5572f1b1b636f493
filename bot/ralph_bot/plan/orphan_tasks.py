"""Finds text that looks like unfinished work but belongs to no open story."""

import re
from collections.abc import Iterator
from typing import Any

from ralph_bot.errors import BadInput
from ralph_bot.plan import key_aliases
from ralph_bot.plan.checklist import outer_boxes
from ralph_bot.plan.forms import choices_among
from ralph_bot.plan.labels import Label, label_of, labelled
from ralph_bot.plan.outline import Outline, outline_of
from ralph_bot.plan.story import Plan
from ralph_bot.plan.wording import gives_a_command

# A box that Markdown does not take for one: indented too far, in bold, in a table's cell or in a heading.
_MISPLACED_BOX = re.compile(r"(?:^\s*+(?:[-*+] |#+ )?|\| ?|--> - )\**(?:\[ \]|[⬜🔲])")
# A heading such as "Priority legend" or "Phase dependencies" is about the work, and does not list it.
_ABOUT_THE_WORK = re.compile(
    r"(?i)[^:—–]*\b(?:legend|key|levels|definitions?|guide|scale|dependencies|order|overview|summary|notes|strategy)\W*"
)
_FIELD = re.compile(r"[*_]*(?P<name>[^:*_`]{1,30})[*_]*:[*_]* (?P<value>.*)")
_PHASE_FIELDS = re.compile(
    r"(?i)purpose|objectives?|outcome|deliverables?|owner|duration|estimate|effort|timeline|due|deadline|scope|why"
    r"|checkpoint|prerequisites?|independent test"
)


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
    choices = choices_among(boxes, outline)
    tasks = [box.item for box in boxes if box.under is not Label.BACKGROUND and box.item not in choices]
    orphans = {item.line: item.text for item in tasks if not item.ticked}
    passed_over = {line for box in boxes for line in range(box.item.line, box.item.end)} | outline.comments
    passed_over.update(line for fence in outline.fences for line in range(fence.first, fence.end))
    orphans |= {line: text for line, text in _unboxed(outline) if line not in passed_over}
    return [orphans[line] for line in sorted(orphans)]


def _unboxed(outline: Outline) -> Iterator[tuple[int, str]]:
    section_lists_work = lists_work = False
    for line, text in enumerate(outline.lines):
        item = outline.items.get(line)
        if heading := outline.headings.get(line):
            is_work = heading.level > 1 and label_of(heading.text) is Label.WORK and not key_aliases.flag(heading.text)
            section_lists_work = lists_work = is_work and not _ABOUT_THE_WORK.fullmatch(heading.text[:200])
        elif not item and (found := labelled(text)):
            # The bullets under a label such as "**Deliverables:**" belong to it.
            lists_work = section_lists_work and (bool(found[1]) or found[0] is Label.WORK)
        is_task = item and (lists_work or (section_lists_work and gives_a_command(item.text)))
        if item and is_task and not text.startswith(" ") and not _describes(item.text):
            yield line, item.text
        elif _MISPLACED_BOX.search(text) and not text.lstrip().startswith(">"):
            yield line, text.strip()


def _describes(bullet: str) -> bool:
    """Return whether a bullet is a field, such as "Goal: …", or explains a priority, as in "High: …"."""
    if not (field := _FIELD.fullmatch(bullet)):
        return False
    if key_aliases.urgency(field["name"]) is not None:
        return not gives_a_command(field["value"])
    return label_of(field["name"]) not in (Label.OTHER, Label.WORK) or bool(_PHASE_FIELDS.fullmatch(field["name"]))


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
