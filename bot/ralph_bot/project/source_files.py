"""Searches a source file with the rules in source_rules.yml."""

import re
import textwrap
from dataclasses import dataclass
from functools import cached_property

from ralph_bot.project.path_kinds import is_test
from ralph_bot.project.syntax_trees import Node, attributes_before, code_in, language_of, parse, read_rules, span_of

_NAME_FIELDS = {"variable_declarator": "name", "public_field_definition": "name", "pair": "key"}
_NAME_FIELDS |= {"assignment_expression": "left", "assignment": "left"}


class Source:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text
        # JavaScript is searched with the grammar and the rules for TSX.
        self.language = language_of(path).replace("javascript", "tsx")
        self.rules = read_rules(__file__, "source_rules.yml")[self.language]

    @cached_property
    def root(self) -> Node:
        return parse(self.text, self.language)

    @cached_property
    def test_lines(self) -> set[int]:
        """Return the numbers of the lines that belong to tests. Rust keeps tests in the same file as the code."""
        if is_test(self.path):
            return set(range(1, self.text.count("\n") + 2))
        ranges = [node.range() for node in self.find("inline_test")]
        return {line + 1 for span in ranges for line in range(span.start.line, span.end.line + 1)}

    def find(self, rule: str, within: Node | None = None) -> list[Node]:
        """Return the nodes that match a rule. There are none if the language has no such rule."""
        return (within or self.root).find_all(**self.rules[rule]) if rule in self.rules else []

    def in_code(self, rule: str) -> list["Match"]:
        matches = [] if is_test(self.path) else [Match(self, node) for node in self.find(rule)]
        return [match for match in matches if match.line not in self.test_lines]

    def in_tests(self, rule: str) -> list["Match"]:
        matches = [Match(self, node) for node in self.find(rule)] if self.test_lines else []
        return [match for match in matches if match.line in self.test_lines]


@dataclass(frozen=True)
class Match:
    source: Source
    node: Node

    @cached_property
    def line(self) -> int:
        return self.node.range().start.line + 1

    @cached_property
    def words(self) -> str:
        """Return the text without what a formatter would change."""
        return re.sub(r"""[\s;,"'`()]""", "", self.node.text())

    @cached_property
    def functions(self) -> list[Node]:
        """Return the functions around the node, the innermost first."""
        return [node for node in self.node.ancestors() if node.kind() in self.source.rules["functions"]]

    @cached_property
    def function(self) -> str:
        """Return the name of the innermost function that has one."""
        return next(filter(None, map(function_name, self.functions)), "").rpartition(".")[2]

    @property
    def excerpt(self) -> str:
        last = min(self.node.range().end.line + 1, self.line + 7)
        lines = textwrap.dedent("\n".join(self.source.text.split("\n")[self.line - 1 : last])).split("\n")
        return "\n".join(f"{number}: {line[:200]}" for number, line in enumerate(lines, self.line))


def function_name(function: Node) -> str:
    """A function expression has the name of the variable or the property that it is assigned to."""
    name, parent = function.field("name"), function.parent()
    if not name and parent and parent.kind() in _NAME_FIELDS:
        name = parent.field(_NAME_FIELDS[parent.kind()])
    return name.text() if name else ""


def statements(body: Node) -> list[Node]:
    """Return the statements of a block, without comments and docstrings. Any other node is its own statement."""
    if body.kind() not in ("block", "statement_block", "statement_list", "constructor_body"):
        return [body]
    inner = code_in(body)
    return statements(inner[0]) if len(inner) == 1 else inner


def split_rust(path: str, text: str) -> tuple[str, str]:
    """Return the code, and the test modules with their attributes. Together they compile as the file did."""
    source, code, tests, position = Source(path, text), "", "", 0
    for item in source.find("inline_test"):
        if item.kind() == "mod_item" and item.parent() == source.root:
            start, end = min(map(span_of, attributes_before(item)))[0], span_of(item)[1]
            code, tests, position = code + text[position:start], f"{tests}\n{text[start:end]}\n", end
    return f"{(code + text[position:]).rstrip()}\n", tests
