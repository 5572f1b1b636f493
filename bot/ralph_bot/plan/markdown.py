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
from ralph_bot.plan.selection import ListedTask, select
from ralph_bot.plan.story import Plan, Story
from ralph_bot.plan.task_lines import ID, split_id, take_dependencies
from ralph_bot.plan.wording import Label, label_of, labelled

_RULE = re.compile(r"\s*([-*_])\1{2,}")
_WORK = re.compile(r"##+ |[-*+•] \[[ xX]\] ")
_ONLY_EXPLAINS = "asks for no work"


@dataclass(eq=False, kw_only=True)
class MarkdownTask(ListedTask):
    """A task, and the lines that say whether it is done."""

    lines: range
    boxes: list[Item]
    heading_line: int | None = None
    status_line: int | None = None
    urgency: int | None = None

    def __post_init__(self) -> None:
        self.subtask_ids = [
            name for box in self.boxes if box.line != self.lines.start and (name := split_id(box.text)[0])
        ]


def tasks_in(outline: Outline, name: str) -> list[MarkdownTask]:
    headed = story_headings(outline)
    # Spec Kit's notes have headings such as "User Story 2", but its tasks are the boxes with ids.
    has_boxes = any(outline.boxes(each.heading.lines) for each in headed)
    if (
        not has_boxes
        and sum(split_id(box.text)[0].startswith("T") for box in outline.boxes(range(len(outline.lines)))) > 1
    ):
        headed = []
    boxes = outer_boxes(outline, {line for each in headed for line in each.heading.lines})
    is_file = bool(re.search(r"\.\w+$", name))
    boxes = [box for box in boxes if box.under is Label.WORK] if headed else tasks_among(boxes, outline, is_file)
    check_count(len(headed) + len(boxes), name)
    if (headed or boxes) and (line := outline.unclosed) is not None and any(map(_WORK.match, outline.lines[line:])):
        raise BadInput(f"{name}, line {line + 1}: a code block or comment is never closed, and hides tasks. Close it.")
    tasks = [*(_from_heading(outline, each) for each in headed), *(_from_box(outline, box) for box in boxes)]
    tasks.sort(key=lambda task: task.lines.start)
    _take_ids([task.story for task in tasks if task.heading_line is None], {each.id for each in headed})
    # Numbers that start again in each section are not ids.
    numbers = [task.story.id for task in tasks if task.story.id[:1].isdigit()]
    restarts = len(set(numbers)) < len(numbers)
    wanted = [None if restarts and task.story.id[:1].isdigit() else task.story.id for task in tasks]
    for task, story_id in zip(tasks, key_aliases.numbered(wanted), strict=True):
        task.story.id = story_id
    names = [name for task in tasks for name in (task.story.id, *task.subtask_ids)] + _left_out_ids(outline)
    positions = {name: position for position, name in enumerate(dict.fromkeys(names))}
    for task in tasks:
        take_dependencies(task.story, positions)
    _rank(tasks)
    return tasks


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
    return [(split_id(text)[0] or f'"{text[:60]}"') + f" ({reason})" for text, reason in boxes]


def plan_of(outline: Outline, tasks: list[MarkdownTask], name: str) -> Plan:
    taken = {line for task in tasks if task.left_out != _ONLY_EXPLAINS for line in task.lines}
    taken |= outline.left_out_lines
    title = next((each for each in outline.headings.values() if each.level == 1 and each.line not in taken), None)
    taken.update(range(title.line, title.body) if title else ())
    for heading in outline.headings.values():
        written = [line for line in heading.body_lines if outline.lines[line]]
        # One with nothing under it may itself be a request.
        if taken.issuperset(written) and (written or label_of(heading.text) is not Label.OTHER):
            taken.update(range(heading.line, heading.body))
    plan = select(tasks, name, _left_out_ids(outline))
    plan.project = re.sub(r"(?i)^PRD\s*[:—–-]\s*", "", title.text) if title else ""
    plan.context = outline.text([line for line in range(len(outline.lines)) if line not in taken]).strip()
    plan.left_out += _left_out_boxes(outline)
    return plan


