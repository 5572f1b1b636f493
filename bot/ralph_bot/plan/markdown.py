"""A plan from Markdown: stories under headings, or a checklist."""

import re
import textwrap
from dataclasses import dataclass

from ralph_bot.errors import BadInput
from ralph_bot.plan import key_aliases
from ralph_bot.plan.checklist import Box, outer_boxes, tasks_among
from ralph_bot.plan.headings import DONE_MARK, KEYED, StoryHeading, story_headings
from ralph_bot.plan.labels import Label, label_of, labelled
from ralph_bot.plan.limits import check_count
from ralph_bot.plan.outline import Item, Outline
from ralph_bot.plan.story import Plan, Story

_RULE = re.compile(r"\s*([-*_])\1{2,}")
_WORK = re.compile(r"##+ |[-*+•] \[[ xX]\] ")
_ID = re.compile(r"[A-Za-z][A-Za-z0-9-]{0,24}-\d+(?:\.\d+)*[a-z]?|\d+(?:\.\d+)*")


@dataclass
class Entry:
    """A story, and the lines that say whether it is done."""

    story: Story
    lines: range
    boxes: list[Item]
    heading_line: int | None = None
    status_line: int | None = None
    urgency: int | None = None


def entries_in(outline: Outline, name: str) -> list[Entry]:
    headed = story_headings(outline)
    boxes = outer_boxes(outline, {line for each in headed for line in range(each.heading.line, each.heading.end)})
    is_file = bool(re.search(r"\.\w+$", name))
    tasks = [box for box in boxes if box.under is Label.WORK] if headed else tasks_among(boxes, outline, is_file)
    check_count(len(headed) + len(tasks), name)
    if (headed or tasks) and (line := outline.unclosed) is not None and any(map(_WORK.match, outline.lines[line:])):
        raise BadInput(f"{name}, line {line + 1}: a code block or comment is never closed, and hides tasks. Close it.")
    entries = [*(_from_heading(outline, each) for each in headed), *(_from_box(outline, box) for box in tasks)]
    entries.sort(key=lambda entry: entry.lines.start)
    # Numbers that start again in each section are not ids.
    numbers = [entry.story.id for entry in entries if entry.story.id[:1].isdigit()]
    restarts = len(set(numbers)) < len(numbers)
    wanted = [None if restarts and entry.story.id[:1].isdigit() else entry.story.id for entry in entries]
    for entry, story_id in zip(entries, key_aliases.numbered(wanted), strict=True):
        entry.story.id = story_id
    _rank(entries)
    return entries


def plan_of(outline: Outline, entries: list[Entry]) -> Plan:
    taken = {line for entry in entries for line in entry.lines}
    title = next((each for each in outline.headings.values() if each.level == 1 and each.line not in taken), None)
    taken.update(range(title.line, title.body) if title else ())
    for heading in outline.headings.values():
        written = [line for line in range(heading.body, heading.end) if outline.lines[line]]
        # One with nothing under it may itself be a request.
        if taken.issuperset(written) and (written or label_of(heading.text) is not Label.OTHER):
            taken.update(range(heading.line, heading.body))
    return Plan(
        project=re.sub(r"(?i)^PRD\s*[:—–-]\s*", "", title.text) if title else "",
        context=outline.text([line for line in range(len(outline.lines)) if line not in taken]).strip(),
        user_stories=[entry.story for entry in entries],
    )


def story_of(story_id: str, title: str, outline: Outline) -> Story:
    """Read a whole text, such as a sub-issue's body, as one story."""
    entry = Entry(Story(id=story_id, title=title), range(len(outline.lines)), [])
    _fill(entry, outline, 0)
    return entry.story


def _rank(entries: list[Entry]) -> None:
    """Set priorities from the author's ranks, and otherwise from file order."""
    ranks: list[int] = []
    for entry in entries:
        ranks.append(entry.urgency if entry.urgency is not None else ranks[-1] if ranks else 0)
    for priority, index in enumerate(sorted(range(len(entries)), key=ranks.__getitem__), 1):
        entries[index].story.priority = priority


