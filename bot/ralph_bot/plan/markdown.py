"""A plan from Markdown: stories under headings, or a checklist."""

import re
import textwrap
from dataclasses import dataclass

from ralph_bot.errors import BadInput
from ralph_bot.plan import key_aliases
from ralph_bot.plan.checklist import Box, outer_boxes, tasks_among
from ralph_bot.plan.headings import DONE_MARK, KEYED, StoryHeading, story_headings
from ralph_bot.plan.limits import check_count
from ralph_bot.plan.outline import Item, Outline
from ralph_bot.plan.selection import Task, select
from ralph_bot.plan.story import Plan, Story
from ralph_bot.plan.task_lines import ID, split_id, take_dependencies
from ralph_bot.plan.wording import Label, label_of, labelled

_RULE = re.compile(r"\s*([-*_])\1{2,}")
_WORK = re.compile(r"##+ |[-*+•] \[[ xX]\] ")
_ONLY_EXPLAINS = "asks for no work"


@dataclass
class Entry:
    """A story, and the lines that say whether it is done."""

    story: Story
    lines: range
    boxes: list[Item]
    heading_line: int | None = None
    status_line: int | None = None
    urgency: int | None = None
    left_out: str = ""

    @property
    def subtask_ids(self) -> list[str]:
        return [name for box in self.boxes if box.line != self.lines.start and (name := split_id(box.text)[0])]


def entries_in(outline: Outline, name: str) -> list[Entry]:
    headed = story_headings(outline)
    # Spec Kit's notes have headings such as "User Story 2", but its tasks are the boxes with ids.
    has_boxes = any(outline.boxes(each.heading.line, each.heading.end) for each in headed)
    if not has_boxes and sum(split_id(box.text)[0].startswith("T") for box in outline.boxes(0, len(outline.lines))) > 1:
        headed = []
    boxes = outer_boxes(outline, {line for each in headed for line in range(each.heading.line, each.heading.end)})
    is_file = bool(re.search(r"\.\w+$", name))
    tasks = [box for box in boxes if box.under is Label.WORK] if headed else tasks_among(boxes, outline, is_file)
    check_count(len(headed) + len(tasks), name)
    if (headed or tasks) and (line := outline.unclosed) is not None and any(map(_WORK.match, outline.lines[line:])):
        raise BadInput(f"{name}, line {line + 1}: a code block or comment is never closed, and hides tasks. Close it.")
    entries = [*(_from_heading(outline, each) for each in headed), *(_from_box(outline, box) for box in tasks)]
    entries.sort(key=lambda entry: entry.lines.start)
    _take_ids([entry.story for entry in entries if entry.heading_line is None], {each.id for each in headed})
    # Numbers that start again in each section are not ids.
    numbers = [entry.story.id for entry in entries if entry.story.id[:1].isdigit()]
    restarts = len(set(numbers)) < len(numbers)
    wanted = [None if restarts and entry.story.id[:1].isdigit() else entry.story.id for entry in entries]
    for entry, story_id in zip(entries, key_aliases.numbered(wanted), strict=True):
        entry.story.id = story_id
    names = [name for entry in entries for name in (entry.story.id, *entry.subtask_ids)] + _left_out_ids(outline)
    positions = {name: position for position, name in enumerate(dict.fromkeys(names))}
    for entry in entries:
        take_dependencies(entry.story, positions)
    _rank(entries)
    return entries


def _take_ids(stories: list[Story], taken: set[str | None]) -> None:
    """Use the `T001` or `2.1` that starts a box as its id. If few boxes have one, it is a word, as in "2.0 release"."""
    found = [(story, *split) for story in stories if not story.id and (split := split_id(story.title))[0]]
    numbers = [story_id for _, story_id, _ in found if story_id[0].isdigit()]
    has_numbers = 2 * len(numbers) > len(stories) and len(set(numbers)) == len(numbers) and taken.isdisjoint(numbers)
    has_task_ids = len(found) - len(numbers) >= min(2, len(stories))
    taken = taken | {story.id for story in stories}
    for story, story_id, title in found:
        if story_id not in taken and (has_numbers if story_id[0].isdigit() else has_task_ids):
            story.id, story.title = story_id, title
            taken.add(story_id)


