"""Finds the position of each story and each of its values in the text of a valid JSON or YAML plan."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import yaml

from ralph_bot.decoding import parse_json
from ralph_bot.plan import key_aliases
from ralph_bot.plan.structured import story_list_key
from ralph_bot.plan.trackers import chosen_tag
from ralph_bot.plan.yaml_data import PARSER, parse_yaml

_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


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
