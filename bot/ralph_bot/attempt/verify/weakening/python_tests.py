"""Reads the tests and markers in a Python file."""

import ast
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterator

from ralph_bot.attempt.verify.weakening.cases import EARLY_RETURN, Case, Marker, MarkerKind, Suite, words_of

_MARKER = re.compile(
    r"(?:\w+\.)*(?:mark\.(?:skip|skipif|xfail|only)|skipIf|skipUnless|skipTest|SkipTest|expectedFailure|importorskip)"
    r"|(?:pytest\.|unittest\.)(?:skip|xfail|exit)|collect_ignore(?:_glob)?|__test__"
)
_TEST = re.compile(
    r"^(?P<decorators>(?:[ \t]*@.*\n){0,20})(?P<indent>[ \t]*)(?:async )?def (?P<name>test\w*).*"
    r"(?P<body>(?:\n(?:(?P=indent)[ \t)].*|$))*)",
    re.MULTILINE,
)
_FIXTURE = re.compile(r"fixture\b")
_HOOKS = ("pytest_ignore_collect", "pytest_collection_modifyitems", "pytest_runtest_makereport", "load_tests")
_TAKES_A_CONDITION = ("skipif", "skipIf", "skipUnless")

_Function = ast.FunctionDef | ast.AsyncFunctionDef


def read_python(text: str) -> Suite:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _parsed(ast.parse(text), len(text))
    except (SyntaxError, ValueError, RecursionError):
        return _by_lines(text)


def _kind(name: str, is_conditional: bool) -> MarkerKind:
    if name in _HOOKS or name == "pytest.exit":
        return MarkerKind.HOOK
    if name.startswith("collect_ignore") or name.endswith(".only"):
        return MarkerKind.FOCUS
    return MarkerKind.CONDITIONAL_SKIP if is_conditional or name.endswith("importorskip") else MarkerKind.SKIP


def _by_lines(text: str) -> Suite:
    """Read a file that `ast` cannot parse, because the project's Python may be newer than Ralph's."""
    text = re.sub(r"(?m)^[ \t]*#.*\n?", "", text)
    suite, tests = Suite(), [test for test in _TEST.finditer(text) if not _FIXTURE.search(test["decorators"])]
    suite.tests = [
        Case(test["name"], words_of(test["body"]), words_of(test["decorators"]), test.start()) for test in tests
    ]
    for name in re.finditer(r"[\w.]+", text):
        if _MARKER.fullmatch(name[0]) or name[0] in _HOOKS:
            kind = _kind(name[0], name[0].endswith(_TAKES_A_CONDITION))
            index = bisect_right(tests, name.start(), key=lambda test: test.end())
            if index < len(tests) and (start := tests[index].start()) <= name.start():
                suite.markers.append(Marker(name[0], kind, (start, start), tests[index]["name"]))
            else:
                suite.markers.append(Marker(name[0], kind, (0, len(text))))
    return suite


def _parsed(module: ast.Module, length: int) -> Suite:
    suite, functions = Suite(), list(_tests(module))
    for function in functions:
        body, line = function.body[1:] if ast.get_docstring(function) else function.body, function.lineno
        header = (*function.decorator_list, function.args)
        suite.tests.append(Case(function.name, _words(*body), _words(*header), line))
        if any(isinstance(statement, ast.Return) for statement in body[:-1]):
            suite.markers.append(Marker(EARLY_RETURN, MarkerKind.SKIP, (line, line), function.name))
    parents = {child: node for node in ast.walk(module) for child in ast.iter_child_nodes(node)}
    tests = set(functions)
    for name, kind, node in _markers(module, parents):
        around = list(_ancestors(node, parents))
        if test := next((outer for outer in around if isinstance(outer, _Function) and outer in tests), None):
            suite.markers.append(Marker(name, kind, (test.lineno, test.lineno), test.name))
            continue
        helper = next((outer.name for outer in reversed(around) if isinstance(outer, _Function)), "")
        group = next((outer for outer in around if isinstance(outer, ast.ClassDef)), None)
        span = (group.lineno, group.end_lineno or length) if group else (0, length)
        suite.markers.append(Marker(name, kind, span, helper=helper))
    return suite


def _words(*nodes: ast.AST) -> tuple[str, ...]:
    return words_of("\n".join(map(ast.unparse, nodes)))


def _markers(module: ast.Module, parents: dict[ast.AST, ast.AST]) -> Iterator[tuple[str, MarkerKind, ast.AST]]:
    imports = (node for node in parents if isinstance(node, ast.ImportFrom))
    from_runner = [alias for node in imports if node.module in ("pytest", "unittest") for alias in node.names]
    skips = {alias.asname or alias.name for alias in from_runner if alias.name in ("skip", "xfail")}
    skips |= {"skip", "xfail"} if any(alias.name == "*" for alias in from_runner) else set()
    # A mark that is given a name, as in `needs_git = pytest.mark.skipif(...)`, counts where that name is used.
    named: dict[str, MarkerKind] = {}
    for node, parent in parents.items():
        call = parent if isinstance(parent, ast.Call) and parent.func is node else None
        if isinstance(node, ast.FunctionDef) and node.name in _HOOKS:
            yield node.name, MarkerKind.HOOK, node
        elif isinstance(node, ast.Name | ast.Attribute) and (
            _MARKER.fullmatch(name := ast.unparse(node)) or (call and name in skips)
        ):
            kind = _kind(name, _has_a_condition(name, call) or _is_in_a_branch(node, parents))
            match parents.get(call or node):
                case ast.Assign(targets=[ast.Name(id=alias)]) as assignment if (
                    parents[assignment] is module and alias != "pytestmark" and ("mark." in name or "unittest" in name)
                ):
                    named[alias] = kind
                case _:
                    yield name, kind, node
    for node in parents:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id in named:
            yield node.id, named[node.id], node


def _has_a_condition(name: str, call: ast.Call | None) -> bool:
    if not call or not name.endswith((*_TAKES_A_CONDITION, "mark.xfail")):
        return False
    conditions = [*call.args[:1], *(keyword.value for keyword in call.keywords if keyword.arg == "condition")]
    return any(not isinstance(condition, ast.Constant) or isinstance(condition.value, str) for condition in conditions)


def _is_in_a_branch(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> bool:
    return any(
        isinstance(outer, ast.ExceptHandler)
        or (isinstance(outer, ast.If | ast.IfExp) and not isinstance(outer.test, ast.Constant))
        for outer in _ancestors(node, parents)
    )


def _ancestors(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> Iterator[ast.AST]:
    while node in parents:
        yield (node := parents[node])


def _tests(scope: ast.AST) -> Iterator[_Function]:
    # A second definition under one name replaces the first.
    functions = {}
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, _Function):
            if not any(_FIXTURE.search(ast.unparse(decorator).partition("(")[0]) for decorator in node.decorator_list):
                functions[node.name] = node
        elif isinstance(node, ast.ClassDef):
            if node.bases or re.search(r"^Test|(?:Tests|Mixin|Base)$", node.name):
                yield from _tests(node)
        elif isinstance(node, ast.stmt) and not (isinstance(node, ast.If) and isinstance(node.test, ast.Constant)):
            yield from _tests(node)
    yield from (function for name, function in functions.items() if name.startswith("test"))
