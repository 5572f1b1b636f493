"""Finds the functions that a change adds or edits, and makes versions of them that return a trivial value at once.

The values are not empty or zero where the language allows it, so that a test such as `assert result` misses them.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ralph_bot.project.syntax_trees import Match, Node, SourceFile, function_name, language_of, span_of, statements

_NOT_MUTATED = ("lambda", "lambda_expression", "func_literal", "closure_expression", "constructor_declaration")
_CLASSES = ("class_definition", "class_declaration", "impl_item")
_ONLY_FORM = ("type", "type_annotation", ",", ";", "string_start", "string_end")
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


class Mutant(NamedTuple):
    # The code of the value that the function returns. It is empty if there is none.
    value: str
    source: str


@dataclass(frozen=True)
class Function(Match):
    # The number of its lines that are new.
    weight: int = 0

    @cached_property
    def name(self) -> str:
        """Return the name with that of its class, or an empty string if it has none."""
        if not (own := function_name(self.node)):
            return "the default export" if self.node.ancestors()[0].kind() == "export_statement" else ""
        classes = (each for each in self.node.ancestors() if each.kind() in _CLASSES)
        owner = next((each.field("name") or each.field("type") for each in classes), None)
        if receiver := self.node.field("receiver"):
            owner = receiver.find(kind="type_identifier")
        return f"{owner.text()}.{own}" if owner else own

    @property
    def body(self) -> Node:
        return self.node.field("body") or self.node

    @property
    def is_compiled(self) -> bool:
        return language_of(self.source.path) not in ("python", "javascript")

    @property
    def mutants(self) -> list[Mutant]:
        return [Mutant(value, _returning(self, value)) for value in _trivial_values(self)]


def changed_functions(path: str, old: str, new: str) -> list[Function]:
    before, after = _functions(SourceFile(path, old)), _functions(SourceFile(path, new))
    old_bodies, old_names = set(map(_tokens, before)), {function.name for function in before}
    old_lines = {line.strip() for line in old.splitlines()}
    changed = [function for function in after if _tokens(function) not in old_bodies and _is_worth_a_test(function)]
    added = {function.node for function in changed if function.name not in old_names}
    holders = {outer for function in changed for outer in function.functions}
    found = []
    for function in changed:
        node, is_new = function.node, function.node in added
        # A new function stands for those inside it. An existing one may have changed only because they did.
        if added.isdisjoint(function.functions) and (is_new or node not in holders):
            weight = sum(line.strip() not in old_lines for line in node.text().splitlines())
            found.append(Function(function.source, node, weight))
    return found


def _functions(source: SourceFile) -> list[Function]:
    """Return each function that has a name and a body, apart from Rust's tests."""
    nodes = source.root.find_all(any=[{"kind": kind} for kind in source.rules["functions"] if kind not in _NOT_MUTATED])
    functions = (Function(source, node) for node in nodes if node.field("body"))
    return [function for function in functions if function.name and function.line not in source.test_lines]


def _tokens(function: Function) -> tuple[str, ...]:
    """Return what the function does, so that a rename, a move, comments or formatting are no change."""
    tokens, waiting = [], statements(function.body)
    while waiting:
        part = waiting.pop()
        if "comment" in part.kind() or part.kind() in _ONLY_FORM:
            continue
        if part.is_leaf() or part.kind() == "string_content":
            tokens.append(part.text())
        else:
            tokens.append(part.kind())
            waiting += part.children()
    return tuple(tokens)


def _is_worth_a_test(function: Function) -> bool:
    code = statements(function.body)
    is_accessor = len(code) == 1 and _ACCESSOR.fullmatch(code[0].text())
    return bool(code) and not is_accessor and function.name.rpartition(".")[2] not in _NOT_WORTH_A_TEST


def _returning(function: Function, value: str) -> str:
    """Return the file's text, in which the function returns the value before it does anything else."""
    language, text = language_of(function.source.path), function.source.text
    if language == "python":
        first, _ = span_of(statements(function.body)[0])
        indent = text[text.rfind("\n", 0, first) + 1 : first]
        return f"{text[:first]}return {value}{'; ' if indent.strip() else chr(10) + indent}{text[first:]}"
    if language in ("typescript", "tsx"):
        is_setter = any(child.kind() == "set" for child in function.node.children())
        value = "" if is_setter else f"{value or 'undefined'} as any"
    start, end = span_of(function.body)
    if "block" not in function.body.kind():
        return f"{text[:start]}(Boolean(1) ? {value or 'undefined'} : ({text[start:end]})){text[end:]}"
    return f"{text[: start + 1]} {_EARLY_RETURN[language].format(value)}{text[start + 1 :]}"


def _trivial_values(function: Function) -> Sequence[str]:
    node = function.node
    match function.source.language:
        case "go":
            return _go(result) if (result := node.field("result")) else _NOTHING
        case "java":
            declared = result.text() if (result := node.field("type")) else "void"
            return _JAVA.get(re.sub(r"(?s)<.*>|[\w.]*\.", "", declared), ("null",))
        case "rust":
            return _rust(result) if (result := node.field("return_type")) else _NOTHING
        case language:
            return _inferred(_PYTHON if language == "python" else _SCRIPT, function)


def _go(result: Node) -> Sequence[str]:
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


def _inferred(choices: _Choices, function: Function) -> Sequence[str]:
    """Use the annotation, or else the first `return` whose type is plain to see. Anything else is taken for text."""
    node, body = function.node, function.body

    def own(kind: str) -> list[Node]:
        return [inner for inner in body.find_all(kind=kind) if Match(function.source, inner).functions[0] == node]

    returned = [value for statement in own("return_statement") for value in statement.named_children()[:1]]
    returned = returned if "block" in body.kind() else [body]
    returned = [value for value in returned if value.kind() not in ("none", "null", "undefined", "comment")]
    if not returned or own("yield" if choices is _PYTHON else "yield_expression"):
        return _NOTHING
    annotation = declared.text().lstrip(": \"'") if (declared := node.field("return_type")) else ""
    annotation = re.sub(r"^(?:\w+\.)?(?:Optional\[|Promise<)(.*).$|^\w+\.", r"\1", annotation).lower()
    kinds = [name for name, pattern in _DECLARED.items() if re.match(pattern, annotation)]
    kinds += filter(None, (_kind_of(value, node) for value in returned))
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