def _left_out_ids(outline: Outline) -> list[str]:
    return [name for item in outline.left_out if (name := split_id(item.text.replace("~~", ""))[0])]


def _left_out_boxes(outline: Outline) -> list[str]:
    """Name the open boxes that are not built, by their id or else by their text."""
    boxes = [(item.text.replace("~~", ""), item.left_out) for item in outline.left_out if not item.ticked]
    return [f"{split_id(text)[0] or _quoted(text)} ({reason})" for text, reason in boxes]


def _quoted(title: str) -> str:
    return f'"{title[:60]}"'


def plan_of(outline: Outline, entries: list[Entry], name: str) -> tuple[Plan, list[int]]:
    """Return the plan, and the index of each of its stories among the entries."""
    tasks = [Task(e.story, "" if e.story.passes else e.left_out, subtask_ids=e.subtask_ids) for e in entries]
    selection = select(tasks, name, _left_out_ids(outline))
    taken = {line for entry in entries if entry.left_out != _ONLY_EXPLAINS for line in entry.lines}
    taken |= outline.left_out_lines
    title = next((each for each in outline.headings.values() if each.level == 1 and each.line not in taken), None)
    taken.update(range(title.line, title.body) if title else ())
    for heading in outline.headings.values():
        written = [line for line in range(heading.body, heading.end) if outline.lines[line]]
        # One with nothing under it may itself be a request.
        if taken.issuperset(written) and (written or label_of(heading.text) is not Label.OTHER):
            taken.update(range(heading.line, heading.body))
    plan = Plan(
        project=re.sub(r"(?i)^PRD\s*[:—–-]\s*", "", title.text) if title else "",
        context=outline.text([line for line in range(len(outline.lines)) if line not in taken]).strip(),
        user_stories=selection.stories,
        left_out=[*selection.left_out, *_left_out_boxes(outline)],
    )
    return plan, selection.positions


def story_of(story_id: str, title: str, outline: Outline) -> Story:
    """Read a whole text, such as a sub-issue's body, as one story."""
    entry = Entry(Story(id=story_id, title=title), range(len(outline.lines)), [])
    _fill(entry, outline, 0)
    if left_out := _left_out_boxes(outline):
        entry.story.description = f"{entry.story.description}\n\nLeft out: {', '.join(left_out)}.".strip()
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
    entry.urgency, entry.left_out = box.urgency, box.left_out
    _fill(entry, outline, item.body)
    entry.story.passes = all(each.ticked for each in entry.boxes)
    return entry


def _from_heading(outline: Outline, found: StoryHeading) -> Entry:
    heading = found.heading
    boxes = outline.boxes(heading.body, heading.end)
    entry = Entry(Story(id=found.id or "", title=found.title), range(heading.line, heading.end), boxes, heading.line)
    sections = (key_aliases.reason_left_out(each.text) for each in heading.ancestors())
    entry.left_out = _ONLY_EXPLAINS if found.asks_for_nothing else next(filter(None, sections), "")
    _fill(entry, outline, heading.body)
    is_marked = entry.story.passes or bool(DONE_MARK.search(heading.text))
    entry.story.passes = all(box.ticked for box in boxes) if boxes else is_marked
    return entry


def _fill(entry: Entry, outline: Outline, first: int) -> None:
    story, under, skip_to = entry.story, Label.DESCRIPTION, 0
    description: list[str] = []
    for line in range(first, entry.lines.stop):
        text, item, heading = outline.lines[line], outline.items.get(line), outline.headings.get(line)
        if line < skip_to or outline.is_hidden(line):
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
    elif label is Label.STATUS and (reason := key_aliases.reason_left_out(text)):
        entry.left_out = reason
    elif label is Label.VERIFY and not story.verify and (command := re.fullmatch(r"`([^`]+)`", text)):
        story.verify = command[1]
    elif label is Label.DEPENDENCIES and text.lower().rstrip(".") in ("none", "nothing", "n/a", "-"):
        story.depends_on = []
    elif label is Label.DEPENDENCIES and text:
        names = [name for name in re.split(r"[\s,;&`]+", text.rstrip(".")) if name.lower() not in ("", "and", "task")]
        if not names or not all(ID.fullmatch(name) for name in names):
            return False
        story.depends_on = story.depends_on or []
        story.depends_on += names
    else:
        return False
    return True
