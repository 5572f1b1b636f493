"""Reads manifests and settings files: as flat keys and values, or for the names of the direct dependencies."""

import ast
import configparser
import json
import re
import tomllib
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any
from xml.etree import ElementTree

import yaml

from ralph_bot.project.makefiles import rules_in

# A key's path, and one of its values. A list gives one setting for each item.
Setting = tuple[tuple[str, ...], str]

_PARSE_ERRORS = (ValueError, SyntaxError, RecursionError, configparser.Error, yaml.YAMLError)

_COMMANDS = ("addopts", "commands")
_COMMENT = re.compile(r"""((?<!\\)"(?:\\.|[^"\\\n])*+"|'[^'\n]*')|//[^\n]*|/\*.*?(?:\*/|\Z)""", re.DOTALL)
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|/[^/\n]+/|-?[\d.]+|true|false)"""
_ASSIGNED = re.compile(rf"""(?<![\w@/.-])([\w@/.-]++)["']?(?:[ \t]*+[:=(]|\t*+ )\s*+(\[|{_VALUE})""")
# These elements name their subject in an attribute. Checkstyle calls a rule a module.
_NAMING_ELEMENTS = {"rule": "rule", "module": "rule", "suppress": "suppress", "exclude": "exclude"}

# It takes what `_parse` returns.
Reader = Callable[[Any], Iterable[str]]

_REQUIREMENT = re.compile(r"\s*(?:-e\s+)?(?:((?:git\+|https?:)\S+)|([A-Za-z0-9][\w.-]*)(?![\w./-]))")
# ast-grep has no grammar for Groovy. A dependency is a quoted "group:artifact", or a `group:` and a `name:`.
_GRADLE = re.compile(
    r"""(?m)^[ \t]*(?:dependencies\s*\{\s*)?(?:\w*(?:[iI]mplementation|[aA]pi|Only|Processor)|classpath|kapt|ksp)\b"""
    r"""[^"'\n]*["']([\w.-]+)(?::|["'],\s*name\s*[:=]\s*["'])([\w.-]+)"""
)


class _IniParser(configparser.ConfigParser):
    # The standard pattern is quadratic in a run of spaces, and the error is quadratic in the lines that it rejects.
    OPTCRE = re.compile(r"(?P<option>.[^=:]*)(?P<vi>[=:]?)(?P<value>.*)")


def _parse(path: str, text: str) -> Any:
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
    except _PARSE_ERRORS:
        return set(_code(text))


def _read(name: str, text: str) -> Iterator[Setting]:
    match _parse(name, text):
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
            # Each of mypy's overrides is read once for every module that it names, as the sections of mypy.ini are.
            if key[-1:] == ("overrides",) and isinstance(inner, dict) and (modules := inner.pop("module", None)):
                inner = dict.fromkeys(modules if isinstance(modules, list) else [modules], inner)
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


def reader(path: str) -> Reader | None:
    return next((read for pattern, read in _READERS.items() if re.search(rf"(?:^|/)(?:{pattern})$", path)), None)


def dependencies(path: str, text: str) -> set[str] | None:
    """Return None if the text is not a valid manifest. Packages of the same workspace are left out."""
    read = reader(path)
    try:
        return set(read(_parse(path, text))) if read and text.strip() else set()
    except (*_PARSE_ERRORS, TypeError, AttributeError):
        return None


def _at(table: Any, *paths: str) -> Iterator[Any]:
    """Yield the values at the end of each path. A path has one pattern for each level of keys, with spaces between."""
    for key, _, rest in (path.partition(" ") for path in paths):
        for value in (value for name, value in table.items() if re.fullmatch(key, name)):
            yield from _at(value, rest) if rest else [value]


def _package_json(package: Any) -> Iterator[str]:
    groups = _at(package, "dependencies|(dev|peer|optional)Dependencies")
    return (name for group in groups for name, version in group.items() if not version.startswith("workspace:"))


