"""Reads YAML as plain data from the parser's events, so that limits apply before aliases are expanded."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from ralph_bot.decoding import typing_hint
from ralph_bot.errors import BadInput
from ralph_bot.plan.limits import MAX_BYTES, MAX_NESTING, check_nesting

PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# Fewer than YAML 1.1 has: the id `2.10` is not a number, and the title `No` is not a boolean.
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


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
