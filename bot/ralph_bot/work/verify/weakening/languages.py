"""Reads the tests, and the markers that skip or focus them, in a source file."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

_WORD = re.compile(r"""\w+|"[^"\n]*"|'[^'\n]*'|[^\s;,]""")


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


@dataclass(frozen=True)
class _Braces:
    """A language in which a test's body is a pair of brackets."""

    collected: str
    strings: str
    # Matches up to the bracket that opens the body; `name` is the test's.
    test: str
    marker: str


_QUOTED = r'"(?:\\.|[^"\\\n])*"'
_CHARACTER = r"'(?:\\.[^'\n]{0,8}|[^'\\\n])'"
_SCRIPT = r"\.[cm]?[jt]sx?$"
_NESTED = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_LANGUAGES = (
    _Braces(
        rf"(?:[._-](?:test|spec|cy)|(?:^|/)(?:(?:tests?|__tests__|spec|e2e)/.*|test(?:-[^/]*)?)){_SCRIPT}",
        rf"{_QUOTED}|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`|(?<=[(,=] )/(?![/*])(?:\\.|[^/\\\n])+/"
        r"|(?<=\()/(?![/*])(?:\\.|[^/\\\n])+/",
        r"(?<![\w.$])(?:[xf]?it|x?test|specify|t\.test|Deno\.test)(?:\.(?:only|skip|todo|fixme|concurrent|serial|failing))*"
        rf"(?:\.(?:each|for|skipIf|runIf)(?:{_NESTED}|`[^`]*`))?\s*\((?=\s*(?P<quote>['\"`])(?P<name>.*?)(?P=quote))",
        r"\b(?:it|test|describe|suite|context|specify)(?:\.\w+)*?\.(?:skip|only|todo|fixme|fails?|failing|skipIf)\b"
        r"|\b(?:t|this|ctx)\.(?:skip|todo)(?=\()"
        r"|(?<![\w.$])(?:xit|xtest|xdescribe|xcontext|fdescribe|fit(?=\(\s*['\"`]))\b"
        r"|\b(?:it|test|describe|suite)\s*\(\s*(?:['\"`] *['\"`]\s*,\s*)?\{[^{}]{0,200}?"
        r"\b(?P<option>(?:skip|only|todo)\s*:\s*(?:true|['\"]))",
    ),
    _Braces(
        r"_test\.go$",
        rf"{_QUOTED}|{_CHARACTER}|`[^`]*`",
        r"\bfunc (?:\([^)]*\) )?(?P<name>(?:Test|Fuzz|Example)(?![a-z])\w*)\([^)]*\)\s*\{",
        r"\b(?:[tbf]|tb|T\(\))\.Skip(?:f|Now)?\b|\b[FPX](?:It|Describe|Context)\b",
    ),
    _Braces(
        r"\.rs$",
        rf'r(#+)".*?"\1|"(?:\\.|[^"\\])*"|{_CHARACTER}',
        r"#\[(?:\w+::)*(?:test|rstest|test_case)\b[^{};]{0,2000}?\bfn\s+(?P<name>\w+)[^{;]*\{",
        r"#\[(?:ignore|cfg_attr\([^]]*\bignore|cfg\(any\(\)\))",
    ),
    _Braces(
        r"(?:(?:^|/)(?:tests?|\w+Test)/.*|Tests?|IT)\.(?:java|kt)$",
        rf'""".*?"""|{_QUOTED}|{_CHARACTER}',
        rf"(?:@(?:\w+\.)*(?:Test|ParameterizedTest|RepeatedTest|TestFactory)\b(?:{_NESTED}|[^{{}};()]){{0,300}}?\b(?:void|fun|\w+>)"
        r"|\bpublic\s+void(?=\s+test))\s+(?P<name>\w+|`[^`]*`)\s*\([^{;]*\{",
        r"@(?:\w+\.)*(?:Disabled\w*|Enabled\w+|Ignore)\b|\bassume(?:True|False|That)\b"
        r"|@Test\s*\([^()]{0,200}?\b(?P<option>enabled\s*=\s*false)",
    ),
)
_IMPORTED_AS = re.compile(
    r"""\b(?:test|it) as (\w+)"""
    r"""|\b(?:import|const) (\w+)(?:, \{[^{}]*\})? (?:from |= require\()['"](?:node:test|ava|tape)['"]"""
)
# Straight after the body's opening brace, and with more of the body to come.
_EARLY_RETURN = re.compile(r"[^{}]*\{\s*return[ \t]*[;\n]\s*[^\s}]")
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
    """Empty for a file that no test runner would collect."""
    if _PYTHON_COLLECTED.search(path):
        return _python(text)
    language = next((language for language in _LANGUAGES if re.search(language.collected, path)), None)
    return _braces(language, _by_usual_name(text)) if language else Suite()


