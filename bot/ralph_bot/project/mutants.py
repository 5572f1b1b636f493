"""Finds the functions that a change adds or edits, and makes versions of them that return at once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ralph_bot.project.syntax_trees import Node, attributes_before, code_in, language_of, parse, span_of

_UNSUPPORTED = re.compile(r"\.(?:c|cc|cpp|cs|rb|php|kt|swift|scala|exs?|dart|lua|pl|sh|zig|vue|svelte)$")
_SCRIPT_KINDS = (
    *("function_declaration", "generator_function_declaration", "method_definition"),
    *("arrow_function", "function_expression"),
)
FUNCTION_KINDS = {
    "python": ("function_definition",),
    "go": ("function_declaration", "method_declaration"),
    "rust": ("function_item",),
    "java": ("method_declaration",),
    **dict.fromkeys(("javascript", "typescript", "tsx"), _SCRIPT_KINDS),
}
# The original body stays after the `return`, or its imports would be unused, and the compiler must think it reachable.
_EARLY_RETURN = {
    "go": "if true {{ return {} }};",
    "rust": "if true {{ return {}; }}",
    "java": "if (true) return {};",
    **dict.fromkeys(("javascript", "typescript", "tsx"), "if (Boolean(1)) return {};"),
}
# Entry points, constructors and text for debugging are seldom worth a test of their own.
_NOT_WORTH_A_TEST = ("main", "__init__", "__post_init__", "constructor", "__repr__", "__del__")
_ACCESSOR = re.compile(r"(?:return )?&?(?:self|this)\.#?\w+(?: = \w+)?;?|pass|\.\.\.|return(?: None| null| nil)?;?")


@dataclass(frozen=True)
class Mutant:
    # The code of the value that the function returns. It is empty if there is none.
    value: str
    # A file can have thousands of functions, so its mutants share its text. Each has a range, and what replaces it.
    original: str
    edit: tuple[int, int, str]

    @property
    def source(self) -> str:
        start, end, text = self.edit
        return self.original[:start] + text + self.original[end:]


@dataclass(frozen=True)
class Function:
    name: str
    # The number of its lines that are new.
    weight: int
    is_new: bool
    is_compiled: bool
    mutants: tuple[Mutant, ...]


def is_unsupported(path: str) -> bool:
    return bool(_UNSUPPORTED.search(path))


def changed_functions(path: str, old: str, new: str) -> list[Function]:
    language = language_of(path)
    before, after = _functions(language, old), _functions(language, new)
    old_bodies = {_tokens(node) for _, node in before}
    old_names, old_lines = {name for name, _ in before}, {line.strip() for line in old.splitlines()}
    changed = [(name, node) for name, node in after if _tokens(node) not in old_bodies and _is_worth_a_test(name, node)]
    added = {span_of(node) for name, node in changed if name not in old_names}
    around = {span_of(node): {span_of(outer) for outer in _enclosing(language, node)} for _, node in changed}
    holders = set().union(*around.values())
    found = []
    for name, node in changed:
        # A new function stands for those inside it. An existing one may have changed only because they did.
        if around[span_of(node)] & added or (name in old_names and span_of(node) in holders):
            continue
        weight = sum(line.strip() not in old_lines for line in node.text().splitlines())
        values = trivial_values(language, node, FUNCTION_KINDS[language])
        mutants = tuple(Mutant(value, new, _returning(language, new, node, value)) for value in values)
        found.append(Function(name, weight, name not in old_names, language not in ("python", "javascript"), mutants))
    return found


def _functions(language: str, source: str) -> list[tuple[str, Node]]:
    """Return each function that has a name and a body, apart from Rust's tests."""
    nodes = parse(source, language).find_all(any=[{"kind": kind} for kind in FUNCTION_KINDS[language]])
    named = [(_name(node), node) for node in nodes if node.field("body")]
    return [(name, node) for name, node in named if name and not (language == "rust" and _is_rust_test(node))]


def _name(node: Node) -> str:
    parent = node.parent()
    own = node.field("name")
    if own is None and parent:
        if parent.kind() == "export_statement":
            return "the default export"
        holders = {"variable_declarator": "name", "pair": "key", "assignment_expression": "left"}
        holders |= {"public_field_definition": "name", "field_definition": "property"}
        own = parent.field(holders[parent.kind()]) if parent.kind() in holders else None
    if own is None:
        return ""
    owners = (
        each for each in node.ancestors() if each.kind() in ("class_definition", "class_declaration", "impl_item")
    )
    owner = next((each.field("name") or each.field("type") for each in owners), None)
    if receiver := node.field("receiver"):
        owner = receiver.find(kind="type_identifier")
    return f"{owner.text()}.{own.text()}" if owner else own.text()


def _is_rust_test(node: Node) -> bool:
    attributes = (attribute for item in (node, *node.ancestors()) for attribute in attributes_before(item))
    return any(re.match(r"#\[(?:cfg\(test\)|(?:\w+::)*(?:test|rstest)\b)", each.text()) for each in attributes)


