"""Finds the checkboxes outside a story's heading, and what the text above them says of them."""

import re
from dataclasses import dataclass

from ralph_bot.plan import key_aliases
from ralph_bot.plan.labels import Label, label_of, labelled
from ralph_bot.plan.outline import Item, Outline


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
