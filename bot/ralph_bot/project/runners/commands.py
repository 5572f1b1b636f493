"""Finds the test runners in a shell command."""

import posixpath
import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from ralph_bot.project.files import Project
from ralph_bot.project.path_kinds import is_test
from ralph_bot.project.shell import INTERPRETER, ShellCommand, Word, commands_under, parse_unchained

_RUNNERS = {
    **{name: name for name in ("pytest", "unittest", "jest", "vitest", "mocha")},
    "py.test": "pytest",
    "_mocha": "mocha",
    "mvn": "maven",
    "mvnw": "maven",
    "gradlew": "gradle",
    "gradle": "gradle",
    **dict.fromkeys(("rspec", "phpunit", "pest", "bats", "ctest", "ava", "tap", "tape", "uvu", "jasmine"), "other"),
}
_RUNNERS_BY_SUBCOMMAND = {
    "go": "go",
    "cargo": "cargo",
    **dict.fromkeys(("dotnet", "mix", "deno", "bun", "swift", "dart", "flutter", "rake", "rails", "zig"), "other"),
}
_TEXT_TOOL = re.compile(r"[ef]?grep|rg|test|diff|cmp|ls|cat|jq|awk|sed")
_PREPARATION = ("cd", "pushd", "popd", "export", "source", ".", "set", "echo", "true")
_INLINE = ("-c", "-e", "-p", "--eval", "--print", "-")


@dataclass(frozen=True)
class Invocation:
    """One simple command that runs tests."""

    # A runner's name, "file" for a test file that is run as a script, or "other" for a runner with no known report.
    runner: str
    # Where the simple command starts, and the word after which the runner's own arguments begin.
    start: int
    program: Word
    arguments: tuple[Word, ...]
    # Its working directory, from the root of the work tree.
    folder: str
    # The text of the package.json script through which the runner starts, if any.
    script: str = ""
    # npm passes arguments to a script only after `--`.
    lacks_separator: bool = False

    @property
    def end(self) -> int:
        return (self.program, *self.arguments)[-1].end


@dataclass(frozen=True)
class ParsedCommand:
    text: str
    invocations: tuple[Invocation, ...]
    # Whether it also runs something that can fail and is no test, such as `grep` or an inline script.
    has_other_check: bool
    # Whether it runs any program that is not known to be a test runner, such as a linter, a build or `make`.
    has_other_program: bool

    def uses(self, *runners: str) -> bool:
        return any(call.runner in runners for call in self.invocations)

    def edited(self, edits: list[tuple[int, int, str]]) -> str:
        """Return the command with each (start, end) range replaced by its text."""
        text = self.text
        for start, end, new in sorted(edits, reverse=True):
            text = text[:start] + new + text[end:]
        return text


def parse_command(text: str, root: Path, folder: str = ".", *, is_script: bool = False) -> ParsedCommand:
    tree = parse_unchained(text)
    invocations, has_other_check = [], tree.find(kind="test_command") is not None
    has_other_program = False
    for command in commands_under(tree):
        if len(command.words) == 2 and command.program in ("cd", "pushd"):
            folder = posixpath.normpath(posixpath.join(folder, command.words[1]))
        elif found := _direct(command, folder) or (not is_script and _through_script(command, root, folder)):
            invocations.append(found)
            if found.script:
                has_other_program |= parse_command(found.script, root, is_script=True).has_other_program
        else:
            has_other_program |= command.program not in _PREPARATION
            has_other_check |= bool(_TEXT_TOOL.fullmatch(command.program)) or _is_inline(command.written)
    return ParsedCommand(text, tuple(invocations), has_other_check, has_other_program)


def _name(word: Word) -> str:
    return re.sub(r"\.[cm]?js$", "", posixpath.basename(word.text))


def _is_inline(words: tuple[Word, ...]) -> bool:
    is_interpreted = any(INTERPRETER.fullmatch(_name(word)) for word in words)
    return is_interpreted and (len(words) == 1 or any(word.text in _INLINE for word in words))


def _direct(command: ShellCommand, folder: str) -> Invocation | None:
    def invocation(runner: str, index: int) -> Invocation:
        return Invocation(runner, command.start, words[index], words[index + 1 :], folder)

    words, texts = command.written, [word.text for word in command.written]
    is_launched = command.may_start_another and not _TEXT_TOOL.fullmatch(command.program)
    # The words after `install` name packages, as does the first `pytest` in `uv run --with pytest pytest`.
    names = takewhile(lambda name: name != "install", map(_name, words if is_launched else words[:1]))
    programs = [(index, name) for index, name in enumerate(names) if texts[index - 1] not in ("--with", "--from")]
    for index, name in programs:
        if name in _RUNNERS:
            return invocation(_RUNNERS[name], index)
        if name in _RUNNERS_BY_SUBCOMMAND and "test" in texts[index + 1 : index + 3]:
            return invocation(_RUNNERS_BY_SUBCOMMAND[name], texts.index("test", index))
        if name == "cargo" and texts[index + 1 : index + 3] == ["nextest", "run"]:
            return invocation("other", index + 2)
        if name in ("node", "tsx") and "--test" in texts[index:]:
            return invocation("node", index)
    for index, name in programs:
        if INTERPRETER.fullmatch(name) and not _is_inline(words) and "-m" not in texts:
            script = next((n for n in range(index + 1, len(words)) if re.search(r"\.\w+$", texts[n])), None)
            if script and is_test(posixpath.join(folder, texts[script])):
                return invocation("file", script)
    return invocation("file", 0) if "/" in texts[0] and is_test(posixpath.join(folder, texts[0])) else None


def _through_script(command: ShellCommand, root: Path, folder: str) -> Invocation | None:
    words = command.written[command.wrapping :]
    names = [word for word in words[1:] if word.text not in ("run", "run-script") and not word.text.startswith("-")]
    if command.program not in ("npm", "pnpm", "yarn") or not names:
        return None
    script = Project(root).package_scripts(folder).get({"t": "test"}.get(names[0].text, names[0].text), "")
    if not (inside := parse_command(script, root, folder, is_script=True).invocations):
        return None
    arguments, runner = words[words.index(names[0]) + 1 :], inside[-1].runner
    # Arguments reach only the script's last command. `node --test` takes its options from the environment.
    takes_options = runner == "node" or (runner != "file" and inside[-1].end == len(script.rstrip()))
    lacks_separator = command.program == "npm" and all(word.text != "--" for word in arguments)
    runner = runner if takes_options else "other"
    return Invocation(runner, command.start, names[0], arguments, folder, script, lacks_separator)