def _from_box(outline: Outline, box: Box) -> Entry:
    item = box.item
    keyed = KEYED.fullmatch(item.text.replace("**", ""))
    story_id, title = (keyed["id"], keyed["title"]) if keyed and keyed["mark"] and keyed["title"] else ("", item.text)
    category = {"category": box.category} if box.category else {}
    story = Story.model_validate({"id": story_id, "title": title} | category)
    entry = Entry(story, range(item.line, item.end), outline.boxes(item.line, item.end))
    entry.urgency = box.urgency
    _fill(entry, outline, item.body)
    entry.story.passes = all(each.ticked for each in entry.boxes)
    return entry


def _from_heading(outline: Outline, found: StoryHeading) -> Entry:
    heading = found.heading
    boxes = outline.boxes(heading.body, heading.end)
    entry = Entry(Story(id=found.id or "", title=found.title), range(heading.line, heading.end), boxes, heading.line)
    _fill(entry, outline, heading.body)
    is_marked = entry.story.passes or bool(DONE_MARK.search(heading.text))
    entry.story.passes = all(box.ticked for box in boxes) if boxes else is_marked
    return entry


def _fill(entry: Entry, outline: Outline, first: int) -> None:
    story, under, skip_to = entry.story, Label.DESCRIPTION, 0
    description: list[str] = []
    for line in range(first, entry.lines.stop):
        text, item, heading = outline.lines[line], outline.items.get(line), outline.headings.get(line)
        if line < skip_to or line in outline.comments:
            continue
        if line in outline.literal:
            description.append(text)
            continue
        is_box = item is not None and item.ticked is not None
        found = (label_of(heading.text), "") if heading else None if is_box else labelled(text)
        if found and item and under is Label.CRITERIA and not _is_field(found[0]):
            found = None
        if found:
            under, rest = found
            if under in (Label.DESCRIPTION, Label.CRITERIA):
                text, item = rest, None
            elif _take_field(entry, under, rest, line):
                continue
        elif text and not is_box and _take_field(entry, under, item.text if item else text.strip(), line):
            continue
        if _RULE.fullmatch(text):
            continue
        if item and (is_box or under is Label.CRITERIA):
            nested = textwrap.indent(textwrap.dedent(outline.text(range(item.body, item.end))), "  ")
            story.acceptance_criteria += filter(None, [f"{item.text}\n{nested}".strip()])
            skip_to = item.end
        elif under is Label.CRITERIA:
            story.acceptance_criteria += filter(None, [text.strip()])
        else:
            description.append(text)
    story.description = re.sub(r"\n{3,}", "\n\n", textwrap.dedent("\n".join(description))).strip()


def _is_field(label: Label) -> bool:
    """Return whether a line is a story's field. Among criteria, "- Status: 200" is a criterion."""
    return label in (Label.DESCRIPTION, Label.DEPENDENCIES)


def _take_field(entry: Entry, label: Label, text: str, line: int) -> bool:
    """Store the value if Ralph understands it, and return whether it did. Other text stays in the description."""
    story = entry.story
    if label is Label.PRIORITY and (rank := key_aliases.urgency(text)) is not None:
        entry.urgency = rank
    elif label is Label.STATUS and text and (done := key_aliases.flag(text)) is not None and not text.isdigit():
        story.passes, entry.status_line = done, line
    elif label is Label.VERIFY and not story.verify and (command := re.fullmatch(r"`([^`]+)`", text)):
        story.verify = command[1]
    elif label is Label.DEPENDENCIES and text.lower().rstrip(".") in ("none", "nothing", "n/a", "-"):
        story.depends_on = []
    elif label is Label.DEPENDENCIES and text:
        names = [name for name in re.split(r"[\s,;&`]+", text.rstrip(".")) if name.lower() not in ("", "and", "task")]
        if not names or not all(_ID.fullmatch(name) for name in names):
            return False
        story.depends_on = story.depends_on or []
        story.depends_on += names
    else:
        return False
    return True
