"""Parses JSON, JSON Lines and YAML into plain data, and finds where each value is in the text."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from ralph_bot.decoding import parse_json, typing_hint
from ralph_bot.errors import BadInput
from ralph_bot.plan import key_aliases
from ralph_bot.plan.limits import MAX_BYTES, MAX_NESTING, check_count, check_nesting
from ralph_bot.plan.structured import chosen_tag, story_list_key

PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# Fewer than YAML 1.1 has: the id `2.10` is not a number, and the title `No` is not a boolean.
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


def parse_yaml(text: str, name: str) -> object:
    try:
        events = yaml.parse(text, PARSER)
        builder = _Builder(events, name)
        documents = [builder.value(next(events), 1) for event in events if isinstance(event, yaml.DocumentStartEvent)]
    except yaml.MarkedYAMLError as error:
        # The parser reads ahead, and can meet a limit of its own first.
        if "nesting depth" in str(error.problem):
            check_nesting(MAX_NESTING + 1, name)
        mark = error.problem_mark
        where = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        line = "".join(text.split("\n")[mark.line : mark.line + 1]) if mark else ""
        advice = typing_hint(line) or "Indent with spaces, not tabs, and put quotes around text that holds a colon."
        raise BadInput(f"{name} is not valid YAML{where}: {error.problem}. {advice}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise BadInput(f"{name} is not valid YAML: it holds a character that YAML forbids. Remove it.") from error
    documents = [document for document in documents if document is not None]
    if len(documents) > 1:
        raise BadInput(f"{name} holds {len(documents)} YAML documents. Remove the `---` lines between them.")
    return documents[0] if documents else None


class _Builder:
    def __init__(self, events: Iterator[Any], name: str) -> None:
        self.events, self.name = events, name
        self.size = 0
        self.anchors: dict[str, tuple[object, int]] = {}

    def value(self, event: Any, depth: int) -> object:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        before = self.size
        value: object
        if isinstance(event, yaml.ScalarEvent):
            self.size += len(event.value)
            value = event.value if event.style else _plain(event.value)
        else:
            check_nesting(depth, self.name)
            if isinstance(event, yaml.MappingStartEvent):
                value = self._mapping(depth)
            else:
                value = [self.value(child, depth + 1) for child in self._children()]
        self.size += 1
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - before
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, object]:
        own: dict[str, object] = {}
        for event in self._children():
            if not isinstance(event, yaml.ScalarEvent):
                raise self._fault(event, "a key must be plain text. Put quotes around it")
            if event.value in own:
                raise self._fault(event, f"the key `{event.value}` appears twice. Is a `-` missing before it?")
            self.size += len(event.value)
            own[event.value] = self.value(next(self.events), depth + 1)
        merged = own.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if isinstance(defaults, dict):
                own |= {key: value for key, value in defaults.items() if key not in own}
        return own

    def _alias(self, event: Any) -> object:
        if event.anchor not in self.anchors:
            raise self._fault(event, f"the alias `*{event.anchor}` names nothing above it. Put quotes around the text")
        value, size = self.anchors[event.anchor]
        self.size += size
        if self.size > MAX_BYTES:
            raise self._fault(event, "its aliases expand to more than 2 MB. Use fewer of them")
        return value

    def _fault(self, event: Any, what: str) -> BadInput:
        return BadInput(f"{self.name}, line {event.start_mark.line + 1}: {what}{'' if what.endswith('?') else '.'}")


def _plain(text: str) -> object:
    return int(text) if _INTEGER.fullmatch(text) else _WORDS.get(text.lower(), text)


def has_an_object_a_line(lines: list[str]) -> bool:
    """Return whether the lines are tasks in JSON Lines. The lines of a log have no title."""
    written = [line.strip() for line in lines if line.strip()]
    if not all(line.startswith("{") and line.endswith("}") for line in written):
        return False
    # A single line may be a whole plan in JSON.
    return len(written) > 1 and '"title"' in written[0] and '"id"' in written[0]


def parse_json_lines(text: str, name: str) -> list[object]:
    lines = [(number, line) for number, line in enumerate(text.split("\n")) if line.strip()]
    check_count(len(lines), name)
    values = []
    for number, line in lines:
        try:
            values.append(parse_json(line, name))
        except BadInput:
            # Fail again below blank lines, so that the error names the line that the author sees.
            parse_json("\n" * number + line, name)
            raise
    return values


@dataclass(frozen=True)
class Member:
    key: str
    key_start: int
    start: int
    end: int


@dataclass(frozen=True)
class Place:
    start: int
    end: int
    # None: the story is a bare string.
    members: list[Member] | None
    # In braces, as against YAML's indented form.
    is_braced: bool = True
    subtasks: list["Place"] = field(default_factory=list)


def _path_to_stories(document: object, name: str) -> list[str]:
    if not isinstance(document, dict):
        return []
    tag = chosen_tag(document, name)
    return [story_list_key(document, name)] if tag is None else [tag, story_list_key(document[tag], name)]


def json_places(text: str, name: str) -> list[Place]:
    start = _skip(text, 0)
    for key in _path_to_stories(parse_json(text, name), name):
        start = next(member.start for member in _members(text, start) if member.key == key)
    return [_json_place(text, first, end) for _, first, end in _values(text, start)]


def json_lines_places(text: str, name: str) -> list[Place]:
    lines = re.finditer(r"\S(?:[^\r\n]*\S)?", text)
    return [_json_place(text, line.start(), line.end()) for line in lines]


def _json_place(text: str, start: int, end: int) -> Place:
    if text[start] != "{":
        return Place(start, end, None)
    members = list(_members(text, start))
    lists = (each for each in members if key_aliases.fold(each.key) in key_aliases.SUBTASKS and text[each.start] == "[")
    subtasks = [_json_place(text, first, last) for each in lists for _, first, last in _values(text, each.start)]
    return Place(start, end, members, subtasks=subtasks)


def _skip(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    assert gap
    return gap.end()


def _values(text: str, bracket: int) -> Iterator[tuple[object, int, int]]:
    position = _skip(text, bracket + 1)
    while text[position] not in "]}":
        value, end = _DECODER.raw_decode(text, position)
        yield value, position, end
        position = _skip(text, end)


def _members(text: str, brace: int) -> Iterator[Member]:
    values = _values(text, brace)
    for (key, key_start, _), (_, start, end) in zip(values, values, strict=True):
        yield Member(str(key), key_start, start, end)


def yaml_places(text: str, name: str) -> list[Place]:
    # From events, so that an alias stays where it is written.
    events = iter(yaml.parse(text, PARSER))
    root = _node(text, next(event for event in events if isinstance(event, yaml.CollectionStartEvent)), events)
    for key in _path_to_stories(parse_yaml(text, name), name):
        root = next((value for label, value in root.pairs() if label.text == key), _Node(0, 0, []))
    return [_yaml_place(node) for node in root.children]


def _yaml_place(node: "_Node") -> Place:
    members = [Member(key.text, key.start, value.start, value.end) for key, value in node.pairs()]
    lists = (value for key, value in node.pairs() if key_aliases.fold(key.text) in key_aliases.SUBTASKS)
    subtasks = [_yaml_place(child) for each in lists if not each.is_mapping for child in each.children]
    return Place(node.start, node.end, members or None, node.is_braced, subtasks)


@dataclass(frozen=True)
class _Node:
    start: int
    end: int
    children: list["_Node"]
    text: str = ""
    is_braced: bool = False
    is_mapping: bool = False

    def pairs(self) -> Iterator[tuple["_Node", "_Node"]]:
        children = self.children if self.is_mapping else []
        return zip(children[::2], children[1::2], strict=True)


def _node(text: str, event: yaml.Event, events: Iterator[yaml.Event]) -> _Node:
    assert event.start_mark and event.end_mark
    start = event.start_mark.index
    if not isinstance(event, yaml.CollectionStartEvent):
        # A block of text runs to the start of the next line.
        return _Node(start, start + len(text[start : event.end_mark.index].rstrip()), [], getattr(event, "value", ""))
    children = []
    while not isinstance(last := next(events), yaml.CollectionEndEvent):
        children.append(_node(text, last, events))
    assert last.end_mark
    end = last.end_mark.index if event.flow_style else children[-1].end
    return _Node(
        start, end, children, is_braced=bool(event.flow_style), is_mapping=isinstance(event, yaml.MappingStartEvent)
    )
