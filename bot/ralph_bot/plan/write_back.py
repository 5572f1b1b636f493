"""Records in a plan's own file which stories are done, and changes nothing else in it."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache

import yaml

from ralph_bot.decoding import decode, exact_encoding_of
from ralph_bot.errors import BadInput
from ralph_bot.grouping import grouped
from ralph_bot.plan.headings import DONE_MARK, OPEN_MARK
from ralph_bot.plan.key_aliases import DONE, SUBTASKS, flag, fold, key_for, value_of
from ralph_bot.plan.markdown import MarkdownTask
from ralph_bot.plan.read import FoundPlan, find_plan
from ralph_bot.plan.selection import ListedTask
from ralph_bot.plan.story import Plan
from ralph_bot.plan.structured import is_open, path_to_stories
from ralph_bot.plan.syntax import Node, Syntax, tree_of
from ralph_bot.plan.task_lines import split_id

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")
_BOX = re.compile(r"\[[^\]]{0,3}\]|［.{0,2}］|[☐☑☒]")
_BOXES = {"[": ("[ ]", "[x]"), "［": ("［ ］", "［x］")}
_PART = re.compile(r"(.+)\.\d+b*")
# A flag keeps its author's vocabulary: not done, done.
_PAIRS = (("false", "true"), ("no", "yes"), ("0", "1"), ("failing", "passing"), ("open", "closed"))

Edit = tuple[int, int, str]


@dataclass(frozen=True)
class _Change:
    """Holds the new values for one story. None keeps the file's value."""

    passes: bool | None = None
    notes: str | None = None


def write_back(data: bytes, name: str, plan: Plan, skipped: Collection[str] = ()) -> bytes:
    """Return the file with the plan's progress written into it. Raises BadInput for a broken file.

    Prose is unchanged. So are the stories with the ids `skipped`, because a person may have done those.
    """
    found = _plan_in(data, name)
    if found is None:
        return data
    changes = {task: change for task, change in _changes(found, plan, skipped) if change != _Change()}
    if not changes:
        return data
    encoding = exact_encoding_of(data)
    text = data.decode(encoding)
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    lines = _LINE.findall(text.removeprefix(mark))
    part = slice(found.lines.start, found.lines.stop)
    if found.syntax is Syntax.MARKDOWN:
        ticked = lines[part]
        for task, change in changes.items():
            if isinstance(task, MarkdownTask) and change.passes is not None:
                _tick(ticked, task, change.passes)
        lines[part] = ticked
    else:
        editor = _DataEditor("".join(lines[part]), found.syntax, name, is_unicode=encoding != "cp1252")
        lines[part] = [editor.changed([changes.get(task, _Change()) for task in found.tasks])]
    written = (mark + "".join(lines)).encode(encoding)
    if not _reads_as_wanted(written, name, found, changes):
        advice = "Convert it with `ralph plan -o`."
        raise BadInput(f"Ralph cannot record progress in {name} without changing its meaning. {advice}")
    return written


@lru_cache(maxsize=1)
def _plan_in(data: bytes, name: str) -> FoundPlan | None:
    """Parse the file. The result is cached, because each iteration reads what the one before wrote."""
    return find_plan(decode(data, name), name)


def _changes(found: FoundPlan, plan: Plan, skipped: Collection[str]) -> Iterator[tuple[ListedTask, _Change]]:
    """Match stories by title before id, because a line added to a checklist renumbers those below it."""
    in_file = found.plan.user_stories
    exact = {(story.id, story.title): story for story in plan.user_stories}
    titles, ids = Counter(story.title for story in in_file), {story.id for story in in_file}
    by_title = grouped((story.title, story) for story in plan.user_stories)
    # Stories that share a title are paired in order, unless their number has changed.
    in_order = {title: iter(stories) for title, stories in by_title.items() if len(stories) == titles[title]}
    listed = {(story.id, story.title) for story in in_file}
    moved = {story.title: story for key, story in exact.items() if key not in listed}
    renamed = {story.id: story for story in moved.values() if story.title not in titles}
    # A loop that an earlier release started has a task's whole line as its title, with the id in it.
    whole_lines = {split_id(story.title)[0]: story for story in moved.values() if story.id.startswith("US-")}
    unlisted = (story for story in plan.user_stories if story.id not in ids)
    parts = grouped((part[1], story) for story in unlisted if (part := _PART.fullmatch(story.id)))
    for task in (task for task in found.tasks if task.is_story):
        old = task.story
        match = next(in_order[old.title]) if old.title in in_order else None
        match = match or exact.get((old.id, old.title)) or moved.get(old.title) or renamed.get(old.id)
        if not (match or old.passes) and (whole := whole_lines.get(old.id)) and old.title[:10] in whole.title:
            match = whole
        now = [match] if match else parts[old.id]
        if not now or any(story.id in skipped for story in now):
            continue
        passes = all(story.passes for story in now)
        notes = "\n".join(story.notes for story in now if story.notes).strip()
        yield task, _Change(passes if passes != old.passes else None, notes if notes and notes != old.notes else None)


def _reads_as_wanted(written: bytes, name: str, before: FoundPlan, changes: dict[ListedTask, _Change]) -> bool:
    flags = {task: change.passes for task, change in changes.items() if change.passes is not None}
    wanted = [(task.story.title, flags.get(task, task.story.passes)) for task in before.tasks if task.is_story]
    try:
        after = _plan_in(written, name)
    except BadInput:
        return False
    return after is not None and [(story.title, story.passes) for story in after.plan.user_stories] == wanted


