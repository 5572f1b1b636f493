"""Evaluates the `${{ }}` expressions of a workflow, as far as their values are known before a run."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

_TOKEN = re.compile(r"'(?:[^']|'')*'|-?\d+(?:\.\d+)?|[\w-]+|&&|\|\||[=!<>]=|\S")
_EMBEDDED = re.compile(r"\$\{\{((?:'[^']*'|[^'])*?)}}")
# A quoted text, or a name such as `steps.node.outputs.dir` in the first group.
_REFERENCE = re.compile(r"'[^']*'|([A-Za-z_][\w-]*(?:(?:\.[\w-]+)+|(?=\[)))")
_LITERALS = {"true": True, "false": False, "null": None}
# The loosest binding comes first.
_OPERATORS = (("||",), ("&&",), ("==", "!="), ("<", "<=", ">", ">="))
_STATUS = {"success": True, "always": True, "failure": False, "cancelled": False}


@dataclass(frozen=True)
class Unknown:
    """A value that only a run can supply."""

    source: str

    @property
    def is_secret(self) -> bool:
        return self.source.lower().startswith(("secrets", "github.token"))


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
    parser = _Parser(_TOKEN.findall(expression)[::-1], context)
    try:
        value = parser.binary()
    except (IndexError, ValueError, RecursionError):
        return Unknown(expression.strip())
    return Unknown(expression.strip()) if parser.tokens else value


@dataclass
class _Parser:
    # In reverse order.
    tokens: list[str]
    context: Mapping[str, Any]

    def binary(self, level: int = 0) -> Any:
        if level == len(_OPERATORS):
            return self._operand()
        value = self.binary(level + 1)
        while operator := self._take(*_OPERATORS[level]):
            value = _apply(operator, value, self.binary(level + 1))
        return value

    def _take(self, *wanted: str) -> str | None:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in wanted else None

    def _operand(self) -> Any:
        token = path = self.tokens.pop()
        value: Any
        if token == "!":
            value = self._operand()
            return value if isinstance(value, Unknown) else not _is_true(value)
        if token.startswith("'"):
            return token[1:-1].replace("''", "'")
        if token[0] in "-0123456789":
            return float(token)
        if token in _LITERALS:
            return _LITERALS[token]
        if token == "(":
            value = self.binary()
            self._take(")")
        elif self._take("("):
            arguments = []
            while not self._take(")"):
                arguments.append(self.binary())
                self._take(",")
            value = _call(token.lower(), arguments)
        else:
            value = self.context.get(token.lower(), Unknown(token))
        while opening := self._take(".", "["):
            key = self.tokens.pop() if opening == "." else as_text(self.binary())
            if opening == "[":
                self._take("]")
            path = f"{path}.{key}"
            value = _member(value, key, path)
        return value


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


def _apply(operator: str, left: Any, right: Any) -> Any:
    unknown = _first_unknown([left, right])
    if operator in ("&&", "||"):
        decides = operator == "||"
        if not isinstance(left, Unknown):
            return left if _is_true(left) == decides else right
        return right if not (decides or isinstance(right, Unknown) or _is_true(right)) else unknown
    if unknown:
        return unknown
    if operator in ("==", "!="):
        if isinstance(left, bool | None) or isinstance(right, bool | None):
            return (_is_true(left) == _is_true(right)) == (operator == "==")
        return (as_text(left).lower() == as_text(right).lower()) == (operator == "==")
    one, other = float(as_text(left) or 0), float(as_text(right) or 0)
    return {"<": one < other, "<=": one <= other, ">": one > other, ">=": one >= other}[operator]


def _call(name: str, arguments: list[Any]) -> Any:
    if name in _STATUS:
        return _STATUS[name]
    texts = [as_text(argument).lower() for argument in arguments]
    functions: dict[str, Callable[[], Any]] = {
        "contains": lambda: (
            texts[1] in ([as_text(one).lower() for one in arguments[0]] if isinstance(arguments[0], list) else texts[0])
        ),
        "startswith": lambda: texts[0].startswith(texts[1]),
        "endswith": lambda: texts[0].endswith(texts[1]),
        "format": lambda: re.sub(r"\{(\d+)}", lambda at: as_text(arguments[int(at[1]) + 1]), as_text(arguments[0])),
        "fromjson": lambda: json.loads(as_text(arguments[0]), parse_float=str, parse_int=str),
    }
    return _first_unknown(arguments) or functions.get(name, lambda: Unknown(f"{name}()"))()