def _by_usual_name(text: str) -> str:
    """A script may import its runner's `test` under any name."""
    names = "|".join(sorted({one or other for one, other in _IMPORTED_AS.findall(text)} - {"test", "it"}))
    call = r"""(?:\.(?:only|skip|todo|serial|failing))*\(\s*['"`][^\n]{0,300}(?:=>|function)"""
    return re.sub(rf"(?<![\w.$])(?:{names})(?={call})", "test", text) if names else text


def _case(name: str, body: str) -> Case:
    return Case(name, tuple(word.replace("'", '"') for word in _WORD.findall(body)))


def _python(text: str) -> Suite:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _python_parsed(ast.parse(text))
    except (SyntaxError, ValueError, RecursionError):
        return _python_by_lines(text)


def _python_by_lines(text: str) -> Suite:
    """The project's Python may be newer than the one that runs Ralph."""
    text = re.sub(r"(?m)^[ \t]*#.*\n?", "", text)
    suite, tests = Suite(), list(_PYTHON_TEST.finditer(text))
    suite.tests = [_case(test["name"], test["body"]) for test in tests if "fixture" not in test["decorators"]]
    for name in re.finditer(r"[\w.]+", text):
        if _PYTHON_MARKER.fullmatch(name[0]) or name[0] in _PYTHON_HOOKS:
            owner = next((test["name"] for test in tests if test.start() <= name.start() < test.end()), "")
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


def _braces(language: _Braces, text: str) -> Suite:
    """Searched with comments and the insides of strings blanked, at the same offsets."""
    pattern = re.compile(rf"{language.strings}|(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))", re.DOTALL)
    text = pattern.sub(lambda found: " " * len(found[0]) if found["comment"] else found[0], text)
    bare = pattern.sub(lambda found: found[0][0] + " " * (len(found[0]) - 2) + found[0][-1], text)
    suite, spans, closing = Suite(), [], _closing(bare)
    for head in re.finditer(language.test, bare):
        end, name = closing.get(head.end() - 1, head.end()), text[head.start("name") : head.end("name")]
        suite.tests.append(_case(name, text[max(head.end(), head.end("name") + 1) : end]))
        spans.append((head.start(), end, name))
        if _EARLY_RETURN.match(bare, head.end() - 1, end):
            suite.markers.append(("an early return", name))
    for marker in re.finditer(language.marker, bare):
        inside = [name for start, end, name in spans if start < marker.end() <= end]
        # An annotation may come before the one that makes the test.
        following = next(((start, name) for start, _, name in spans if start > marker.start()), None)
        above = following[1] if following and "{" not in bare[marker.start() : following[0]] else ""
        label = (marker.groupdict().get("option") or marker[0]).rstrip("'\" ") + (
            "]" if marker[0].startswith("#[") else ""
        )
        suite.markers.append((label, inside[-1] if inside else above))
    return suite


def _closing(bare: str) -> dict[int, int]:
    """Where each bracket closes, by where it opens."""
    closing, prepared = {}, []
    for bracket in re.finditer(r"[({\[\]})]", bare):
        if bracket[0] in "({[":
            prepared.append(bracket.start())
        elif prepared:
            closing[prepared.pop()] = bracket.start()
    return closing
