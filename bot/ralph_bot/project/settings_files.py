"""Parses other tools' settings files, and reads any test or lint configuration as flat keys and values."""

import configparser
import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any
from xml.etree import ElementTree

import yaml

from ralph_bot.project.makefiles import rules_in

# A key's path, and one of its values. A list gives one setting for each item.
Setting = tuple[tuple[str, ...], str]

PARSE_ERRORS = (ValueError, SyntaxError, RecursionError, configparser.Error, yaml.YAMLError)

_COMMANDS = ("addopts", "commands")
_COMMENT = re.compile(r"""((?<!\\)"(?:\\.|[^"\\\n])*+"|'[^'\n]*')|//[^\n]*|/\*.*?(?:\*/|\Z)""", re.DOTALL)
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|/[^/\n]+/|-?[\d.]+|true|false)"""
_ASSIGNED = re.compile(rf"""(?<![\w@/.-])([\w@/.-]++)["']?(?:[ \t]*+[:=(]|\t*+ )\s*+(\[|{_VALUE})""")
# These elements name their subject in an attribute. Checkstyle calls a rule a module.
_NAMING_ELEMENTS = {"rule": "rule", "module": "rule", "suppress": "suppress", "exclude": "exclude"}


class _IniParser(configparser.ConfigParser):
    # The standard pattern is quadratic in a run of spaces, and the error is quadratic in the lines that it rejects.
    OPTCRE = re.compile(r"(?P<option>.[^=:]*)(?P<vi>[=:]?)(?P<value>.*)")


def parse_file(path: str, text: str) -> Any:
    """Return the file's tables, its sections or its root element. Return the text if it has no such format."""
    if path.endswith((".toml", "Pipfile")):
        return tomllib.loads(text)
    if path.endswith((".json", ".jsonc", ".eslintrc", ".nycrc", ".c8rc")):
        return json.loads(re.sub(r",(\s*[\]}])", r"\1", _uncommented(text)))
    # Aliases can make a small file expand without bound.
    if path.endswith((".yml", ".yaml")) and not re.search(r"[\s\[,]\*\w", text):
        return yaml.safe_load(text)
    if path.endswith((".ini", ".cfg", ".flake8", ".coveragerc", "pylintrc")):
        parser = _IniParser(interpolation=None, strict=False, inline_comment_prefixes=("#",))
        parser.read_string(text)
        return parser
    return ElementTree.fromstring(text.strip()) if path.endswith(".xml") else text


def read_settings(path: str, text: str) -> set[Setting]:
    try:
        return set(_read(PurePosixPath(path).name, text))
    except PARSE_ERRORS:
        return set(_code(text))


def _read(name: str, text: str) -> Iterator[Setting]:
    match parse_file(name, text):
        case _IniParser() as parser:
            return _ini(parser)
        case ElementTree.Element() as root:
            return _xml(root, "")
        case str() if name.endswith("ignore"):
            return ((("ignore",), line) for line in map(str.strip, text.splitlines()) if line[:1] not in ("", "#", "!"))
        case str() if name == "Makefile":
            return _makefile(text)
        case str():
            return _code(text)
        case tables:
            return _flat((), tables)


def _flat(key: tuple[str, ...], value: object) -> Iterator[Setting]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _flat((*key, str(name)), inner)
    elif isinstance(value, list) and key and key[-1] in _COMMANDS:
        yield key, " ".join(map(str, value))
    elif isinstance(value, list):
        for inner in value:
            yield from _flat(key, inner)
    elif key:
        yield key, str(value).lower() if isinstance(value, bool) else str(value)


def _xml(element: ElementTree.Element, plugin: str) -> Iterator[Setting]:
    """Read each value under the name of the Maven plugin that it configures, or under "" outside any plugin."""
    tag = element.tag.rpartition("}")[2]
    if tag == "plugin":
        plugin = element.findtext("{*}artifactId", "")
    if value := (element.text or "").strip():
        yield (plugin, tag), value
    if tag in _NAMING_ELEMENTS and element.attrib:
        yield (plugin, _NAMING_ELEMENTS[tag]), next(iter(element.attrib.values()))
    for child in element:
        yield from _xml(child, plugin)


def _ini(parser: _IniParser) -> Iterator[Setting]:
    for section in parser.sections():
        for key, value in parser.items(section):
            for item in [" ".join(value.split())] if key in _COMMANDS else value.replace(",", " ").split():
                yield (section, key), item.lower() if item in ("True", "False") else item


def _code(text: str) -> Iterator[Setting]:
    """Read a configuration that is a program, as for Jest or Gradle, by looking for keys with literal values."""
    text = _uncommented(text)
    position, last_bracket = 0, text.rfind("]")
    while found := _ASSIGNED.search(text, position):
        position = found.end()
        if found[2] == "[" and position <= last_bracket:
            position = text.index("]", position) + 1
        for value in re.findall(_VALUE, text[found.start(2) : position]):
            yield (found[1],), value.strip("\"'")


def _makefile(text: str) -> Iterator[Setting]:
    for rule in rules_in(text):
        # A target with a dot or a slash is a file, and not a command that a gate would run.
        if re.fullmatch(r"[\w -]+", name := " ".join(rule.targets)):
            yield ("scripts", name), " && ".join([*rule.prerequisites, *rule.recipe])


def _uncommented(text: str) -> str:
    return _COMMENT.sub(lambda found: found[1] or "", text)