def _statements(node: Node) -> list[Node]:
    """Return the statements of a function's body, without comments and docstrings."""
    body = node.field("body")
    assert body
    return code_in(body) if "block" in body.kind() else [body]


def _tokens(node: Node) -> tuple[str, ...]:
    """Return what the function does, so that a rename, a move, comments or formatting are no change."""
    tokens, waiting = [], [*_statements(node)]
    while waiting:
        part = waiting.pop()
        if "comment" in part.kind() or part.kind() in (
            "type",
            "type_annotation",
            ",",
            ";",
            "string_start",
            "string_end",
        ):
            continue
        if part.is_leaf() or part.kind() == "string_content":
            tokens.append(part.text())
        else:
            tokens.append(part.kind())
            waiting += part.children()
    return tuple(tokens)


def _is_worth_a_test(name: str, node: Node) -> bool:
    statements = _statements(node)
    is_accessor = len(statements) == 1 and _ACCESSOR.fullmatch(statements[0].text())
    return bool(statements) and not is_accessor and name.rpartition(".")[2] not in _NOT_WORTH_A_TEST


def _enclosing(language: str, node: Node) -> list[Node]:
    return [outer for outer in node.ancestors() if outer.kind() in FUNCTION_KINDS[language]]


def _returning(language: str, source: str, node: Node, value: str) -> tuple[int, int, str]:
    """Return the edit that makes the function return the value before it does anything else."""
    body, first = node.field("body"), _statements(node)[0].range().start.index
    assert body
    start, end = span_of(body)
    if language == "python":
        indent = source[source.rfind("\n", 0, first) + 1 : first]
        return first, first, f"return {value}{'; ' if indent.strip() else chr(10) + indent}"
    if language in ("typescript", "tsx"):
        value = f"{value or 'undefined'} as any"
        value = "" if any(child.kind() == "set" for child in node.children()) else value
    if "block" not in body.kind():
        return start, end, f"(Boolean(1) ? {value or 'undefined'} : ({source[start:end]}))"
    return start + 1, start + 1, f" {_EARLY_RETURN[language].format(value)}"


# Each choice is two values, for a function that a test only expects to return the first.
_TEXT, _NUMBER, _FLOAT, _BOOL = ('"A"', '"B"'), ("1", "2"), ("1.0", "2.0"), ("true", "false")
_NOTHING = ("",)
_MAX_DEPTH = 20
_Choices = dict[str, Sequence[str]]
_PYTHON: _Choices = {
    "str": _TEXT,
    "int": _NUMBER,
    "float": _FLOAT,
    "bool": ("True", "False"),
    "bytes": ('b"A"', 'b"B"'),
    "list": ('["A"]', "[]"),
    "dict": ('{"A": "A"}', "{}"),
    "set": ('{"A"}', "set()"),
    "tuple": ('("A", "A")', '("B", "B")'),
}
_SCRIPT: _Choices = {"str": _TEXT, "int": _NUMBER, "bool": _BOOL, "list": ('["A"]', "[]"), "dict": ("{}",)}
_DECLARED = {
    "list": r"(?:list|sequence|iterable|(?:readonly)?array)\b|.*\[\]$",
    "dict": r"(?:dict|mapping|record)\b|\{",
    "bool": r"bool(?:ean)?\b|\w+ is ",
    "int": r"(?:int|number)\b",
    "str": r"str(?:ing)?\b",
    **{name: rf"{name}\b" for name in ("float", "bytes", "set", "tuple")},
}
_EXPRESSIONS = {
    **dict.fromkeys(("string", "concatenated_string", "template_string"), "str"),
    **dict.fromkeys(("integer", "number"), "int"),
    **dict.fromkeys(("true", "false", "comparison_operator", "not_operator"), "bool"),
    **dict.fromkeys(("list", "list_comprehension", "array"), "list"),
    **dict.fromkeys(("dictionary", "dictionary_comprehension", "object"), "dict"),
    **dict.fromkeys(("tuple", "expression_list"), "tuple"),
    "set": "set",
    "set_comprehension": "set",
    "float": "float",
}
_CALLS = {
    **dict.fromkeys(("len", "sum", "int", "round", "abs", "min", "max", "count", "floor", "Number", "parseInt"), "int"),
    **dict.fromkeys(("bool", "isinstance", "any", "all", "test", "includes", "some", "every", "Boolean"), "bool"),
    **dict.fromkeys(("startswith", "endswith", "startsWith", "endsWith"), "bool"),
    **dict.fromkeys(("list", "sorted", "split", "splitlines", "findall", "map", "filter"), "list"),
    **{name: name for name in ("dict", "set", "tuple", "float")},
}
_JAVA: _Choices = {"String": _TEXT, "boolean": _BOOL, "Boolean": _BOOL, "void": _NOTHING, "char": ("'A'", "'B'")}
_JAVA |= dict.fromkeys(("int", "long", "short", "byte", "float", "double", "Integer"), _NUMBER)
_JAVA |= {"Long": ("1L", "2L"), "Double": _FLOAT, "Optional": ("java.util.Optional.empty()",)}
_JAVA |= {name: (f"java.util.Collections.empty{name}()",) for name in ("List", "Set", "Map")}


