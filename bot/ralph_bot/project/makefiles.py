"""Reads the rules of a Makefile. A justfile has the same outline."""

import re
from dataclasses import dataclass

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_RULE = re.compile(
    r"(?m)^@?([^\s:=#.][^:=#\n]*+):{1,3}+(?!=)(.*)((?:\n(?:[ \t#].*|(?:ifn?eq|ifn?def|else|endif)\b.*|$))*+)"
)
_ASSIGNMENT = re.compile(r"(?m)^(?:export )?(\w+) *[:?+]*= *(.*)")


@dataclass(frozen=True)
class MakeRule:
    targets: list[str]
    prerequisites: list[str]
    # Each line, as the shell command that does the same.
    recipe: list[str]


def rules_in(text: str) -> list[MakeRule]:
    """Return the rules, without special ones such as `.PHONY`. A recipe has the lines of every conditional branch."""
    rules = []
    for targets, rest, body in _RULE.findall(re.sub(r"\\\r?\n", " ", text)):
        prerequisites, _, inline = rest.partition("#")[0].partition(";")
        lines = (line.strip() for line in f" {inline}{body}".split("\n") if line.startswith((" ", "\t")))
        recipe = [_as_shell(line) for line in lines if line and not line.lstrip("@").startswith("#")]
        rules.append(MakeRule(targets.split(), prerequisites.split(), recipe))
    return rules


def with_variables_expanded(text: str) -> str:
    variables = {**dict(_ASSIGNMENT.findall(text.replace("\\\n", " "))), "MAKE": "make"}
    for _ in range(3):
        text = re.sub(r"(?<!\$)\$[({](\w+)[)}]", lambda used: variables.get(used[1], f"${{{used[1]}}}")[:500], text)
    return text


def _as_shell(line: str) -> str:
    command = line.lstrip("@+-")
    ignores_failure = "-" in line.removesuffix(command)
    return command.replace("$$", "$") + (" || true" if ignores_failure else "")
