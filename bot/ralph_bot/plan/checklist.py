"""Decides which checkboxes outside a story's heading are tasks."""

import re
from dataclasses import dataclass

from ralph_bot.plan import key_aliases
from ralph_bot.plan.labels import Label, label_of, labelled
from ralph_bot.plan.outline import Item, Outline

_ATTESTATION = re.compile(
    r"I(?:['’](?:ve|m|d)| have| am| agree| searched| checked| confirm| understand| read| would| will| accept)\b"
    r"|j['’]ai |ich habe |he (?:buscado|leído) |我已",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Box:
    item: Item
    # What the headings and the label above it say that it is.
    under: Label
    urgency: int | None
    # The heading and the bullets above it, such as "Back end", without which "Add tests" says too little.
    category: str


def outer_boxes(outline: Outline, taken: set[int]) -> list[Box]:
    """Return the checkboxes that are not nested under another, and are not on a line in `taken`."""
    boxes = []
    section = under = Label.OTHER
    urgency, skip_to, topic = None, 0, ""
    groups: list[Item] = []
    for line, text in enumerate(outline.lines):
        if line < skip_to or line in taken or line in outline.literal:
            continue
        if heading := outline.headings.get(line):
            # A document's title, such as "Plan", says nothing of the sections under it.
            titles = [heading.text, *(each.text for each in heading.ancestors() if each.level > 1)]
            section = under = next(filter(None, (_meaning(label_of(title)) for title in titles)), Label.OTHER)
            urgency = next((rank for title in titles if (rank := _urgency(title)) is not None), None)
            topic = heading.text if heading.level > 1 and label_of(heading.text) is Label.OTHER else ""
            continue
        if item := outline.items.get(line):
            groups = [group for group in groups if group.end > line]
            if item.ticked is not None:
                names = (topic, *(group.text for group in groups))
                boxes.append(Box(item, under, urgency, " / ".join(name[:100] for name in names if name)))
                skip_to = item.end
                continue
            groups.append(item)
        if (found := labelled(text)) and not found[1]:
            under = _meaning(found[0]) or section
    return boxes


def tasks_among(boxes: list[Box], outline: Outline, is_file: bool) -> list[Box]:
    """Return the tasks in a text with no story headings. A form's boxes and criteria are not tasks."""
    tasks = [box for box in boxes if box.under is not Label.BACKGROUND]
    if "_No response_" in outline.lines or any(_ATTESTATION.match(box.item.text) for box in tasks):
        return []
    if any(box.under is Label.WORK for box in tasks):
        return tasks
    headings = [each for each in outline.headings.values() if label_of(each.text) is not Label.NOTES]
    is_form = len(headings) > 1 and all(heading.level == 3 for heading in headings)
    if is_form and any(not outline.boxes(heading.body, heading.end) for heading in headings):
        return []
    if is_file:
        return tasks
    listed = {line for box in tasks for line in range(box.item.line, box.item.end)} | outline.comments
    has_prose = any(text and at not in listed and at not in outline.headings for at, text in enumerate(outline.lines))
    # Ticked boxes beside an issue's prose are what its author has tried, and must not make it "complete".
    return [] if has_prose and all(box.item.ticked for box in tasks) else tasks


def _meaning(label: Label) -> Label | None:
    if label in (Label.CRITERIA, Label.BACKGROUND):
        return Label.BACKGROUND
    return Label.WORK if label in (Label.WORK, Label.PRIORITY) else None


def _urgency(title: str) -> int | None:
    if label_of(title) is not Label.WORK:
        return None
    words = (word for word in re.findall(r"\w+", title[:100]) if not word.isdigit())
    return next((rank for word in words if (rank := key_aliases.urgency(word)) is not None), None)
