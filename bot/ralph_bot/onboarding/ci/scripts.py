"""Finds what a command runs in turn: package scripts, make targets, tox environments and shell scripts."""

import configparser
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import pairwise

from ralph_bot.errors import BadInput
from ralph_bot.onboarding.detection.proposal import Project
from ralph_bot.project.shell import Command, commands_in

_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_MONOREPO_TOOLS = ("turbo", "nx", "lerna")
_SCRIPT_RUNNERS = (*_MANAGERS, *_MONOREPO_TOOLS, "run-s", "run-p", "npm-run-all", "concurrently", "nr")
_OTHER_PACKAGES = re.compile(r" (?:-r|-F|-w|-ws|-C|--(?:recursive|filter|workspaces?|prefix|dir|cwd)|workspaces?)\b")
_SHELLS = ("sh", "bash", "zsh", "source", ".")
_RULE = re.compile(r"(?m)^@?([^\s:=#][^:=#\n]*)::?(?!=)(.*)((?:\n(?:[ \t].*|#.*|(?:if|else|endif).*|$))*)")
_ASSIGNMENT = re.compile(r"(?m)^(?:export )?(\w+) *[:?+]*= *(.*)")


@dataclass
class Reach:
    """Everything that a script runs."""

    commands: list[Command] = field(default_factory=list)
    # The shell scripts and recipes that were followed.
    scripts: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        """Return one command on each line, without comments, quotes or wrappers."""
        return "\n".join(command.text for command in self.commands)


