"""Finds the test runners in a shell command."""

import json
import posixpath
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from ralph_bot.project.path_kinds import is_test
from ralph_bot.project.syntax_trees import Node, parse, span_of

# Programs that start the runner which is named among their arguments.
_LAUNCHER = re.compile(
    r"env|time|timeout|xvfb-run|python[\d.]*|coverage|uvx?|poetry|pdm|hatch|pipenv|bundle"
    r"|node|np[mx]|pnp[mx]|yarn|bunx|cross-env|c8|nyc"
)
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
_INTERPRETER = re.compile(r"python[\d.]*|node|tsx|ts-node|bash|sh|ruby|perl|php|deno|bun")
_TEXT_TOOL = re.compile(r"[ef]?grep|rg|test|diff|cmp|ls|cat|jq|awk|sed")
_PREPARATION = ("cd", "pushd", "popd", "export", "source", ".", "set", "echo", "true")
_INLINE = ("-c", "-e", "-p", "--eval", "--print", "-")


@dataclass(frozen=True)
class Word:
    text: str
    start: int
    end: int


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

    def edited(self, edits: list[tuple[int, int, str]]) -> str:
        """Return the command with each (start, end) range replaced by its text."""
        text = self.text
        for start, end, new in sorted(edits, reverse=True):
            text = text[:start] + new + text[end:]
        return text


def parse_command(command: str, root: Path, folder: str = ".", *, is_script: bool = False) -> ParsedCommand:
    tree = parse(command, "bash")
    invocations, has_other_check = [], tree.find(kind="test_command") is not None
    has_other_program = False
    for node in tree.find_all(kind="command"):
        words = [_word(child) for child in node.named_children() if child.kind() != "variable_assignment"]
        if len(words) == 2 and words[0].text in ("cd", "pushd"):
            folder = posixpath.normpath(posixpath.join(folder, words[1].text))
        elif found := _direct(node, words, folder) or (not is_script and _through_script(node, words, root, folder)):
            invocations.append(found)
            if found.script:
                has_other_program |= parse_command(found.script, root, is_script=True).has_other_program
        elif words:
            has_other_program |= words[0].text not in _PREPARATION
            has_other_check = has_other_check or bool(_TEXT_TOOL.fullmatch(_name(words[0]))) or _is_inline(words)
    return ParsedCommand(command, tuple(invocations), has_other_check, has_other_program)


def _word(node: Node) -> Word:
    try:
        text = " ".join(shlex.split(node.text()))
    except ValueError:
        text = node.text()
    return Word(text, *span_of(node))


def _name(word: Word) -> str:
    return re.sub(r"\.[cm]?js$", "", posixpath.basename(word.text))


def _is_inline(words: list[Word]) -> bool:
    is_interpreted = any(_INTERPRETER.fullmatch(_name(word)) for word in words)
    return is_interpreted and (len(words) == 1 or any(word.text in _INLINE for word in words))


def _direct(node: Node, words: list[Word], folder: str) -> Invocation | None:
    def invocation(runner: str, index: int) -> Invocation:
        return Invocation(runner, node.range().start.index, words[index], tuple(words[index + 1 :]), folder)

    texts = [word.text for word in words]
    programs = list(enumerate(map(_name, words if words and _LAUNCHER.fullmatch(_name(words[0])) else words[:1])))
    # In `uv run --with pytest pytest`, the first one names a package.
    programs = [(index, name) for index, name in programs if texts[index - 1] not in ("--with", "--from")]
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
        if _INTERPRETER.fullmatch(name) and not _is_inline(words) and "-m" not in texts:
            script = next((n for n in range(index + 1, len(words)) if re.search(r"\.\w+$", texts[n])), None)
            if script and is_test(posixpath.join(folder, texts[script])):
                return invocation("file", script)
    return invocation("file", 0) if words and "/" in texts[0] and is_test(posixpath.join(folder, texts[0])) else None


def _through_script(node: Node, words: list[Word], root: Path, folder: str) -> Invocation | None:
    if not words or words[0].text not in ("npm", "pnpm", "yarn"):
        return None
    names = [word for word in words[1:] if word.text not in ("run", "run-script") and not word.text.startswith("-")]
    try:
        scripts = json.loads((root / folder / "package.json").read_bytes())["scripts"]
        script = str(scripts[{"t": "test"}.get(names[0].text, names[0].text)])
    except (OSError, ValueError, LookupError, TypeError):
        return None
    if not (inside := parse_command(script, root, folder, is_script=True).invocations):
        return None
    arguments, runner = tuple(words[words.index(names[0]) + 1 :]), inside[-1].runner
    # Arguments reach only the script's last command. `node --test` takes its options from the environment.
    takes_options = runner == "node" or (runner != "file" and inside[-1].end == len(script.rstrip()))
    lacks_separator = words[0].text == "npm" and all(word.text != "--" for word in arguments)
    start = node.range().start.index
    return Invocation(runner if takes_options else "other", start, names[0], arguments, folder, script, lacks_separator)
