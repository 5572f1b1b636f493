"""Reads the tests, and the markers that skip or focus them, in a source file."""

import ast
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_WORD = re.compile(r"""\w+|"[^"\n]*"|'[^'\n]*'|[^\s;,]""")
_MARKER_ARGUMENTS = re.compile(r"""(@[\w.]++)\(.*|(?<!\s)\s*+=?\s*+['"].*['"]""", re.DOTALL)


@dataclass(frozen=True)
class Case:
    name: str
    # Its body's words, so that formatting makes no difference.
    words: tuple[str, ...]


@dataclass
class Suite:
    tests: list[Case] = field(default_factory=list)
    # Each with the name of the test that it is on, or "" for a group or a file.
    markers: list[tuple[str, str]] = field(default_factory=list)


_PYTHON_COLLECTED = re.compile(r"(?:^|/)(?:test[^/]*|[^/]*_tests?|conftest)\.py$")
_PYTHON_MARKER = re.compile(
    r"(?:\w+\.)*(?:mark\.(?:skip|skipif|xfail|only)|skipIf|skipUnless|skipTest|SkipTest|expectedFailure|importorskip)"
    r"|(?:pytest\.|unittest\.)(?:skip|xfail|exit)|collect_ignore(?:_glob)?|__test__"
)
_PYTHON_TEST = re.compile(
    r"^(?P<decorators>(?:[ \t]*@.*\n){0,20})(?P<indent>[ \t]*)(?:async )?def (?P<name>test\w*).*"
    r"(?P<body>(?:\n(?:(?P=indent)[ \t)].*|$))*)",
    re.MULTILINE,
)
_PYTHON_HOOKS = ("pytest_ignore_collect", "pytest_collection_modifyitems", "pytest_runtest_makereport", "load_tests")


def read_suite(path: str, text: str) -> Suite:
    """Return the file's tests and markers. The result is empty if no test runner would collect the file."""
    if _PYTHON_COLLECTED.search(path):
        return _python(text)
    grammar = next((name for name, rules in _grammars().items() if re.search(rules["paths"], path)), None)
    return _braces(grammar, text) if grammar and text else Suite()


@cache
def _grammars() -> Any:
    return yaml.safe_load(Path(__file__).with_name("grammars.yml").read_bytes())


def _case(name: str, body: str) -> Case:
    return Case(name, tuple(word.replace("'", '"') for word in _WORD.findall(body)))


def _python(text: str) -> Suite:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _python_parsed(ast.parse(text))
    except (SyntaxError, ValueError, RecursionError):
        return _python_by_lines(text)


def _python_by_lines(text: str) -> Suite:
    """Read a file that `ast` cannot parse, because the project's Python may be newer than Ralph's."""
    text = re.sub(r"(?m)^[ \t]*#.*\n?", "", text)
    suite, tests = Suite(), list(_PYTHON_TEST.finditer(text))
    suite.tests = [_case(test["name"], test["body"]) for test in tests if "fixture" not in test["decorators"]]
    for name in re.finditer(r"[\w.]+", text):
        if _PYTHON_MARKER.fullmatch(name[0]) or name[0] in _PYTHON_HOOKS:
            index = bisect_right(tests, name.start(), key=lambda test: test.end())
            owner = tests[index]["name"] if index < len(tests) and tests[index].start() <= name.start() else ""
            suite.markers.append((name[0], owner))
    return suite


def _python_parsed(module: ast.Module) -> Suite:
    suite = Suite()
    imports = (node for node in ast.walk(module) if isinstance(node, ast.ImportFrom))
    from_runner = [alias for node in imports if node.module in ("pytest", "unittest") for alias in node.names]
    skips = {alias.asname or alias.name for alias in from_runner if alias.name in ("skip", "xfail")}
    skips |= {"skip", "xfail"} if any(alias.name == "*" for alias in from_runner) else set()
    owners: dict[ast.AST, str] = {}
    for function in _python_tests(module):
        body = function.body[1:] if ast.get_docstring(function) else function.body
        suite.tests.append(_case(function.name, "\n".join(map(ast.unparse, body))))
        owners |= dict.fromkeys(ast.walk(function), function.name)
        if any(isinstance(statement, ast.Return) for statement in body[:-1]):
            suite.markers.append(("an early return", function.name))
    for node in ast.walk(module):
        owner = owners.get(node, "")
        if isinstance(node, ast.Name | ast.Attribute) and _PYTHON_MARKER.fullmatch(name := ast.unparse(node)):
            suite.markers.append((name, owner))
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in skips:
            suite.markers.append((node.func.id, owner))
        elif isinstance(node, ast.FunctionDef) and node.name in _PYTHON_HOOKS:
            suite.markers.append((node.name, ""))
    return suite


def _python_tests(scope: ast.AST) -> Iterator[ast.FunctionDef | ast.AsyncFunctionDef]:
    # A second definition under one name replaces the first.
    functions = {}
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            if not any("fixture" in ast.unparse(decorator).partition("(")[0] for decorator in node.decorator_list):
                functions[node.name] = node
        elif isinstance(node, ast.ClassDef):
            if node.bases or re.search(r"^Test|(?:Tests|Mixin|Base)$", node.name):
                yield from _python_tests(node)
        elif isinstance(node, ast.stmt) and not (isinstance(node, ast.If) and isinstance(node.test, ast.Constant)):
            yield from _python_tests(node)
    yield from (function for name, function in functions.items() if name.startswith("test"))


def _braces(grammar: str, text: str) -> Suite:
    rules, root, suite, names = _grammars()[grammar], _parse(grammar, text), Suite(), {}
    for test in root.find_all(**rules["test"]):
        name, code, body = _parts(test)
        names[test.range().start.index, test.kind()] = name
        suite.tests.append(_case(name, code))
        statements = body.named_children()
        # Go and Kotlin wrap the statements in one more node.
        if statements and statements[0].kind() in ("statement_list", "statements"):
            statements = statements[0].named_children()
        if statements[1:] and statements[0].text() in ("return", "return;"):
            suite.markers.append(("an early return", name))
    for marker in root.find_all(**rules["marker"]):
        places = [_item_after(marker)] if grammar == "rust" else marker.ancestors()
        owner = next(filter(None, (names.get((node.range().start.index, node.kind())) for node in places)), "")
        suite.markers.append((_MARKER_ARGUMENTS.sub(r"\1", marker.text()), owner))
    return suite


def _item_after(attribute: "SgNode") -> "SgNode":
    """Return the item that a Rust attribute applies to. The attribute stands before it, and not inside it."""
    node = attribute.next()
    while node and node.kind() == "attribute_item":
        node = node.next()
    return node or attribute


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
        return title.text()[1:-1], " ".join(node.text() for node in rest), (rest and rest[-1].field("body")) or title
    name = test.field("name") or next(node for node in test.children() if node.kind() == "simple_identifier")
    body = test.named_children()[-1]
    return name.text(), body.text().removeprefix("{").removesuffix("}"), body
