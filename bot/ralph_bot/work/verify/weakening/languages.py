"""Reads the tests and markers in a source file: Python with `ast`, and the rest by the rules in grammars.yml."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from ralph_bot.work.verify.weakening.cases import EARLY_RETURN, Case, Marker, MarkerKind, Suite, words_of
from ralph_bot.work.verify.weakening.python_tests import read_python

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_PYTHON_COLLECTED = re.compile(r"(?:^|/)(?:test[^/]*|[^/]*_tests?|conftest)\.py$")
_MARKER_ARGUMENTS = re.compile(r"""(@[\w.]++)\(.*|(?<!\s)\s*+=?\s*+['"].*['"]""", re.DOTALL)
_FOCUS = re.compile(r"\bonly\b|^(?:f(?:it|describe|context)|F(?:It|Describe|Context))$|^focus\b")
_CONDITIONAL = re.compile(r"skipIf$|^#\[cfg_attr|^assume|^@(?:\w+\.)*(?:Disabled\w|Enabled)")
_STATEMENT_LISTS = ("statement_list", "statements", "body_statement", "block_body")

_Span = tuple[int, int]
_Surrounded = tuple["SgNode", list["SgNode"]]


def read_suite(path: str, text: str) -> Suite:
    """Return the file's tests and markers. The result is empty if no test runner would collect the file."""
    if _PYTHON_COLLECTED.search(path):
        return read_python(text)
    grammar = next((name for name, rules in _grammars().items() if re.search(rules["paths"], path)), None)
    return _read(grammar, text) if grammar and text else Suite()


@cache
def _grammars() -> Any:
    return yaml.safe_load(Path(__file__).with_name("grammars.yml").read_bytes())


def _read(grammar: str, text: str) -> Suite:
    rules, root, suite = _grammars()[grammar], _parse(grammar, text), Suite()
    tests = {}
    for test in root.find_all(**rules["test"]):
        name, code, body = _parts(test)
        start = test.range().start.index
        header = " ".join([test.text().partition(code)[0] if code else "", *_attributes_before(test)])
        suite.tests.append(Case(name, words_of(code), words_of(header), start))
        tests[start, test.kind()] = name
        statements = body.named_children()
        # Go, Kotlin and Ruby wrap the statements in one more node.
        if statements and statements[0].kind() in _STATEMENT_LISTS:
            statements = statements[0].named_children()
        if statements[1:] and statements[0].text() in ("return", "return;"):
            suite.markers.append(Marker(EARLY_RETURN, MarkerKind.SKIP, (start, start), name))
    if markers := root.find_all(**rules["marker"]):
        groups = {(_span(group), group.kind()) for group in root.find_all(**rules["group"])}
        suite.markers += [_marker(found, rules, tests, groups, _span(root)) for found in _with_surroundings(markers)]
    return suite


def _marker(
    found: _Surrounded, rules: Any, tests: dict[tuple[int, str], str], groups: set[tuple[_Span, str]], file: _Span
) -> Marker:
    node, around = found
    text = _MARKER_ARGUMENTS.sub(r"\1", node.text())
    kind = MarkerKind.CONDITIONAL_SKIP if _CONDITIONAL.search(text) else MarkerKind.SKIP
    if _FOCUS.search(text):
        kind = MarkerKind.FOCUS
    helper = ""
    for outer in around:
        start = outer.range().start.index
        if name := tests.get((start, outer.kind())):
            return Marker(text, kind, (start, start), name)
        if (_span(outer), outer.kind()) in groups:
            return Marker(text, kind, _span(outer), helper=helper)
        if kind is MarkerKind.SKIP and outer.kind() in rules["branches"]:
            kind = MarkerKind.CONDITIONAL_SKIP
        elif outer.kind() in rules["functions"] and (function := outer.field("name")):
            helper = function.text()
    return Marker(text, kind, file, helper=helper)


def _span(node: "SgNode") -> _Span:
    return node.range().start.index, node.range().end.index


def _attributes_before(item: "SgNode") -> Iterator[str]:
    node = item.prev() if item.kind() == "function_item" else None
    while node and node.kind() == "attribute_item":
        yield node.text()
        node = node.prev()


def _with_surroundings(markers: list["SgNode"]) -> Iterator[_Surrounded]:
    """Yield each marker with the nodes around it. Rust's attributes stand before their item, which is sought once."""
    item = markers[0]
    for marker in markers:
        item = max(item, marker, key=_span)
        while item.kind() == "attribute_item" and (after := item.next()):
            item = after
        yield marker, [item] if marker.kind() == "attribute_item" else marker.ancestors()


def _parse(grammar: str, text: str) -> "SgNode":
    """Return the syntax tree without comments, with macros opened, and with `test` under its usual name."""
    # It is large, and a change with no test in one of these languages does not need it.
    from ast_grep_py import SgRoot

    rules, root = _grammars()[grammar], SgRoot(text, grammar).root()
    edits = [comment.replace(" ") for comment in root.find_all(**rules["comment"])]
    for macro in root.find_all(**rules["macro"]) if "macro" in rules else ():
        edits += [part.replace(new) for part, new in zip(macro.children(), ("mod ", "m"), strict=False)]
    for alias in root.find_all(**rules["alias"]) if "alias" in rules else ():
        pattern = rf"^{re.escape(alias.text())}(\.\w+)*\(\s*['\"`].*(=>|function)"
        calls = root.find_all(kind="call_expression", regex=pattern)
        edits += [name.replace("test") for call in calls if (name := call.find(kind="identifier"))]
    return SgRoot(root.commit_edits(edits), grammar).root() if edits else root


def _parts(test: "SgNode") -> tuple[str, str, "SgNode"]:
    """Return a test's name, its code and the node that holds its statements."""
    if arguments := test.field("arguments"):
        title, *rest = arguments.named_children()
        # Ruby passes the body as a block.
        if block := test.field("block"):
            return title.text()[1:-1], (block.field("body") or title).text(), block
        return title.text()[1:-1], " ".join(node.text() for node in rest), (rest and rest[-1].field("body")) or title
    body = test.named_children()[-1]
    code = body.text().removeprefix("{").removesuffix("}")
    if test.field("block"):
        # RSpec's `it { is_expected.to ... }` has no title.
        return " ".join(code.split()), code, body
    name = test.field("name") or next(node for node in test.children() if node.kind() == "simple_identifier")
    return name.text(), code, body
