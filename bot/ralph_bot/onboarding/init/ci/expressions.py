"""Evaluates the `${{ }}` expressions of a workflow, as far as their values are known before a run."""

import ast
import json
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

_TOKEN = re.compile(r"'((?:[^']|'')*)'|\.([A-Za-z_][\w-]*|\*)|\w+|&&|\|\||!=?|\n")
# `~` binds as tightly as GitHub's `!`, and `not` does not.
_IN_PYTHON = {"&&": " and ", "||": " or ", "!": "~", "\n": " "}
_EMBEDDED = re.compile(r"\$\{\{((?:'[^']*'|[^'])*?)}}")
# A quoted text, or a name such as `steps.node.outputs.dir` in the first group.
_REFERENCE = re.compile(r"'[^']*'|([A-Za-z_][\w-]*(?:(?:\.[\w-]+)+|(?=\[)))")
_LITERALS = {"true": True, "false": False, "null": None}
_ORDERS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_STATUS = {"success": True, "always": True, "failure": False, "cancelled": False}


@dataclass(frozen=True)
class Unknown:
    """A value that only a run can supply."""

    source: str

    @property
    def is_secret(self) -> bool:
        return self.source.lower().startswith(("secrets", "github.token"))

    @property
    def reason(self) -> str:
        """Return why a step that needs it is left out."""
        if self.is_secret:
            return f"It needs the secret {self.source.removeprefix('secrets.')}. See `gate_secrets`."
        return f"It needs `{self.source}`, which is known only during a CI run."


class Partial(dict[str, Any]):
    """A context in which a missing key is unknown. In a plain dictionary it is null."""


def resolve(value: Any, context: Mapping[str, Any]) -> Any:
    """Replace the expressions in a YAML value. A text with an unknown part becomes `Unknown`."""
    if isinstance(value, dict):
        return {key: resolve(item, context) for key, item in value.items()}
    if isinstance(value, list):
        return [resolve(item, context) for item in value]
    if not isinstance(value, str):
        return value
    pieces = _EMBEDDED.split(value)
    parts = [_evaluate(piece, context) if index % 2 else piece for index, piece in enumerate(pieces)]
    if len(parts) == 3 and not (parts[0] + parts[2]).strip():
        return parts[1]
    return _first_unknown(parts) or "".join(map(as_text, parts))


def resolve_text(value: Any, context: Mapping[str, Any]) -> str | Unknown:
    found = resolve(value, context)
    return found if isinstance(found, Unknown) else as_text(found)


def resolve_partly(text: str, context: Mapping[str, Any]) -> str:
    """Fill in the known values of a text, and leave the rest as expressions for a run to evaluate."""

    def as_literal(found: re.Match[str]) -> str:
        value = _evaluate(found[1], context) if found[1] else Unknown(found[0])
        return found[0] if isinstance(value, Unknown | dict) else "'{}'".format(as_text(value).replace("'", "''"))

    def fill_in(found: re.Match[str]) -> str:
        if isinstance(value := _evaluate(found[1], context), Unknown):
            return f"${{{{ {_REFERENCE.sub(as_literal, found[1].strip())} }}}}"
        return as_text(value)

    return _EMBEDDED.sub(fill_in, text)


def references_in(text: str) -> list[str]:
    """Return the names that a text's expressions use, such as `runner.os`."""
    return [name for expression in _EMBEDDED.findall(text) for name in _REFERENCE.findall(expression) if name]


def may_hold(condition: object, context: Mapping[str, Any]) -> bool:
    """Return false only if an `if` is known to be false."""
    if not isinstance(condition, str) or not condition.strip():
        return True
    value = resolve(condition, context) if "${{" in condition else _evaluate(condition, context)
    return isinstance(value, Unknown) or _is_true(value)


def as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _evaluate(expression: str, context: Mapping[str, Any]) -> Any:
    """Apart from their spelling, GitHub's expressions are a subset of Python's. The tree is only read, never run."""
    try:
        return _value(ast.parse(_TOKEN.sub(_as_python, expression).strip(), mode="eval").body, context)
    except (SyntaxError, LookupError, TypeError, ValueError, RecursionError, MemoryError):
        return Unknown(expression.strip())


def _as_python(token: re.Match[str]) -> str:
    text, key = token.groups()
    if text is not None:
        return repr(text.replace("''", "'"))
    return f"[{key!r}]" if key else _IN_PYTHON.get(token[0], token[0].lower())


def _value(node: ast.expr, context: Mapping[str, Any]) -> Any:
    match node:
        case ast.Name(name):
            return _LITERALS.get(name, context.get(name, Unknown(name)))
        case ast.Subscript(holder, index):
            key, path = as_text(_value(index, context)), re.sub(r"\['(.*?)']", r".\1", ast.unparse(holder))
            return _member(_value(holder, context), key, f"{path}.{key}")
        case ast.Call(ast.Name(name), arguments):
            return _call(name, [_value(argument, context) for argument in arguments])
        case ast.UnaryOp(ast.Invert(), operand):
            return value if isinstance(value := _value(operand, context), Unknown) else not _is_true(value)
        case ast.BoolOp(sign, operands):
            return reduce(partial(_combine, isinstance(sign, ast.Or)), (_value(one, context) for one in operands))
        case ast.Compare(left, [comparison], [right]):
            return _compare(comparison, _value(left, context), _value(right, context))
    return ast.literal_eval(node)


def _member(value: Any, key: str, path: str) -> Any:
    if isinstance(value, dict):
        missing = Unknown(path) if isinstance(value, Partial) else None
        return next((item for name, item in value.items() if name.lower() == key.lower()), missing)
    return value if value in (None, []) else Unknown(path)


def _first_unknown(values: list[Any]) -> Unknown | None:
    """Return one of the unknown values, and a secret if there is one."""
    return max((one for one in values if isinstance(one, Unknown)), key=lambda one: one.is_secret, default=None)


def _is_true(value: object) -> bool:
    # Workflows are read with every scalar as text.
    return value not in (None, False, "", "false", "False", "FALSE")


def _combine(is_or: bool, left: Any, right: Any) -> Any:
    if not isinstance(left, Unknown):
        return left if _is_true(left) == is_or else right
    return _first_unknown([left, right]) if is_or or _is_true(right) else right


def _compare(sign: ast.cmpop, left: Any, right: Any) -> bool | Unknown:
    if unknown := _first_unknown([left, right]):
        return unknown
    if not isinstance(sign, ast.Eq | ast.NotEq):
        return bool(_ORDERS[type(sign)](float(as_text(left) or 0), float(as_text(right) or 0)))
    if isinstance(left, bool | None) or isinstance(right, bool | None):
        left, right = _is_true(left), _is_true(right)
    return (as_text(left).lower() == as_text(right).lower()) == isinstance(sign, ast.Eq)


def _call(name: str, arguments: list[Any]) -> Any:
    if name in _STATUS:
        return _STATUS[name]
    if unknown := _first_unknown(arguments):
        return unknown
    match name, *map(as_text, arguments):
        case "contains", whole, part:
            items = [as_text(one).lower() for one in arguments[0]] if isinstance(arguments[0], list) else whole.lower()
            return part.lower() in items
        case "startswith", whole, part:
            return whole.lower().startswith(part.lower())
        case "endswith", whole, part:
            return whole.lower().endswith(part.lower())
        case "format", template, *values:
            return re.sub(r"\{(\d+)}", lambda place: values[int(place[1])], template)
        case "fromjson", text:
            return json.loads(text, parse_float=str, parse_int=str)
    return Unknown(f"{name}()")
