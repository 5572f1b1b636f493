"""Finds what a command runs in turn: package scripts, make targets, tox environments and shell scripts."""

import configparser
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from ralph_bot.project.files import Project
from ralph_bot.project.makefiles import MAKEFILES, rules_in, with_variables_expanded
from ralph_bot.project.shell import SHELLS, ShellCommand, commands_in

_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_MONOREPO_TOOLS = ("turbo", "nx", "lerna")
_SCRIPT_RUNNERS = (*_MANAGERS, *_MONOREPO_TOOLS, "run-s", "run-p", "npm-run-all", "concurrently", "nr")
_OTHER_PACKAGES = re.compile(r" (?:-r|-F|-w|-ws|-C|--(?:recursive|filter|workspaces?|prefix|dir|cwd)|workspaces?)\b")
# A script, and the folder in which it runs.
Started = Iterator[tuple[str, str]]


@dataclass
class Reach:
    """Everything that a script runs."""

    commands: list[ShellCommand] = field(default_factory=list)
    # The folder in which each of those runs.
    folders: list[str] = field(default_factory=list)
    # The shell scripts and recipes that were followed.
    scripts: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        """Return one command on each line, without comments, quotes or wrappers."""
        return "\n".join(command.text for command in self.commands)


def follow(project: Project, script: str, folder: str = ".") -> Reach:
    found, waiting, seen = Reach(), [(script, folder)], set()
    while waiting:
        if (item := waiting.pop(0)) in seen:
            continue
        seen.add(item)
        text, folder = item
        found.scripts += [text] if text != script else []
        for command in commands_in(text):
            found.commands.append(command)
            found.folders.append(folder)
            if command.program == "cd" and _is_folder(project, moved := _join(folder, command.words[-1])):
                folder = moved
            waiting += _started_by(project, command, folder)
    return found


def _is_folder(project: Project, path: str) -> bool:
    return not path.startswith(("/", "..")) and len(path) < 250 and (project.root / path).is_dir()


def _started_by(project: Project, command: ShellCommand, folder: str) -> Started:
    program, arguments = command.program, command.words[1:]
    if program in _SCRIPT_RUNNERS:
        yield from _package_scripts(project, command, folder)
    elif program in ("make", "gmake"):
        folder, named = _join(folder, command.option("-C", "--directory")), command.option("-f", "--file")
        yield from _recipes(project, (named,) if named else MAKEFILES, arguments, folder)
    elif program == "just":
        yield from _recipes(project, ("justfile", "Justfile", ".justfile"), arguments, folder)
    elif program == "tox":
        yield from _tox_commands(project, command.option("-e", "-f", "-m").split(","), folder)
    elif command.inline_script:
        yield command.inline_script, folder
    for word in arguments if program in SHELLS else command.words[:1]:
        # The build tools' wrappers only start the tool.
        for file in () if re.search("(gradlew|mvnw)$", word) else _files_named(project, word, folder):
            text = project.text(file)
            if program in SHELLS or file.endswith(".sh") or re.match(r"#!.*\b(?:ba|z)?sh\b", text):
                yield text, folder


def _files_named(project: Project, word: str, folder: str) -> list[str]:
    # A script often names its neighbour through a variable, as in `$HERE/upload.sh`.
    if tail := re.fullmatch(r".*\$.*?[\w})]/([\w./-]+)", word):
        return sorted(path for path in project.paths if f"/{path}".endswith(f"/{tail[1]}"))
    return [path] if (path := _join(folder, word)) in project.paths else []


def _package_scripts(project: Project, command: ShellCommand, folder: str) -> Started:
    """Follow every argument that names a script, which covers each runner's own syntax."""
    words = [part for word in command.words[1:] for part in re.split(r"[=, #]|^npm:", word) if part]
    if command.program in _MANAGERS and words[:1] in ([], ["ci"], ["install"], ["i"]):
        words = ["install", "prepare"]
    elif command.program in _MANAGERS and words[0] == "pack":
        words = ["pack", "prepare"]
    is_everywhere = command.program in _MONOREPO_TOOLS or _OTHER_PACKAGES.search(command.text)
    for package, scripts in project.packages.items():
        # A monorepo tool runs the scripts of the packages, and is itself run by those of the root.
        if package == folder and command.program in _MONOREPO_TOOLS:
            continue
        for name, script in scripts.items() if is_everywhere or package == folder else ():
            if any(_names_script(word, name) for word in words):
                yield script, package


def _recipes(project: Project, files: tuple[str, ...], arguments: tuple[str, ...], folder: str) -> Started:
    """Yield the recipes of these targets and of their prerequisites."""
    text = project.text(*(path for file in files for path in _files_named(project, file, folder)))
    included = [word for line in re.findall(r"(?m)^-?(?:include|import) (.+)", text) for word in line.split()]
    paths = [path for word in included for path in project.paths if fnmatchcase(path, _join(folder, word.strip("'")))]
    rules = rules_in(text := with_variables_expanded(f"{text}\n{project.text(*sorted(paths))}"))
    waiting = [word for word in arguments if any(word in rule.targets for rule in rules)]
    # A target that has no rule does not run the default one.
    waiting = waiting or [word for word in arguments if word.isidentifier() and len(arguments) == 1]
    waiting = waiting or re.findall(r"(?m)^\.DEFAULT_GOAL\W+(\S+)", text) or [rule.targets[0] for rule in rules[:1]]
    for target in waiting:
        for rule in rules:
            if any(fnmatchcase(target, name.replace("%", "*")) for name in rule.targets):
                waiting += [word for word in rule.prerequisites if word not in waiting]
                yield "\n".join(rule.recipe), folder


def _tox_commands(project: Project, names: list[str], folder: str) -> Started:
    settings = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):
        settings.read_string(project.text(_join(folder, "tox.ini")))
    if not any(names):
        by_default = " ".join(settings.get("tox", key, fallback="") for key in ("envlist", "env_list"))
        names = re.findall(r"[\w.-]+", by_default)
    for name in names:
        yield settings.get(f"testenv:{name}", "commands", fallback=""), folder
        table = project.table(_join(folder, "pyproject.toml"), "tool", "tox", "env", name)
        for words in table.get("commands", ()):
            yield " ".join(word for word in words if isinstance(word, str)), folder


def _names_script(word: str, name: str) -> bool:
    # pnpm takes a regular expression between slashes, and npm-run-all takes a glob.
    if len(word) > 2 and word[0] == word[-1] == "/":
        with suppress(re.error):
            return bool(re.search(word[1:-1], name))
    return name in (word, f"pre{word}", f"post{word}") or (word[0].isalpha() and fnmatchcase(name, word))


def _join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))