def _python_names(requirements: Iterable[object]) -> Iterator[str]:
    for requirement in requirements:
        if isinstance(requirement, str) and (found := _REQUIREMENT.match(requirement)):
            yield found[1].partition("@")[0] if found[1] else re.sub(r"[-_.]+", "-", found[2]).lower()


def _requirements(text: str) -> Iterator[str]:
    """In a file that pip-compile wrote, the indirect dependencies are not told apart, so it counts as a lock file."""
    is_compiled = re.search(r"(?m)^#.*autogenerated", text)
    return _python_names([] if is_compiled else text.split("\n"))


def _pyproject(data: Any) -> Iterator[str]:
    standard = ("project dependencies", "project optional-dependencies .*", "dependency-groups .*")
    tools = ("build-system requires", "tool uv|poetry (dev-)?dependencies", "tool pdm dev-dependencies .*")
    groups = _at(data, *standard, *tools, "tool poetry|hatch group|envs .* dependencies")
    own = {"python", *_python_names(_at(data, "project name"))}
    return (name for group in groups for name in _python_names(group) if name not in own)


def _pipfile(data: Any) -> Iterator[str]:
    return _python_names(name for group in _at(data, "(dev-)?packages") for name in group)


def _setup_cfg(sections: Any) -> Iterator[str]:
    values = _at(sections, "options install_requires|tests_require", "options.extras_require .*")
    return _python_names(line for value in values if not value.startswith("file:") for line in value.split("\n"))


def _setup_py(text: str) -> Iterator[str]:
    with warnings.catch_warnings(action="ignore"):
        nodes = list(ast.walk(ast.parse(text)))
    variables = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg in ("install_requires", "tests_require", "extras_require"):
            value = variables.get(ast.unparse(node.value), node.value)
            items = [
                item for inner in ast.walk(value) if isinstance(inner, ast.List | ast.Tuple) for item in inner.elts
            ]
            yield from _python_names(item.value for item in items if isinstance(item, ast.Constant))


def _go_mod(text: str) -> Iterator[str]:
    block = ""
    for line in text.split("\n"):
        code, _, comment = line.partition("//")
        words = [*block.split(), *code.replace("(", " ( ").split()]
        if words[-1:] in (["("], [")"]):
            block = words[0] if words[-1] == "(" else ""
        elif len(words) == 3 and words[0] == "require" and "indirect" not in comment:
            # A new major version has a new path.
            yield re.sub(r"/v\d+$", "", words[1])


def _cargo(data: Any) -> Iterator[str]:
    key = "(dev-|build-)?dependencies"
    for group in _at(data, key, f"workspace {key}", f"target .* {key}"):
        for name, source in group.items():
            if isinstance(source, str):
                yield name
            elif "path" not in source and "workspace" not in source:
                yield source.get("package", name)


def _pom(project: ElementTree.Element) -> Iterator[str]:
    for dependency in project.iterfind(".//{*}dependency"):
        group, artifact = (dependency.findtext(f"{{*}}{tag}", "").strip() for tag in ("groupId", "artifactId"))
        if group != "${project.groupId}":
            yield f"{group}:{artifact}"


def _gradle(text: str) -> Iterator[str]:
    return (f"{group}:{artifact}" for group, artifact in _GRADLE.findall(text))


def _version_catalog(data: Any) -> Iterator[str]:
    for library in _at(data, "libraries .*"):
        if isinstance(library, str):
            yield ":".join(library.split(":")[:2])
        else:
            yield library.get("module") or f"{library.get('group')}:{library.get('name')}"


_READERS: dict[str, Reader] = {
    r"package\.json": _package_json,
    r"(?:[\w.-]*requirements[\w.-]*|requirements/[\w.-]+)\.(?:txt|in)": _requirements,
    r"pyproject\.toml": _pyproject,
    r"Pipfile": _pipfile,
    r"setup\.cfg": _setup_cfg,
    r"setup\.py": _setup_py,
    r"go\.mod": _go_mod,
    r"Cargo\.toml": _cargo,
    r"pom\.xml": _pom,
    r"build\.gradle(?:\.kts)?": _gradle,
    r"libs\.versions\.toml": _version_catalog,
}
