"""Chooses trivial values of the type that a function returns.

They are not empty or zero where the language allows it, so that a test such as `assert result` does not notice them.
"""

import re
from collections.abc import Sequence

from ralph_bot.project.syntax_trees import Node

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
