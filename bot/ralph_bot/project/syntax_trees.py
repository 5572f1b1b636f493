"""Parses source code and shell commands with ast-grep, which is large and so is imported only on first use."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import yaml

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
def read_rules(module_file: str, name: str) -> Any:
    """Return the search rules in a YAML file beside the module."""
    return yaml.safe_load(Path(module_file).with_name(name).read_bytes())


def span_of(node: Node) -> tuple[int, int]:
    span = node.range()
    return span.start.index, span.end.index


def code_in(block: Node) -> list[Node]:
    """Return the block's children, without comments and docstrings."""
    return [node for node in block.named_children() if "comment" not in node.kind() and not _is_docstring(node)]


def _is_docstring(node: Node) -> bool:
    return node.kind() == "expression_statement" and [child.kind() for child in node.named_children()] == ["string"]


def attributes_before(item: Node) -> Iterator[Node]:
    """Yield the attributes of an item in Rust, or its decorators, the nearest first."""
    while (before := item.prev()) and before.kind() in ("attribute_item", "decorator"):
        yield (item := before)
