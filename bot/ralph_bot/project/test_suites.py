"""Reads the tests in a source file, and the markers that skip or focus them, by the rules in test_rules.yml."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from ralph_bot.project.syntax_trees import Node, SyntaxTree, attributes_before, parse, read_rules, span_of, statements

EARLY_RETURN = "an early return"

_RULES = "test_rules.yml"
_WORD = re.compile(r"""\w+|"[^"\n]*"|'[^'\n]*'|[^\s;,]""")
_MARKER_ARGUMENTS = re.compile(r"""(@[\w.]++)\(.*|(?<!\s)\s*+=?\s*+['"].*['"]""", re.DOTALL)
_FOCUS = re.compile(r"\bonly\b|^(?:f(?:it|describe|context)|F(?:It|Describe|Context))$|^focus\b|^collect_ignore")
_HOOK = re.compile(r"pytest_\w+|pytest\.exit|load_tests")


@dataclass(frozen=True, eq=False)
class Case:
    path: str
    position: int
    name: str
    # Its body's words, so that formatting makes no difference.
    words: tuple[str, ...]
    # The words of its decorators, its parameters and its table of cases.
    header: tuple[str, ...]


class MarkerKind(Enum):
    SKIP = auto()
    CONDITIONAL_SKIP = auto()
    # These apply to tests in other files too. A hook is code that can change what runs or how it is reported.
    FOCUS = auto()
    HOOK = auto()


class Marker(NamedTuple):
    path: str
    text: str
    kind: MarkerKind
    # The first and last position of the test, group or file that it is on.
    span: tuple[int, int]
    # The name of the test that it is on, or of the other function that it is in.
    test: str = ""
    helper: str = ""


class Suite(NamedTuple):
    tests: list[Case]
    markers: list[Marker]


def read_suite(path: str, text: str) -> Suite:
    """Return the file's tests and markers. The result is empty if no test runner would collect the file."""
    grammar = next((name for name, rules in read_rules(_RULES).items() if re.search(rules["paths"], path)), None)
    return _TestFile(path, text, grammar).read() if grammar and text else Suite([], [])


class _TestFile(SyntaxTree):
    def __init__(self, path: str, text: str, grammar: str) -> None:
        super().__init__(path, text, grammar, _RULES)
        # Comments are removed, macros are opened, and `test` gets its usual name.
        edits = [comment.replace(" ") for comment in self.find("comment")]
        for macro in self.find("macro"):
            edits += [part.replace(new) for part, new in zip(macro.children(), ("mod ", "m"), strict=False)]
        for alias in self.find("alias"):
            pattern = rf"^{re.escape(alias.text())}(\.\w+)*\(\s*['\"`].*(=>|function)"
            calls = self.root.find_all(kind="call_expression", regex=pattern)
            edits += [name.replace("test") for call in calls if (name := call.find(kind="identifier"))]
        if edits:
            self.root = parse(self.root.commit_edits(edits), grammar)
        self.groups, self.branches = set(self.find("group")), set(self.find("branch"))
        self.tests: dict[Node, Case] = {}

    def read(self) -> Suite:
        markers = []
        # In Python, a second definition under one name replaces the first.
        for node in {_binding(node): node for node in self.find("test")}.values():
            name, header, code, returns_early = _parts(node)
            start, _ = span_of(node)
            self.tests[node] = Case(self.path, start, name, _words(code), _words(header))
            if returns_early:
                markers.append(Marker(self.path, EARLY_RETURN, MarkerKind.SKIP, (start, start), name))
        kinds = self._marker_kinds()
        markers += [self._marker(node, kinds[node], around) for node, around in _with_surroundings(list(kinds))]
        return Suite(sorted(self.tests.values(), key=lambda test: test.position), markers)

    def _marker_kinds(self) -> dict[Node, MarkerKind]:
        """A marker that is given a name, as in `needs_git = pytest.mark.skipif(...)`, counts where that is used."""
        conditional = set(self.find("conditional"))
        kinds = {node: _kind(_text(node), node in conditional) for node in self.find("marker")}
        imported = {node.text() for node in self.find("imported_marker")}
        imported |= {"skip", "xfail"} if "*" in imported else set()
        named, definitions = {}, set()
        for assignment in self.find("named_marker"):
            name, value = assignment.children()[0], assignment.children()[-1]
            if kind := kinds.pop(value.field("function") or value, None):
                named[name.text()] = kind
                definitions.add(name)
        for node in self.find("reference") if named or imported else ():
            if node.text() in named and node not in definitions:
                kinds[node] = named[node.text()]
            elif node.text() in imported and node.inside(kind="call"):
                kinds[node] = MarkerKind.SKIP
        return kinds

    def _marker(self, node: Node, kind: MarkerKind, around: list[Node]) -> Marker:
        helper, scope = "", self.root
        # Python's decorators are beside the function or class, in one more node.
        for outer in (each.field("definition") or each for each in around):
            if test := self.tests.get(outer):
                return Marker(self.path, _text(node), kind, (test.position, test.position), test.name)
            if outer in self.groups:
                scope = outer
                break
            if kind is MarkerKind.SKIP and outer in self.branches:
                kind = MarkerKind.CONDITIONAL_SKIP
            elif outer.kind() in self.rules["functions"] and (function := outer.field("name")):
                helper = function.text()
        return Marker(self.path, _text(node), kind, span_of(scope), helper=helper)