def _tick(lines: list[str], task: MarkdownTask, done: bool) -> None:
    for box in task.boxes:
        if box.ticked != done:
            lines[box.line] = _BOX.sub(lambda old: _BOXES.get(old[0][0], "☐☑")[done], lines[box.line], count=1)
    if (line := task.status_line) is not None:
        head, colon, value = lines[line].rpartition(":")
        lines[line] = head + colon + re.sub(r"\w(?:[\w -]*\w)?", lambda old: _word(old[0], done), value, count=1)
    if (line := task.heading_line) is None:
        return
    if not done:
        lines[line] = re.sub(
            rf"(?i) ?(?:{DONE_MARK.pattern})", lambda old: old[0].replace("x", " ") * ("[x]" in old[0]), lines[line]
        )
    elif OPEN_MARK.search(lines[line]):
        lines[line] = OPEN_MARK.sub("[x]", lines[line], count=1)
    elif not task.boxes and task.status_line is None:
        title = lines[line].rstrip().rstrip("#").rstrip()
        lines[line] = f"{title} (done){lines[line][len(title) :]}"


def _word(old: str, done: bool, statuses: tuple[str, str] = ("todo", "done")) -> str:
    word = next((pair for pair in _PAIRS if old.lower() in pair), statuses)[done]
    return word.upper() if old.isupper() else word.capitalize() if old[:1].isupper() else word


class _DataEditor:
    """Sets values in JSON or YAML text."""

    def __init__(self, text: str, syntax: Syntax, name: str, is_unicode: bool) -> None:
        self.text, self.is_json, self.is_unicode = text, syntax is not Syntax.YAML, is_unicode
        self.newline = "\r\n" if "\r\n" in text else "\r" if "\r" in text else "\n"
        node = tree_of(text, syntax, name)
        for key in path_to_stories(node.value, name):
            node = node.members.get(key, Node([], 0, 0))
        self.tasks = node.children
        self.done_key = next(filter(None, (key_for(task.members, DONE) for task in self.tasks)), "passes")
        self.statuses = self._statuses()

    def changed(self, changes: list[_Change]) -> str:
        """Return the text with one change for each task."""
        pieces, position = [], 0
        for task, change in zip(self.tasks, changes, strict=False):
            for start, end, new in sorted(self._edits(task, change)):
                pieces += [self.text[position:start], new]
                position = end
        return "".join(pieces) + self.text[position:]

    def _statuses(self) -> tuple[str, str]:
        """Return the file's words for open and done. beads and Task Master accept only their own."""
        used = [value_of(task.value, *DONE) for task in self.tasks]
        keys = {fold(key) for task in self.tasks for key in task.members}
        if "issuetype" in keys and "done" not in used:
            return "open", "closed"
        finished = next((word for word in used if word in ("complete", "completed", "closed")), "done")
        return "pending" if "teststrategy" in keys or "pending" in used else "todo", finished

    def _edits(self, task: Node, change: _Change) -> Iterator[Edit]:
        members, values = task.members, {}
        # A story's subtasks are built with it, like the boxes under a box.
        if change.passes and (subtasks := value_of(members, *SUBTASKS)) and isinstance(subtasks.value, list):
            for subtask in subtasks.children:
                if key_for(subtask.members, DONE) and is_open(subtask.value):
                    yield from self._edits(subtask, _Change(passes=True))
        if change.passes is not None:
            key = key_for(members, DONE) or self.done_key
            values[key] = self._flag(key, members.get(key), change.passes)
        if change.notes is not None:
            values[key_for(members, ["notes"]) or "notes"] = self._quoted(change.notes)
        added = []
        for key, value in values.items():
            if old := members.get(key):
                yield old.start, old.end, value if old.start < old.end else f" {value}"
            else:
                added.append(f"{json.dumps(key) if self.is_json else key}: {value}")
        if added:
            yield self._addition(task, added)

    def _addition(self, task: Node, added: list[str]) -> Edit:
        # A bare string, or an alias, becomes an object.
        if not task.children:
            old = self.text[task.start : task.end]
            if self.is_json:
                old = f'"title": {old}'
            else:
                old = f"<<: {old}" if old.startswith("*") else f"title: {self._quoted(task.value.strip())}"
            return task.start, task.end, "{" + ", ".join([old, *added]) + "}"
        key, last = task.children[-2:]
        lead = re.split(r"[\r\n]", self.text[max(0, key.start - 400) : key.start])[-1]
        if task.is_braced:
            gap = " " if lead.strip() else self.newline + lead
            return last.end, last.end, "".join(f",{gap}{each}" for each in added)
        end = last.end + len(next(_LINE.finditer(self.text, last.end))[0].rstrip("\r\n"))
        return end, end, "".join(self.newline + " " * len(lead) + each for each in added)

    def _flag(self, key: str, node: Node | None, done: bool) -> str:
        written = self.text[node.start : node.end] if node else ""
        old = written.strip("\"'")
        quote = written[0] if old != written else ""
        if old.lower() in ("", "null", "~") or flag(old) is None:
            old, quote = ("todo", '"' if self.is_json else quote) if fold(key) == "status" else ("false", "")
        return quote + _word(old, done, self.statuses) + quote

    def _quoted(self, text: str) -> str:
        if self.is_json:
            return json.dumps(text, ensure_ascii=not self.is_unicode)
        return yaml.safe_dump(text, default_style='"', width=2**30, allow_unicode=self.is_unicode).strip()
