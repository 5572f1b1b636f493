"""Finds the checkboxes outside a story's heading, and tells tasks from the choices and criteria of a form."""

import re
from dataclasses import dataclass
from itertools import groupby

from ralph_bot.plan import key_aliases
from ralph_bot.plan.outline import Item, Outline
from ralph_bot.plan.task_lines import split_id
from ralph_bot.plan.wording import Label, gives_a_command, label_of, labelled


@dataclass(frozen=True)
class Box:
    item: Item
    # What the headings and the label above it say that it is.
    under: Label
    urgency: int | None
    # The heading and the bullets above it, such as "Back end", without which "Add tests" says too little.
    category: str
    # The nearest heading or label above it, and that line's number.
    label: tuple[int, str]
    # Set under a heading such as "Deferred".
    left_out: str


_ATTESTATION = re.compile(
    r"I(?:['’](?:ve|m|d)| have| am| agree| searched| checked| confirm| understand| read| would| will| accept)\b"
    r"|j['’]ai |ich habe |he (?:buscado|leído) |我已",
    re.IGNORECASE,
)
_REPORT_LABEL = re.compile(
    r"(?i)[\W\d]*(?:what (?:went wrong|happened|did you)|describe the|(?:steps |how )?to reproduce|reproduction"
    r"|(?:expected|actual|current) (?:behaviou?r|results?)|bug (?:description|report)|is your feature request)"
)
_CHOICE_LABEL = re.compile(
    r"(?i)[\W\d]*(?:(?:affected|your|target) )?(?:browsers?|os|operating systems?|platforms?|devices?|environments?"
    r"|versions?|severity|priority|impact|urgency|frequency|components?|areas?|category|(?:issue|request|bug) type"
    r"|(?:type|kind)(?: of \w+)?|install(?:ation)? method)(?: affected| used)?(?: ?\(.*\))?\W*"
    r"|(?!.*\b(?:left|next|remain\w*|missing|to do|needs?)\b)"
    r".*(?:\?\W*|\b(?:select|choose|pick|check|tick) (?:one|all that)\b.*)"
)
# A task is seldom as short as the longest usual choice, such as "Windows Subsystem for Linux".
_MAX_CHOICE_WORDS = 4


def outer_boxes(outline: Outline, taken: set[int]) -> list[Box]:
    """Return the checkboxes that are not nested under another, and are not on a line in `taken`."""
    boxes = []
    section = under = Label.OTHER
    urgency, skip_to, topic, label, left_out = None, 0, "", (-1, ""), ""
    groups: list[Item] = []
    for line, text in enumerate(outline.lines):
        if line < skip_to or line in taken or line in outline.literal or outline.is_hidden(line):
            continue
        if heading := outline.headings.get(line):
            # A document's title, such as "Plan", says nothing of the sections under it.
            titles = [heading.text, *(each.text for each in heading.ancestors() if each.level > 1)]
            section = under = next(filter(None, (_meaning(label_of(title)) for title in titles)), Label.OTHER)
            urgency = next((rank for title in titles if (rank := _urgency(title)) is not None), None)
            topic = heading.text if heading.level > 1 and label_of(heading.text) is Label.OTHER else ""
            label, left_out = (line, heading.text), next(filter(None, map(key_aliases.reason_left_out, titles)), "")
            continue
        if item := outline.items.get(line):
            groups = [group for group in groups if group.end > line]
            if item.ticked is not None:
                names = (topic, *(group.text for group in groups))
                category = " / ".join(name[:100] for name in names if name)
                boxes.append(Box(item, under, urgency, category, label, left_out))
                skip_to = item.end
                continue
            groups.append(item)
        if (found := labelled(text)) and not found[1]:
            under = _meaning(found[0]) or section
        if (found and not found[1]) or text.endswith(("?", "?**", ":")):
            label = line, text
    return boxes


def _meaning(label: Label) -> Label | None:
    if label in (Label.CRITERIA, Label.BACKGROUND):
        return Label.BACKGROUND
    return Label.WORK if label in (Label.WORK, Label.PRIORITY) else None


def _urgency(title: str) -> int | None:
    if label_of(title) is not Label.WORK:
        return None
    words = (word for word in re.findall(r"\w+", title[:100]) if not word.isdigit())
    return next((rank for word in words if (rank := key_aliases.urgency(word)) is not None), None)


def tasks_among(boxes: list[Box], outline: Outline, is_file: bool) -> list[Box]:
    """Return the tasks in a text with no story headings. A form's boxes and criteria are not tasks."""
    tasks = [box for box in boxes if box.under is not Label.BACKGROUND]
    if "_No response_" in outline.lines or any(_ATTESTATION.match(box.item.text) for box in tasks):
        return []
    choices = choices_among(tasks, outline, is_file)
    tasks = [box for box in tasks if box.item not in choices]
    if any(box.under is Label.WORK for box in tasks):
        return tasks
    headings = [each for each in outline.headings.values() if label_of(each.text) is not Label.NOTES]
    is_form = len(headings) > 1 and all(heading.level == 3 for heading in headings)
    if is_form and any(not outline.boxes(heading.body_lines) for heading in headings):
        return []
    if is_file:
        return tasks
    listed = {line for box in tasks for line in box.item.lines} | outline.comments
    has_prose = any(text and at not in listed and at not in outline.headings for at, text in enumerate(outline.lines))
    # Ticked boxes beside an issue's prose are what its author has tried, and must not make it "complete".
    return [] if has_prose and all(box.item.ticked for box in tasks) else tasks


def choices_among(boxes: list[Box], outline: Outline, is_file: bool = True) -> set[Item]:
    """Return the boxes that are a template's choices, such as the browsers under "Browser" in a bug report.

    In a file the answer does not depend on which boxes are ticked, because Ralph ticks them.
    """
    listed = {line for box in boxes for line in box.item.lines}
    is_report = has_prose = False
    labels = 0
    for line, text in enumerate(outline.lines):
        if text and line not in listed and not outline.is_hidden(line):
            found = (Label.OTHER, "") if line in outline.headings else labelled(text)
            labels += bool(found)
            has_prose = has_prose or not found or bool(found[1])
            is_report = is_report or bool((found or text.endswith(("?", "?**"))) and _REPORT_LABEL.match(text))
    groups = [list(group) for _, group in groupby(boxes, lambda box: box.label)]
    candidates = [group for group in groups if _may_be_choices(group)]
    named = [group for group in candidates if _has_choice_label(group) and (is_report or _is_short(group))]
    if is_report or not is_file:
        # Whatever its language, a filled-in template has a field of prose, and short choices with one ticked.
        is_filled_in = labels > len(groups) and all(map(_is_short, groups)) and any(box.item.ticked for box in boxes)
        chosen = groups if candidates == groups and (is_report or is_filled_in) else named
    else:
        # In a plan, "Platforms" beside other lists holds work.
        chosen = named if named == groups else []
    return {box.item for group in chosen for box in group} if has_prose or is_report else set()


def _may_be_choices(group: list[Box]) -> bool:
    texts = [box.item.text for box in group]
    if all(key_aliases.urgency(text) is not None for text in texts):
        return True
    has_task = any(gives_a_command(text) or split_id(text)[0].startswith("T") for text in texts)
    return bool(group[0].label[1]) and group[0].under is not Label.WORK and not has_task


def _is_short(group: list[Box]) -> bool:
    return all(len(box.item.text.split()) <= _MAX_CHOICE_WORDS for box in group)


def _has_choice_label(group: list[Box]) -> bool:
    return bool(_CHOICE_LABEL.fullmatch(group[0].label[1][:200]))
