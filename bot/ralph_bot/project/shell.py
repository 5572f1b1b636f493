"""Splits a shell script into statements and commands. Nothing is run."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from ralph_bot.project.syntax_trees import Node, parse, span_of

SHELLS = ("sh", "bash", "zsh", "source", ".")
INTERPRETER = re.compile(r"python[\d.]*|node|tsx|ts-node|bash|sh|ruby|perl|php|deno|bun")
# Programs that run the command after their own options. Some do so only after one of the given words.
_WRAPPERS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("sudo", "env", "time", "exec", "timeout", "xargs", "xvfb-run", "cross-env", "dotenv"), ()),
    **dict.fromkeys(("npx", "pnpx", "bunx", "uvx", "c8", "nyc"), ()),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bundle"), ("exec", "dlx")),
    **dict.fromkeys(("uv", "poetry", "pdm", "hatch", "pipenv", "pipx", "coverage"), ("run",)),
    "python": ("-m",),
}
_TAKES_A_VALUE = (
    *("--group", "--only-group", "--extra", "--with", "--python", "--package", "-p", "--from", "--spec"),
    *("--project", "--directory", "--with-requirements", "--env-file", "-e"),
)
_CHAINING = re.compile(r"\|[|&]*|&&+|<{4,}")
_MAX_OPERATORS = 2000


@dataclass(frozen=True)
class Word:
    # Without its quotes.
    text: str
    start: int
    end: int


@dataclass(frozen=True)
class ShellCommand:
    # Where it starts in the script, including the variables that it sets.
    start: int
    written: tuple[Word, ...]
    # How many of those words belong to wrappers, such as `sudo` and `uv run`.
    wrapping: int

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(word.text for word in self.written[self.wrapping :])

    @property
    def program(self) -> str:
        # As in `@sentry/cli`, `${PREFIX}ruff` and `prettier@3`.
        name = re.sub(r"^@([\w-]+)/cli\b", r"\1", self.words[0])
        return re.sub(r"^\$\{\w+}(?=\w)|(?<=.)@.*", "", posixpath.basename(name))

    @cached_property
    def text(self) -> str:
        return " ".join((self.program, *self.words[1:]))

    @property
    def is_sudo(self) -> bool:
        return self.written[0].text == "sudo"

    @property
    def may_start_another(self) -> bool:
        """Return whether a later word may be the real program, as in `yarn jest` or after an unknown option."""
        return _wrapper_name(self.written[0].text) in (*_WRAPPERS, "node")

    @property
    def script(self) -> str:
        """Return the word that names what it runs: an interpreter's file, or else the program."""
        if not INTERPRETER.fullmatch(self.program):
            return self.words[0]
        file = next((word for word in self.words[1:] if re.fullmatch(r"-[ce]|[^-].*[./].*", word)), None)
        return file or "".join(self.words[1:2])

    @property
    def is_module(self) -> bool:
        return self.wrapping > 0 and self.written[self.wrapping - 1].text == "-m"

    @property
    def inline_script(self) -> str:
        return self.option("-c") if self.program in SHELLS else ""

    def option(self, *names: str) -> str:
        """Return the value of the option that has one of these names, or an empty string."""
        pairs = (*pairwise(self.words), *(word.partition("=")[::2] for word in self.words))
        return next((value for name, value in pairs if name in names), "")


@dataclass(frozen=True)
class Statement:
    text: str
    commands: list[ShellCommand]
    # Whether `&&` can join it to others without a change of meaning.
    is_simple: bool
    sets_variables: bool


def statements_in(script: str) -> list[Statement]:
    """Return the top-level statements. `a && b` counts as two."""
    root = parse(script, "bash")
    if root.find(kind="ERROR") or any(child.kind() == "&" for child in root.children()):
        return [Statement(script.strip(), commands_under(root), False, False)]
    nodes = [part for child in root.named_children() for part in _parts(child)]
    return [
        Statement(
            node.text().strip(),
            commands_under(node),
            node.kind() != "list" and not node.find(kind="list") and "\n" not in node.text().replace("\\\n", ""),
            node.kind() in ("variable_assignment", "declaration_command", "unset_command", "function_definition"),
        )
        for node in nodes
    ]


def commands_in(script: str) -> list[ShellCommand]:
    return commands_under(parse_unchained(script))


def parse_unchained(script: str) -> Node:
    """The parser needs quadratic time for a chain of operators. If there are very many, each is read as `;`."""
    if sum(map(script.count, "|&<")) > _MAX_OPERATORS:
        script = _CHAINING.sub(lambda found: ";".ljust(len(found[0])), script)
    return parse(script, "bash")


def all_commands_in(script: str) -> Iterator[ShellCommand]:
    """Also yield the commands inside `bash -c '...'`."""
    for command in commands_in(script):
        yield command
        yield from all_commands_in(command.inline_script) if command.inline_script else ()


def commands_under(node: Node) -> list[ShellCommand]:
    found = []
    for command in node.find_all(kind="command"):
        parts = (part for part in command.named_children() if part.kind() not in ("variable_assignment", "comment"))
        if words := tuple(map(_word, parts)):
            found.append(ShellCommand(span_of(command)[0], words, _wrapping([word.text for word in words])))
    return found


def expand_in_single_quotes(script: str, variable: str) -> str:
    """Close single quotes around a variable, so that the shell expands it."""
    root = parse(script, "bash")
    quoted = [node for node in root.find_all(kind="raw_string") if variable in node.text()]
    edits = [node.replace(node.text().replace(variable, f"'\"{variable}\"'").replace("''", "")) for node in quoted]
    return root.commit_edits(edits) if edits else script


def _parts(node: Node) -> Iterator[Node]:
    if node.kind() == "list" and not node.find(kind="test_command") and node.children()[1].kind() == "&&":
        for child in node.named_children():
            yield from _parts(child)
    elif node.kind() != "comment":
        yield node


def _word(node: Node) -> Word:
    try:
        return Word(" ".join(shlex.split(node.text())), *span_of(node))
    except ValueError:
        return Word(node.text(), *span_of(node))


def _wrapper_name(word: str) -> str:
    return re.sub(r"^python[\d.]+$", "python", posixpath.basename(word))


def _wrapping(words: list[str]) -> int:
    start = 0
    while (verbs := _WRAPPERS.get(_wrapper_name(words[start]))) is not None:
        inner = start + (2 if verbs else 1)
        while inner < len(words) and re.match(r"-|\+?\w+=|\d+[smh]?$", words[inner]):
            inner += 2 if words[inner] in _TAKES_A_VALUE else 1
        # In `pdm run test` it is one of the project's scripts, and not the shell's `test`.
        if inner >= len(words) or (verbs and (words[start + 1] not in verbs or words[inner] == "test")):
            break
        start = inner
    return start