def _text(marker: Node) -> str:
    return _MARKER_ARGUMENTS.sub(r"\1", marker.text())


def _words(code: str) -> tuple[str, ...]:
    return tuple(word.replace("'", '"') for word in _WORD.findall(code))


def _kind(text: str, has_a_condition: bool) -> MarkerKind:
    if _HOOK.fullmatch(text):
        return MarkerKind.HOOK
    if _FOCUS.search(text):
        return MarkerKind.FOCUS
    return MarkerKind.CONDITIONAL_SKIP if has_a_condition else MarkerKind.SKIP


def _with_surroundings(markers: list[Node]) -> Iterator[tuple[Node, list[Node]]]:
    """Yield each marker with the nodes around it. Rust's attributes stand before their item, which is sought once."""
    item = None
    for marker in markers:
        item = max(item or marker, marker, key=span_of)
        while item.kind() == "attribute_item" and (after := item.next()):
            item = after
        yield marker, [item] if marker.kind() == "attribute_item" else marker.ancestors()


def _binding(test: Node) -> object:
    """Return a Python test's scope and name, and any other test itself."""
    if test.kind() == "function_definition" and (name := test.field("name")):
        return next(outer for outer in test.ancestors() if outer.kind() != "decorated_definition"), name.text()
    return test


def _parts(test: Node) -> tuple[str, str, str, bool]:
    """Return a test's name, its header, its code, and whether it returns before its last statement."""
    body = test.named_children()[-1]
    if test.kind() == "function_definition":
        header, lines = [*attributes_before(test), *test.field_children("parameters")], statements(body)
        returns_early = any(node.kind() == "return_statement" for node in lines[:-1])
        return _joined(test.field_children("name")), _joined(header), _joined(lines), returns_early
    if arguments := test.field("arguments"):
        title, *rest = arguments.named_children()
        name, code, body = title.text()[1:-1], _joined(rest), (rest and rest[-1].field("body")) or title
        # Ruby passes the body as a block.
        if block := test.field("block"):
            code, body = (block.field("body") or title).text(), block
    else:
        code = body.text().removeprefix("{").removesuffix("}")
        named = test.field("name") or next((n for n in test.children() if n.kind() == "simple_identifier"), None)
        # RSpec's `it { is_expected.to ... }` has no title.
        name = named.text() if named else " ".join(code.split())
    before_the_code = test.text().partition(code)[0] if code else ""
    returns_early = any(node.text() in ("return", "return;") for node in statements(body)[:-1])
    return name, f"{before_the_code} {_joined(attributes_before(test))}", code, returns_early


def _joined(nodes: Iterable[Node]) -> str:
    return " ".join(node.text() for node in nodes)