def story_of(story_id: str, title: str, outline: Outline) -> Story:
    """Read a whole text, such as a sub-issue's body, as one story."""
    task = MarkdownTask(Story(id=story_id, title=title), lines=range(len(outline.lines)), boxes=[])
    _fill(task, outline, 0)
    if left_out := _left_out_boxes(outline):
        task.story.description = f"{task.story.description}\n\nLeft out: {', '.join(left_out)}.".strip()
    return task.story


def _rank(tasks: list[MarkdownTask]) -> None:
    """Set priorities from the author's ranks, and otherwise from file order."""
    ranks: list[int] = []
    for task in tasks:
        ranks.append(task.urgency if task.urgency is not None else ranks[-1] if ranks else 0)
    for priority, index in enumerate(sorted(range(len(tasks)), key=ranks.__getitem__), 1):
        tasks[index].story.priority = priority


def _from_box(outline: Outline, box: Box) -> MarkdownTask:
    item = box.item
    keyed = KEYED.fullmatch(item.text.replace("**", ""))
    story_id, title = (keyed["id"], keyed["title"]) if keyed and keyed["mark"] and keyed["title"] else ("", item.text)
    category = {"category": box.category} if box.category else {}
    story = Story.model_validate({"id": story_id, "title": title} | category)
    task = MarkdownTask(story, box.left_out, lines=item.lines, boxes=outline.boxes(item.lines), urgency=box.urgency)
    _fill(task, outline, item.body)
    task.story.passes = all(each.ticked for each in task.boxes)
    return task


def _from_heading(outline: Outline, found: StoryHeading) -> MarkdownTask:
    heading = found.heading
    boxes = outline.boxes(heading.body_lines)
    sections = (key_aliases.reason_left_out(each.text) for each in heading.ancestors())
    left_out = _ONLY_EXPLAINS if found.asks_for_nothing else next(filter(None, sections), "")
    story = Story(id=found.id or "", title=found.title)
    task = MarkdownTask(story, left_out, lines=heading.lines, boxes=boxes, heading_line=heading.line)
    _fill(task, outline, heading.body)
    is_marked = task.story.passes or bool(DONE_MARK.search(heading.text))
    task.story.passes = all(box.ticked for box in boxes) if boxes else is_marked
    return task


def _fill(task: MarkdownTask, outline: Outline, first: int) -> None:
    story, under, skip_to = task.story, Label.DESCRIPTION, 0
    description: list[str] = []
    for line in range(first, task.lines.stop):
        text, item, heading = outline.lines[line], outline.items.get(line), outline.headings.get(line)
        if line < skip_to or outline.is_hidden(line):
            continue
        if line in outline.literal:
            description.append(text)
            continue
        is_box = item is not None and item.ticked is not None
        found = (label_of(heading.text), "") if heading else None if is_box else labelled(text)
        # Among criteria, "- Status: 200" is a criterion, and not the story's field.
        if found and item and under is Label.CRITERIA and found[0] not in (Label.DESCRIPTION, Label.DEPENDENCIES):
            found = None
        if found:
            under, rest = found
            if under in (Label.DESCRIPTION, Label.CRITERIA):
                text, item = rest, None
            elif _take_field(task, under, rest, line):
                continue
        elif text and not is_box and _take_field(task, under, item.text if item else text.strip(), line):
            continue
        if _RULE.fullmatch(text):
            continue
        if item and (is_box or under is Label.CRITERIA):
            nested = textwrap.indent(textwrap.dedent(outline.text(item.body_lines)), "  ")
            story.acceptance_criteria += filter(None, [f"{item.text}\n{nested}".strip()])
            skip_to = item.end
        elif under is Label.CRITERIA:
            story.acceptance_criteria += filter(None, [text.strip()])
        else:
            description.append(text)
    story.description = re.sub(r"\n{3,}", "\n\n", textwrap.dedent("\n".join(description))).strip()


def _take_field(task: MarkdownTask, label: Label, text: str, line: int) -> bool:
    """Store the value if Ralph understands it, and return whether it did. Other text stays in the description."""
    story = task.story
    if label is Label.PRIORITY and (rank := key_aliases.urgency(text)) is not None:
        task.urgency = rank
    elif label is Label.STATUS and text and (done := key_aliases.flag(text)) is not None and not text.isdigit():
        story.passes, task.status_line = done, line
    elif label is Label.STATUS and (reason := key_aliases.reason_left_out(text)):
        task.left_out = reason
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
