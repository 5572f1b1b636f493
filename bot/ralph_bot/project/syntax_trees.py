"""Parses and searches source code and shell commands with ast-grep, which is large and so is imported on first use."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import yaml

from ralph_bot.project.path_kinds import is_test

if TYPE_CHECKING:
    from ast_grep_py import SgNode

    Node = SgNode
else:
    Node = Any

_LANGUAGES = {
    ".py": "python",
    ".go": "go",
    ".rs": "rust",
    ".java": "java",
    ".tsx": "tsx",
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
}
_OTHER_LANGUAGES = re.compile(
    r"\.(?:c|cc|cpp|cxx|h|hpp|cs|fs|rb|php|kt|scala|swift|m|dart|ex|exs|erl|hs|clj|lua|pl|r|jl|zig|sh|vue|svelte)$"
)
_BLOCKS = ("block", "statement_block", "constructor_body", "function_body", "do_block")
# Go, Kotlin and Ruby wrap the statements of a block in one more node.
_BLOCKS_INSIDE = ("statement_list", "statements", "body_statement", "block_body")
_NAME_FIELDS = {"variable_declarator": "name", "public_field_definition": "name", "pair": "key"}
_NAME_FIELDS |= {"assignment_expression": "left", "assignment": "left"}


def is_unsupported(path: str) -> bool:
    """Return whether the file holds code whose functions Ralph cannot read."""
    return bool(_OTHER_LANGUAGES.search(path))


def language_of(path: str) -> str:
    """Return the file's language, or an empty string if Ralph cannot read its functions."""
    return _LANGUAGES.get(PurePosixPath(path).suffix, "")


def parse(text: str, language: str) -> Node:
    from ast_grep_py import SgRoot

    return SgRoot(text, language).root()


@cache
def read_rules(name: str) -> Any:
    """Return the search rules in a YAML file of this package, by language."""
    return yaml.safe_load(Path(__file__).with_name(name).read_bytes())


def span_of(node: Node) -> tuple[int, int]:
    span = node.range()
    return span.start.index, span.end.index


def statements(body: Node) -> list[Node]:
    """Return the statements of a block, without comments and docstrings. Any other node is its own statement."""
    if body.kind() not in _BLOCKS + _BLOCKS_INSIDE:
        return [body]
    inner = [node for node in body.named_children() if "comment" not in node.kind() and not _is_docstring(node)]
    return statements(inner[0]) if len(inner) == 1 else inner


def _is_docstring(node: Node) -> bool:
    return node.kind() == "expression_statement" and [child.kind() for child in node.named_children()] == ["string"]


def attributes_before(item: Node) -> Iterator[Node]:
    """Yield the attributes of an item in Rust, or its decorators, the nearest first."""
    while (before := item.prev()) and before.kind() in ("attribute_item", "decorator"):
        yield (item := before)


class SyntaxTree:
    """A file's text, which is searched with the rules for its language."""

    def __init__(self, path: str, text: str, language: str, rules_file: str) -> None:
        self.path, self.text, self.language, self.rules = path, text, language, read_rules(rules_file)[language]

    @cached_property
    def root(self) -> Node:
        return parse(self.text, self.language)

    def find(self, rule: str, within: Node | None = None) -> list[Node]:
        """Return the nodes that match a rule. There are none if the language has no such rule."""
        return (within or self.root).find_all(**self.rules[rule]) if rule in self.rules else []


class SourceFile(SyntaxTree):
    def __init__(self, path: str, text: str) -> None:
        # JavaScript is searched with the grammar and the rules for TSX.
        super().__init__(path, text, language_of(path).replace("javascript", "tsx"), "source_rules.yml")

    @property
    def is_broken(self) -> bool:
        """The parser puts an empty token in the place of one that is missing."""
        return bool(self.root.find(any=[{"kind": "ERROR"}, {"regex": "^$", "inside": {"regex": "."}}]))

    @cached_property
    def test_lines(self) -> set[int]:
        """Return the numbers of the lines that belong to tests. Rust keeps tests in the same file as the code."""
        if is_test(self.path):
            return set(range(1, self.text.count("\n") + 2))
        ranges = [node.range() for node in self.find("inline_test")]
        return {line + 1 for span in ranges for line in range(span.start.line, span.end.line + 1)}

    def in_code(self, rule: str) -> list["Match"]:
        matches = [] if is_test(self.path) else [Match(self, node) for node in self.find(rule)]
        return [match for match in matches if match.line not in self.test_lines]

    def in_tests(self, rule: str) -> list["Match"]:
        matches = [Match(self, node) for node in self.find(rule)] if self.test_lines else []
        return [match for match in matches if match.line in self.test_lines]


@dataclass(frozen=True)
class Match:
    source: SourceFile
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


def split_rust(path: str, text: str) -> tuple[str, str]:
    """Return the code, and the test modules with their attributes. Together they compile as the file did."""
    source, code, tests, position = SourceFile(path, text), "", "", 0
    for item in source.find("inline_test"):
        if item.kind() == "mod_item" and item.parent() == source.root:
            start, end = min(map(span_of, attributes_before(item)))[0], span_of(item)[1]
            code, tests, position = code + text[position:start], f"{tests}\n{text[start:end]}\n", end
    return f"{(code + text[position:]).rstrip()}\n", tests
