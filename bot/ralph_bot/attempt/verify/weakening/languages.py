"""Reads the tests and markers in a source file: Python with `ast`, and the rest by the rules in grammars.yml."""

import re
from collections.abc import Iterator
from typing import Any

from ralph_bot.attempt.verify.weakening.cases import EARLY_RETURN, Case, Marker, MarkerKind, Suite, words_of
from ralph_bot.attempt.verify.weakening.python_tests import read_python
from ralph_bot.project.syntax_trees import Node, attributes_before, parse, read_rules, span_of

_PYTHON_COLLECTED = re.compile(r"(?:^|/)(?:test[^/]*|[^/]*_tests?|conftest)\.py$")
_MARKER_ARGUMENTS = re.compile(r"""(@[\w.]++)\(.*|(?<!\s)\s*+=?\s*+['"].*['"]""", re.DOTALL)
_FOCUS = re.compile(r"\bonly\b|^(?:f(?:it|describe|context)|F(?:It|Describe|Context))$|^focus\b")
_CONDITIONAL = re.compile(r"skipIf$|^#\[cfg_attr|^assume|^@(?:\w+\.)*(?:Disabled\w|Enabled)")
_STATEMENT_LISTS = ("statement_list", "statements", "body_statement", "block_body")

_Span = tuple[int, int]
_Surrounded = tuple[Node, list[Node]]


def read_suite(path: str, text: str) -> Suite:
    """Return the file's tests and markers. The result is empty if no test runner would collect the file."""
    if _PYTHON_COLLECTED.search(path):
        return read_python(text)
    grammars = read_rules(__file__, "grammars.yml")
    grammar = next((name for name, rules in grammars.items() if re.search(rules["paths"], path)), None)
    return _read(grammar, grammars[grammar], text) if grammar and text else Suite()


def _read(grammar: str, rules: Any, text: str) -> Suite:
    root, suite = _parse(grammar, rules, text), Suite()
    tests = {}
    for test in root.find_all(**rules["test"]):
        name, code, body = _parts(test)
        start = test.range().start.index
        attributes = attributes_before(test) if test.kind() == "function_item" else ()
        header = " ".join([test.text().partition(code)[0] if code else "", *(each.text() for each in attributes)])
        suite.tests.append(Case(name, words_of(code), words_of(header), start))
        tests[start, test.kind()] = name
        statements = body.named_children()
        # Go, Kotlin and Ruby wrap the statements in one more node.
        if statements and statements[0].kind() in _STATEMENT_LISTS:
            statements = statements[0].named_children()
        if statements[1:] and statements[0].text() in ("return", "return;"):
            suite.markers.append(Marker(EARLY_RETURN, MarkerKind.SKIP, (start, start), name))
    if markers := root.find_all(**rules["marker"]):
        groups = {(span_of(group), group.kind()) for group in root.find_all(**rules["group"])}
        suite.markers += [_marker(found, rules, tests, groups, span_of(root)) for found in _with_surroundings(markers)]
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
        if (span_of(outer), outer.kind()) in groups:
            return Marker(text, kind, span_of(outer), helper=helper)
        if kind is MarkerKind.SKIP and outer.kind() in rules["branches"]:
            kind = MarkerKind.CONDITIONAL_SKIP
        elif outer.kind() in rules["functions"] and (function := outer.field("name")):
            helper = function.text()
    return Marker(text, kind, file, helper=helper)


def _with_surroundings(markers: list[Node]) -> Iterator[_Surrounded]:
    """Yield each marker with the nodes around it. Rust's attributes stand before their item, which is sought once."""
    item = markers[0]
    for marker in markers:
        item = max(item, marker, key=span_of)
        while item.kind() == "attribute_item" and (after := item.next()):
            item = after
        yield marker, [item] if marker.kind() == "attribute_item" else marker.ancestors()


def _parse(grammar: str, rules: Any, text: str) -> Node:
    """Return the syntax tree without comments, with macros opened, and with `test` under its usual name."""
    root = parse(text, grammar)
    edits = [comment.replace(" ") for comment in root.find_all(**rules["comment"])]
    for macro in root.find_all(**rules["macro"]) if "macro" in rules else ():
        edits += [part.replace(new) for part, new in zip(macro.children(), ("mod ", "m"), strict=False)]
    for alias in root.find_all(**rules["alias"]) if "alias" in rules else ():
        pattern = rf"^{re.escape(alias.text())}(\.\w+)*\(\s*['\"`].*(=>|function)"
        calls = root.find_all(kind="call_expression", regex=pattern)
        edits += [name.replace("test") for call in calls if (name := call.find(kind="identifier"))]
    return parse(root.commit_edits(edits), grammar) if edits else root


def _parts(test: Node) -> tuple[str, str, Node]:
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
