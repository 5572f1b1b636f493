"""Splits a shell script into statements and commands. Nothing is run."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ast_grep_py import SgNode, SgRoot

# Each of these runs the command that follows it and its options.
_WRAPPERS = (
    *(("sudo",), ("env",), ("time",), ("exec",), ("timeout",), ("xvfb-run",), ("cross-env",), ("dotenv",), ("xargs",)),
    *(("npx",), ("pnpx",), ("bunx",), ("uvx",), ("python", "-m"), ("python3", "-m"), ("bundle", "exec")),
    *((tool, verb) for tool in ("npm", "pnpm", "yarn") for verb in ("exec", "dlx")),
    *((tool, "run") for tool in ("uv", "poetry", "pipenv", "pipx")),
)
_TAKES_A_VALUE = (
    *("--group", "--only-group", "--extra", "--with", "--python", "--package", "-p", "--from", "--spec"),
    *("--project", "--directory", "--with-requirements"),
)


@dataclass(frozen=True)
class Command:
    # Without quotes, and without wrappers such as `sudo` and `uv run`.
    words: tuple[str, ...]
    is_sudo: bool = False

    @property
    def program(self) -> str:
        # As in `@sentry/cli`, `${PREFIX}ruff` and `prettier@3`.
        name = re.sub(r"^@([\w-]+)/cli\b", r"\1", self.words[0])
        return re.sub(r"^\$\{\w+}(?=\w)|(?<=.)@.*", "", posixpath.basename(name))

    @property
    def text(self) -> str:
        return " ".join((self.program, *self.words[1:]))


@dataclass(frozen=True)
class Statement:
    text: str
    commands: list[Command]
    # Whether `&&` can join it to others without a change of meaning.
    is_simple: bool
    sets_variables: bool


def statements_in(script: str) -> list[Statement]:
    """Return the top-level statements. `a && b` counts as two."""
    root = SgRoot(script, "bash").root()
    if root.find(kind="ERROR") or any(child.kind() == "&" for child in root.children()):
        return [Statement(script.strip(), _commands(root), False, False)]
    nodes = [part for child in root.named_children() for part in _parts(child)]
    return [
        Statement(
            node.text().strip(),
            _commands(node),
            node.kind() != "list" and not node.find(kind="list") and "\n" not in node.text().replace("\\\n", ""),
            node.kind() in ("variable_assignment", "declaration_command", "unset_command", "function_definition"),
        )
        for node in nodes
    ]


def commands_in(script: str) -> list[Command]:
    return _commands(SgRoot(script, "bash").root())


def expand_in_single_quotes(script: str, variable: str) -> str:
    """Close single quotes around a variable, so that the shell expands it."""
    root = SgRoot(script, "bash").root()
    quoted = [node for node in root.find_all(kind="raw_string") if variable in node.text()]
    edits = [node.replace(node.text().replace(variable, f"'\"{variable}\"'").replace("''", "")) for node in quoted]
    return root.commit_edits(edits) if edits else script


def _parts(node: SgNode) -> Iterator[SgNode]:
    if node.kind() == "list" and not node.find(kind="test_command") and node.children()[1].kind() == "&&":
        for child in node.named_children():
            yield from _parts(child)
    elif node.kind() != "comment":
        yield node


def _commands(node: SgNode) -> list[Command]:
    found = []
    for command in node.find_all(kind="command"):
        parts = [part for part in command.named_children() if part.kind() not in ("variable_assignment", "comment")]
        if words := [re.sub(r"""["']""", "", part.text()) for part in parts]:
            found.append(Command(_unwrapped(words), words[0] == "sudo"))
    return found


def _unwrapped(words: list[str]) -> tuple[str, ...]:
    start = (posixpath.basename(words[0]), *words[1:2])
    if not (wrapper := next((one for one in _WRAPPERS if start[: len(one)] == one), None)):
        return tuple(words)
    rest = words[len(wrapper) :]
    while rest and re.match(r"-|\w+=|\d+[smh]?$", rest[0]):
        rest = rest[2 if rest[0] in _TAKES_A_VALUE else 1 :]
    return _unwrapped(rest) if rest else tuple(words)
