"""Writes YAML in the form that Prettier would give it, so that the project's format check passes."""

import io
import re
from collections.abc import Mapping
from pathlib import Path

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

_PRETTIER_SETTINGS = (".prettierrc*", "prettier.config.*", "package.json", ".oxfmtrc*")


def round_trip_yaml() -> YAML:
    writer = YAML()
    writer.preserve_quotes, writer.width = True, 4096
    writer.indent(mapping=2, sequence=4, offset=2)
    return writer


def as_yaml(table: Mapping[str, object]) -> str:
    round_trip_yaml().dump(_styled(table), written := io.StringIO())
    return written.getvalue().rstrip("\n")


def _styled(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _styled(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_styled(item) for item in value]
    if not isinstance(value, str):
        return value
    if "\n" in value.strip():
        return LiteralScalarString("".join(f"{line.rstrip()}\n" for line in value.strip().splitlines()))
    # YAML 1.1 reads these as booleans or numbers, and the writer follows YAML 1.2.
    is_ambiguous = re.fullmatch(r"(?i)yes|no|on|off|[\d:._]+", value)
    return DoubleQuotedScalarString(value) if is_ambiguous else value.strip()


def prefers_single_quotes(root: Path) -> bool:
    files = (path for pattern in _PRETTIER_SETTINGS for path in root.glob(pattern) if path.is_file())
    return any(re.search(rb"\bsingleQuote\W+true", path.read_bytes()) for path in files)


def with_quotes(text: str, are_single: bool) -> str:
    """Give each quoted text the preferred quotes, or those that Prettier uses if it holds a quote itself."""
    for token in reversed(list(yaml.scan(text))):
        if not (
            isinstance(token, yaml.ScalarToken) and token.style in ("'", '"') and token.start_mark and token.end_mark
        ):
            continue
        if (value := token.value).isprintable() and "\\" not in value:
            is_single = '"' in value or (are_single and "'" not in value)
            quoted = "'{}'".format(value.replace("'", "''")) if is_single else f'"{value}"'
            text = text[: token.start_mark.index] + quoted + text[token.end_mark.index :]
    return text
