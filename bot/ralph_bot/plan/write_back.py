"""Records in a plan's own file which stories are done, and changes nothing else in it."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache

import yaml

from ralph_bot.decoding import decode, exact_encoding_of, unix_lines
from ralph_bot.errors import BadInput
from ralph_bot.grouping import grouped
from ralph_bot.plan import key_aliases
from ralph_bot.plan.headings import DONE_MARK, OPEN_MARK
from ralph_bot.plan.markdown import Entry, entries_in
from ralph_bot.plan.outline import outline_of
from ralph_bot.plan.read import Found, Syntax, find_plan
from ralph_bot.plan.story import Plan, Story
from ralph_bot.plan.structured import reason_left_out
from ralph_bot.plan.syntax import Member, Place, json_lines_places, json_places, yaml_places
from ralph_bot.plan.task_lines import split_id

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")
_BOX = re.compile(r"\[[^\]]{0,3}\]|［.{0,2}］|[☐☑☒]")
_BOXES = {"[": ("[ ]", "[x]"), "［": ("［ ］", "［x］")}
_PART = re.compile(r"(.+)\.\d+b*")
# A flag keeps its author's vocabulary: not done, done.
_PAIRS = (("false", "true"), ("no", "yes"), ("0", "1"), ("failing", "passing"), ("open", "closed"))
_PLACES = {Syntax.JSON: json_places, Syntax.JSON_LINES: json_lines_places, Syntax.YAML: yaml_places}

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
    changes = list(_changes(found.plan.user_stories, plan, skipped))
    if all(change == _Change() for change in changes):
        return data
    encoding = exact_encoding_of(data)
    text = data.decode(encoding)
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    lines = _LINE.findall(text.removeprefix(mark))
    part = slice(found.lines.start, found.lines.stop)
    by_position = dict(zip(found.positions, changes, strict=True))
    if found.syntax is Syntax.MARKDOWN:
        lines[part] = _ticked(lines[part], name, by_position)
    else:
        lines[part] = [_Flags("".join(lines[part]), found.syntax, encoding != "cp1252").set(name, by_position)]
    written = (mark + "".join(lines)).encode(encoding)
    _check(written, name, found.plan, changes)
    return written


@lru_cache(maxsize=1)
def _plan_in(data: bytes, name: str) -> Found | None:
    """Parse the file. The result is cached, because each iteration reads what the one before wrote."""
    return find_plan(decode(data, name), name)


def _changes(in_file: list[Story], plan: Plan, skipped: Collection[str]) -> Iterator[_Change]:
    """Match stories by title before id, because a line added to a checklist renumbers those below it."""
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
    for old in in_file:
        match = next(in_order[old.title]) if old.title in in_order else None
        match = match or exact.get((old.id, old.title)) or moved.get(old.title) or renamed.get(old.id)
        if not (match or old.passes) and (whole := whole_lines.get(old.id)) and old.title[:10] in whole.title:
            match = whole
        now = [match] if match else parts[old.id]
        if not now or any(story.id in skipped for story in now):
            yield _Change()
            continue
        passes = all(story.passes for story in now)
        notes = "\n".join(story.notes for story in now if story.notes).strip()
        yield _Change(passes if passes != old.passes else None, notes if notes and notes != old.notes else None)


def _check(written: bytes, name: str, before: Plan, changes: list[_Change]) -> None:
    wanted = [
        (story.title, story.passes if change.passes is None else change.passes)
        for story, change in zip(before.user_stories, changes, strict=True)
    ]
    advice = f"Ralph cannot record progress in {name} without changing its meaning. Convert it with `ralph plan -o`."
    try:
        after = _plan_in(written, name)
    except BadInput as error:
        raise BadInput(advice) from error
    if not after or [(story.title, story.passes) for story in after.plan.user_stories] != wanted:
        raise BadInput(advice)


def _ticked(lines: list[str], name: str, changes: dict[int, _Change]) -> list[str]:
    entries = entries_in(outline_of(unix_lines("".join(lines)), name), name)
    for position, change in changes.items():
        if change.passes is not None:
            _tick(lines, entries[position], change.passes)
    return lines


def _tick(lines: list[str], entry: Entry, done: bool) -> None:
    for box in entry.boxes:
        if box.ticked != done:
            lines[box.line] = _BOX.sub(lambda old: _BOXES.get(old[0][0], "☐☑")[done], lines[box.line], count=1)
    if (line := entry.status_line) is not None:
        head, colon, value = lines[line].rpartition(":")
        lines[line] = head + colon + re.sub(r"\w(?:[\w -]*\w)?", lambda old: _word(old[0], done), value, count=1)
    if (line := entry.heading_line) is None:
        return
    if not done:
        lines[line] = re.sub(
            rf"(?i) ?(?:{DONE_MARK.pattern})", lambda old: old[0].replace("x", " ") * ("[x]" in old[0]), lines[line]
        )
    elif OPEN_MARK.search(lines[line]):
        lines[line] = OPEN_MARK.sub("[x]", lines[line], count=1)
    elif not entry.boxes and entry.status_line is None:
        title = lines[line].rstrip().rstrip("#").rstrip()
        lines[line] = f"{title} (done){lines[line][len(title) :]}"


def _word(old: str, done: bool, statuses: tuple[str, str] = ("todo", "done")) -> str:
    word = next((pair for pair in _PAIRS if old.lower() in pair), statuses)[done]
    return word.upper() if old.isupper() else word.capitalize() if old[:1].isupper() else word


class _Flags:
    """Sets values in JSON or YAML text."""

    def __init__(self, text: str, syntax: Syntax, is_unicode: bool) -> None:
        self.text, self.syntax, self.is_json, self.is_unicode = text, syntax, syntax is not Syntax.YAML, is_unicode
        self.newline = "\r\n" if "\r\n" in text else "\r" if "\r" in text else "\n"
        self.done_key, self.statuses = "passes", ("todo", "done")

    def set(self, name: str, changes: dict[int, _Change]) -> str:
        places = _PLACES[self.syntax](self.text, name)
        flags = [flag for place in places if (flag := _member(place, key_aliases.DONE))]
        self.done_key = flags[0].key if flags else self.done_key
        self.statuses = self._statuses(places, [self._bare(flag) for flag in flags])
        pieces, position = [], 0
        for index, place in enumerate(places):
            change = changes.get(index, _Change())
            for start, end, new in sorted(self._edits(place, change)):
                pieces += [self.text[position:start], new]
                position = end
        return "".join(pieces) + self.text[position:]

    def _statuses(self, places: list[Place], used: list[str]) -> tuple[str, str]:
        """Return the file's words for open and done. beads and Task Master accept only their own."""
        if any(_member(place, ("issuetype",)) for place in places) and "done" not in used:
            return "open", "closed"
        is_task_master = any(_member(place, ("teststrategy",)) for place in places)
        finished = next((word for word in used if word in ("complete", "completed", "closed")), "done")
        return "pending" if is_task_master or "pending" in used else "todo", finished

    def _edits(self, place: Place, change: _Change) -> Iterator[Edit]:
        # A story's subtasks are built with it, like the boxes under a box.
        for subtask in place.subtasks if change.passes else ():
            if (flag := _member(subtask, key_aliases.DONE)) and self._is_open(subtask, flag):
                yield from self._edits(subtask, _Change(passes=True))
        values = []
        if change.passes is not None:
            flag = _member(place, key_aliases.DONE)
            values.append((flag, self.done_key, self._flag(flag, change.passes)))
        if change.notes is not None:
            values.append((_member(place, ("notes",)), "notes", self._quoted(change.notes)))
        for member, _, value in values:
            if member:
                yield member.start, member.end, value if member.start < member.end else f" {value}"
        if added := [f"{json.dumps(key) if self.is_json else key}: {value}" for old, key, value in values if not old]:
            yield self._addition(place, added)

    def _is_open(self, subtask: Place, flag: Member) -> bool:
        values = {member.key: self._bare(member) for member in subtask.members or []}
        return not (key_aliases.flag(self._bare(flag)) or reason_left_out(values))

    def _addition(self, place: Place, added: list[str]) -> Edit:
        if place.members is None:
            old = self.text[place.start : place.end]
            if not self.is_json:
                old = f"<<: {old}" if old.startswith("*") else f"title: {self._quoted(yaml.load(old, yaml.BaseLoader))}"
            return place.start, place.end, "{" + ", ".join([f'"title": {old}' if self.is_json else old, *added]) + "}"
        last = place.members[-1]
        lead = re.split(r"[\r\n]", self.text[max(0, last.key_start - 400) : last.key_start])[-1]
        if place.is_braced:
            gap = " " if lead.strip() else self.newline + lead
            return last.end, last.end, "".join(f",{gap}{each}" for each in added)
        rest = _LINE.match(self.text, last.end)
        assert rest
        end = last.end + len(rest[0].rstrip("\r\n"))
        return end, end, "".join(self.newline + " " * len(lead) + each for each in added)

    def _bare(self, member: Member) -> str:
        return self.text[member.start : member.end].strip("\"'")

    def _flag(self, member: Member | None, done: bool) -> str:
        old = self._bare(member) if member else ""
        quote = self.text[member.start] if member and old != self.text[member.start : member.end] else ""
        if old.lower() in ("", "null", "~") or key_aliases.flag(old) is None:
            is_status = key_aliases.fold(member.key if member else self.done_key) == "status"
            old, quote = ("todo", '"' if self.is_json else quote) if is_status else ("false", "")
        return quote + _word(old, done, self.statuses) + quote

    def _quoted(self, text: str) -> str:
        if self.is_json:
            return json.dumps(text, ensure_ascii=not self.is_unicode)
        return yaml.safe_dump(text, default_style='"', width=2**30, allow_unicode=self.is_unicode).strip()


def _member(place: Place, spellings: tuple[str, ...]) -> Member | None:
    members = {member.key: member for member in place.members or []}
    key = key_aliases.key_for(members, spellings)
    return None if key is None else members[key]
