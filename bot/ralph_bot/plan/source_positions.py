"""Finds the position of each story and each of its values in the text of a valid JSON or YAML plan."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

import yaml

from ralph_bot.decoding import parse_json
from ralph_bot.plan.structured import story_list_key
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


def json_places(text: str, name: str) -> list[Place]:
    start = _skip(text, 0)
    if isinstance(document := parse_json(text, name), dict):
        key = story_list_key(document, name)
        start = next(member.start for member in _members(text, start) if member.key == key)
    return [
        Place(first, end, list(_members(text, first)) if text[first] == "{" else None)
        for _, first, end in _values(text, start)
    ]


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
    if isinstance(document := parse_yaml(text, name), dict):
        key = story_list_key(document, name)
        root = next((value for label, value in root.pairs() if label.text == key), _Node(0, 0, []))
    places = []
    for node in root.children:
        members = [Member(key.text, key.start, value.start, value.end) for key, value in node.pairs()]
        places.append(Place(node.start, node.end, members or None, node.is_braced))
    return places


@dataclass(frozen=True)
class _Node:
    start: int
    end: int
    children: list["_Node"]
    text: str = ""
    is_braced: bool = False

    def pairs(self) -> Iterator[tuple["_Node", "_Node"]]:
        return zip(self.children[::2], self.children[1::2], strict=True)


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
    return _Node(start, end, children, is_braced=bool(event.flow_style))