def trivial_values(language: str, function: Node, function_kinds: Sequence[str]) -> Sequence[str]:
    if language == "go":
        return _go(function.field("result"))
    declared = function.field("type" if language == "java" else "return_type")
    if language == "java":
        name = re.sub(r"<.*>|[\w.]*\.", "", declared.text(), flags=re.DOTALL) if declared else "void"
        return _JAVA.get(name, ("null",))
    if language == "rust":
        return _rust(declared) if declared else _NOTHING
    return _inferred(_PYTHON if language == "python" else _SCRIPT, function, function_kinds)


def _go(result: Node | None) -> Sequence[str]:
    if result is None:
        return _NOTHING
    types = [result.text()]
    if result.kind() == "parameter_list":
        declared = ((each.field("type"), len(each.field_children("name"))) for each in result.named_children())
        types = [kind.text() for kind, names in declared if kind for _ in range(names or 1)]
    choices = [_go_type(name) for name in types]
    return list(dict.fromkeys(", ".join(values[index] for values in choices) for index in (0, -1)))


def _go_type(name: str) -> Sequence[str]:
    if re.fullmatch(r"u?int\d*|float\d+|byte|rune", name):
        return _NUMBER
    if name.startswith(("[]", "map[", "*")):
        return (f"new({name[1:]})" if name.startswith("*") else f"{name}{{}}",)
    return {"string": _TEXT, "bool": _BOOL, "error": ("nil",)}.get(name, (f"*new({name})",))


def _rust(kind: Node) -> Sequence[str]:
    text, arguments = kind.text(), kind.field("type_arguments")
    wrapper = re.match(r"(?:\w+::)*(Option|Result)\b", text)
    if wrapper and wrapper[1] == "Result":
        return [f"Ok({value})" for value in (_rust(arguments.named_children()[0]) if arguments else ["()"])]
    if wrapper and arguments:
        inner = _rust(arguments.named_children()[0])
        return [f"Some({value})" for value in inner] if len(inner) > 1 else ["None"]
    if re.fullmatch(r"[iu](?:\d+|size)", text):
        return _NUMBER
    if re.fullmatch(r"&(?:'\w+ )?str", text):
        return _TEXT
    known = {"String": [f"String::from({value})" for value in _TEXT], "bool": _BOOL, "f32": _FLOAT, "f64": _FLOAT}
    return known.get(text, ["()" if text == "()" else "Default::default()"])


def _inferred(choices: _Choices, function: Node, function_kinds: Sequence[str]) -> Sequence[str]:
    """Use the annotation, or else the first `return` whose type is plain to see. Anything else is taken for text."""

    def owner(node: Node) -> int:
        return next(each for each in node.ancestors() if each.kind() in function_kinds).range().start.index

    def own(kind: str) -> list[Node]:
        return [node for node in function.find_all(kind=kind) if owner(node) == function.range().start.index]

    body = function.field("body")
    returned = [value for node in own("return_statement") for value in node.named_children()[:1]]
    returned = [body] if body and "block" not in body.kind() else returned
    returned = [value for value in returned if value.kind() not in ("none", "null", "undefined", "comment")]
    if not returned or own("yield" if choices is _PYTHON else "yield_expression"):
        return _NOTHING
    annotation = declared.text().lstrip(": \"'") if (declared := function.field("return_type")) else ""
    annotation = re.sub(r"^(?:\w+\.)?(?:Optional\[|Promise<)(.*).$|^\w+\.", r"\1", annotation).lower()
    kinds = [name for name, pattern in _DECLARED.items() if re.match(pattern, annotation)]
    kinds += filter(None, (_kind_of(value, function) for value in returned))
    return next((choices[kind] for kind in kinds if kind in choices), _TEXT)


def _kind_of(value: Node, function: Node | None, depth: int = 0) -> str | None:
    if depth > _MAX_DEPTH:
        return None
    kind, operator = value.kind(), value.field("operator")
    if kind == "identifier" and function:
        uses = (node for node in function.find_all(kind="identifier") if node.text() == value.text())
        assignments = (node for node in uses if (node.next() or node).text() == "=")
        first = next((assigned for name in assignments for assigned in name.next_all()[1:2]), None)
        return _kind_of(first, None) if first else None
    if kind in ("call", "call_expression") and (called := value.field("function")):
        return _CALLS.get(called.text().rpartition(".")[2])
    if operator and re.fullmatch(r"[!=]==?|[<>]=?|!|instanceof|in", operator.text()):
        return "bool"
    if operator or kind in ("parenthesized_expression", "conditional_expression"):
        children = value.named_children()
        parts = filter(None, (_kind_of(part, function, depth + 1) for part in children[:1] + children[1:][-1:]))
        return next(parts, "int" if operator and operator.text() in ("-", "*", "/", "//", "%", "**") else None)
    return _EXPRESSIONS.get(kind)
