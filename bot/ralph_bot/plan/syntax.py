"""Parses JSON, JSON Lines and YAML into plain data, and finds where each value is in the text."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import yaml

from ralph_bot.decoding import parse_json, typing_hint
from ralph_bot.errors import BadInput
from ralph_bot.plan.limits import MAX_BYTES, MAX_NESTING, check_count, check_nesting

_YAML_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# Fewer than YAML 1.1 has: the id `2.10` is not a number, and the title `No` is not a boolean.
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_JSON_TOKEN = re.compile(r"[^\s,:]")
_DECODER = json.JSONDecoder()


class Syntax(Enum):
    JSON = auto()
    JSON_LINES = auto()
    YAML = auto()
    MARKDOWN = auto()


@dataclass
class Node:
    """A value, and where the text has it."""

    value: Any
    start: int
    end: int
    # A list's items, or an object's keys and values in turn. An alias has none, since they are written elsewhere.
    children: Sequence["Node"] = ()
    # In braces, as against YAML's indented form.
    is_braced: bool = True

    @property
    def members(self) -> dict[str, "Node"]:
        pairs = self.children if isinstance(self.value, dict) else ()
        return {key.value: value for key, value in zip(pairs[::2], pairs[1::2], strict=True)}


def parse(text: str, syntax: Syntax, name: str) -> object:
    """Raises BadInput, which names the line."""
    parser = {Syntax.JSON: parse_json, Syntax.JSON_LINES: _parse_json_lines}.get(syntax)
    return parser(text, name) if parser else _yaml_tree(text, name).value


def tree_of(text: str, syntax: Syntax, name: str) -> Node:
    """Return the values of a valid document, with their positions."""
    if syntax is Syntax.YAML:
        return _yaml_tree(text, name)
    nodes = list(_json_nodes(text, 0))
    return nodes[0] if syntax is Syntax.JSON else Node([node.value for node in nodes], 0, len(text), nodes)


def _json_nodes(text: str, position: int) -> Iterator[Node]:
    """Yield the values from the position to the closing bracket, or to the end of the text."""
    while (token := _JSON_TOKEN.search(text, position)) and token[0] not in "]}":
        value, position = _DECODER.raw_decode(text, token.start())
        yield Node(value, token.start(), position, list(_json_nodes(text, token.end())) if token[0] in "[{" else ())


def has_an_object_a_line(text: str) -> bool:
    """Return whether the lines are tasks in JSON Lines. The lines of a log have no title."""
    written = [line.strip() for line in text.split("\n") if line.strip()]
    if not all(line.startswith("{") and line.endswith("}") for line in written):
        return False
    # A single line may be a whole plan in JSON.
    return len(written) > 1 and '"title"' in written[0] and '"id"' in written[0]


def _parse_json_lines(text: str, name: str) -> list[object]:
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


def _yaml_tree(text: str, name: str) -> Node:
    """Build it from the parser's events, so that limits apply before aliases are expanded."""
    try:
        documents = _YamlReader(text, name).documents()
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
    if len(documents) > 1:
        raise BadInput(f"{name} holds {len(documents)} YAML documents. Remove the `---` lines between them.")
    return documents[0] if documents else Node(None, 0, 0)


class _YamlReader:
    def __init__(self, text: str, name: str) -> None:
        self.text, self.name = text, name
        self.events: Iterator[Any] = yaml.parse(text, _YAML_PARSER)
        self.size = 0
        self.anchors: dict[str, tuple[object, int]] = {}

    def documents(self) -> list[Node]:
        roots = (self._node(next(self.events), 1) for each in self.events if isinstance(each, yaml.DocumentStartEvent))
        return [root for root in roots if root.value is not None]

    def _node(self, event: Any, depth: int) -> Node:
        start, end, before = event.start_mark.index, event.end_mark.index, self.size
        if isinstance(event, yaml.AliasEvent):
            return Node(self._alias(event), start, end)
        if isinstance(event, yaml.ScalarEvent):
            self.size += len(event.value)
            # A block of text runs to the start of the next line.
            end = start + len(self.text[start:end].rstrip())
            node = Node(event.value if event.style else _plain(event.value), start, end)
        else:
            check_nesting(depth, self.name)
            node = self._collection(event, depth)
        self.size += 1
        if event.anchor:
            self.anchors[event.anchor] = node.value, self.size - before
        return node

    def _collection(self, opening: Any, depth: int) -> Node:
        is_mapping = isinstance(opening, yaml.MappingStartEvent)
        children: list[Node] = []
        own: dict[str, object] = {}
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            if not is_mapping:
                children.append(self._node(event, depth + 1))
                continue
            if not isinstance(event, yaml.ScalarEvent):
                raise self._fault(event, "a key must be plain text. Put quotes around it.")
            if event.value in own:
                raise self._fault(event, f"the key `{event.value}` appears twice. Is a `-` missing before it?")
            children += self._key(event), self._node(next(self.events), depth + 1)
            own[event.value] = children[-1].value
        value = _with_defaults(own) if is_mapping else [child.value for child in children]
        assert event.end_mark
        end = event.end_mark.index if opening.flow_style else children[-1].end
        return Node(value, opening.start_mark.index, end, children, bool(opening.flow_style))

    def _key(self, event: Any) -> Node:
        self.size += len(event.value)
        return Node(event.value, event.start_mark.index, event.end_mark.index)

    def _alias(self, event: Any) -> object:
        if event.anchor not in self.anchors:
            raise self._fault(event, f"the alias `*{event.anchor}` names nothing above it. Put quotes around the text.")
        value, size = self.anchors[event.anchor]
        self.size += size
        if self.size > MAX_BYTES:
            raise self._fault(event, "its aliases expand to more than 2 MB. Use fewer of them.")
        return value

    def _fault(self, event: Any, what: str) -> BadInput:
        return BadInput(f"{self.name}, line {event.start_mark.line + 1}: {what}")


def _with_defaults(own: dict[str, object]) -> dict[str, object]:
    merged = own.pop("<<", [])
    for defaults in merged if isinstance(merged, list) else [merged]:
        if isinstance(defaults, dict):
            own |= {key: value for key, value in defaults.items() if key not in own}
    return own


def _plain(text: str) -> object:
    return int(text) if _INTEGER.fullmatch(text) else _WORDS.get(text.lower(), text)