class Scripts:
    def __init__(self, project: Project) -> None:
        self._project = project

    def reach(self, script: str, folder: str = ".") -> Reach:
        found, waiting, seen = Reach(), [(script, folder)], set()
        while waiting:
            if (item := waiting.pop(0)) in seen:
                continue
            seen.add(item)
            text, folder = item
            found.scripts += [text] if text != script else []
            for command in commands_in(text):
                found.commands.append(command)
                if command.program == "cd" and self._is_folder(moved := _join(folder, command.words[-1])):
                    folder = moved
                waiting += self._started_by(command, folder)
        return found

    def _is_folder(self, path: str) -> bool:
        return not path.startswith(("/", "..")) and len(path) < 250 and (self._project.root / path).is_dir()

    def _started_by(self, command: Command, folder: str) -> Iterator[tuple[str, str]]:
        program, arguments = command.program, list(command.words[1:])
        if program in _SCRIPT_RUNNERS:
            yield from self._package_scripts(command, folder)
        elif program in ("make", "gmake"):
            folder = _join(folder, _option(arguments, "-C", "--directory"))
            named = _option(arguments, "-f", "--file")
            yield from self._recipes([named] if named else ["GNUmakefile", "makefile", "Makefile"], arguments, folder)
        elif program == "just":
            yield from self._recipes(["justfile", "Justfile", ".justfile"], arguments, folder)
        elif program == "tox":
            yield from self._tox_commands(_option(arguments, "-e", "-f", "-m").split(","), folder)
        elif program in _SHELLS and (inline := _option(arguments, "-c")):
            yield inline, folder
        for word in arguments if program in _SHELLS else command.words[:1]:
            # The build tools' wrappers only start the tool.
            for file in () if re.search("(gradlew|mvnw)$", word) else self._files_named(word, folder):
                text = self._project.text(file)
                if program in _SHELLS or file.endswith(".sh") or re.match(r"#!.*\b(?:ba|z)?sh\b", text):
                    yield text, folder

    @cached_property
    def _files(self) -> set[str]:
        listed = self._project.git_files("--cached", "--others", "--exclude-standard")
        return {path for path in listed if "node_modules/" not in path}

    def _files_named(self, word: str, folder: str) -> list[str]:
        # A script often names its neighbour through a variable, as in `$HERE/upload.sh`.
        if tail := re.fullmatch(r".*\$.*?[\w})]/([\w./-]+)", word):
            return sorted(path for path in self._files if f"/{path}".endswith(f"/{tail[1]}"))
        return [path] if (path := _join(folder, word)) in self._files else []

    @cached_property
    def _packages(self) -> dict[str, dict[str, object]]:
        packages = {}
        for path in sorted(path for path in self._files if posixpath.basename(path) == "package.json"):
            # A test fixture may be invalid on purpose.
            with suppress(BadInput):
                packages[posixpath.dirname(path) or "."] = self._project.table(path, "scripts")
        return packages

    def _package_scripts(self, command: Command, folder: str) -> Iterator[tuple[str, str]]:
        """Follow every argument that names a script, which covers each runner's own syntax."""
        words = [part for word in command.words[1:] for part in re.split(r"[=, #]|^npm:", word) if part]
        if command.program in _MANAGERS and words[:1] in ([], ["ci"], ["install"], ["i"]):
            words = ["install", "prepare"]
        elif command.program in _MANAGERS and words[0] == "pack":
            words = ["pack", "prepare"]
        is_everywhere = command.program in _MONOREPO_TOOLS or _OTHER_PACKAGES.search(command.text)
        for package, scripts in self._packages.items():
            # A monorepo tool runs the scripts of the packages, and is itself run by those of the root.
            if package == folder and command.program in _MONOREPO_TOOLS:
                continue
            for name, script in scripts.items() if is_everywhere or package == folder else ():
                if any(_names_script(word, name) for word in words):
                    yield str(script), package

    def _recipes(self, files: list[str], arguments: list[str], folder: str) -> Iterator[tuple[str, str]]:
        """Return the recipes of these targets and of their prerequisites. A justfile has the same outline."""
        text = self._project.text(*(path for file in files for path in self._files_named(file, folder)))
        included = [word for line in re.findall(r"(?m)^-?(?:include|import) (.+)", text) for word in line.split()]
        paths = [path for word in included for path in self._files if fnmatchcase(path, _join(folder, word.strip("'")))]
        text = f"{text}\n{self._project.text(*sorted(paths))}".replace("\\\n", " ")
        variables = {**dict(_ASSIGNMENT.findall(text)), "MAKE": "make"}
        for _ in range(3):
            text = re.sub(r"(?<!\$)\$[({](\w+)[)}]", lambda used: variables.get(used[1], f"${{{used[1]}}}")[:500], text)
        rules = [(names.split(), needs, recipe) for names, needs, recipe in _RULE.findall(text) if names[0] != "."]
        waiting = [word for word in arguments if any(word in names for names, _, _ in rules)]
        waiting = waiting or re.findall(r"(?m)^\.DEFAULT_GOAL\W+(\S+)", text) or [names[0] for names, *_ in rules[:1]]
        for target in waiting:
            for names, needs, recipe in rules:
                if any(fnmatchcase(target, name.replace("%", "*")) for name in names):
                    needs, _, inline = needs.partition("#")[0].partition(";")
                    waiting += [word for word in needs.split() if word not in waiting]
                    yield re.sub(r"(?m)^\s*[@+-]+", "", inline + recipe).replace("$$", "$"), folder

    def _tox_commands(self, names: list[str], folder: str) -> Iterator[tuple[str, str]]:
        settings = configparser.ConfigParser(interpolation=None, strict=False)
        with suppress(configparser.Error):
            settings.read_string(self._project.text(_join(folder, "tox.ini")))
        if not any(names):
            by_default = " ".join(settings.get("tox", key, fallback="") for key in ("envlist", "env_list"))
            names = re.findall(r"[\w.-]+", by_default)
        for name in names:
            yield settings.get(f"testenv:{name}", "commands", fallback=""), folder
            table = self._project.table(_join(folder, "pyproject.toml"), "tool", "tox", "env", name)
            for words in table.get("commands", ()):
                yield " ".join(word for word in words if isinstance(word, str)), folder


def _names_script(word: str, name: str) -> bool:
    # pnpm takes a regular expression between slashes, and npm-run-all takes a glob.
    if len(word) > 2 and word[0] == word[-1] == "/":
        with suppress(re.error):
            return bool(re.search(word[1:-1], name))
    return name in (word, f"pre{word}", f"post{word}") or (word[0].isalpha() and fnmatchcase(name, word))


def _option(arguments: list[str], *names: str) -> str:
    values = (value for name, value in pairwise(arguments) if name in names)
    return next(values, None) or next((word.partition("=")[2] for word in arguments if word.split("=")[0] in names), "")


def _join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))
