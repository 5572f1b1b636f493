"""Edits to the scripts that the gates run."""

import posixpath
import re
from collections import Counter
from collections.abc import Mapping

from ralph_bot.attempt.verify.changes import Edit
from ralph_bot.attempt.verify.weakening.edit import Found
from ralph_bot.config import Gate
from ralph_bot.project.shell import INTERPRETER, all_commands_in
from ralph_bot.project.test_suites import read_suite

# `python app.py --help` runs the product, which stories are meant to change.
_A_CHECK = re.compile(r"(?i)check|test|lint|verify|gate|\bci\b")
_WAY_OUT = re.compile(r"\bexit[ (]*(?:0|\)|$)|\bset \+e|SystemExit(?:\(0?\))?$|\|\|\s*(?:true|:)")


def run_by(gates: Mapping[str, Gate]) -> dict[str, str]:
    """Return the name of the gate that runs each script, by the script's path."""
    return {
        posixpath.normpath(posixpath.join(gate.working_dir, word)): name
        for name, gate in gates.items()
        # The parser needs quadratic time for a long run of operators, so it gets only the parts that matter.
        for part in filter(_A_CHECK.search, re.split(r"[;&|()]", gate.cmd))
        for command in all_commands_in(part)
        for word in (command.words[1:2] if INTERPRETER.fullmatch(command.program) else command.words[:1])
        if _A_CHECK.search(word)
    }


def edited(edits: list[Edit], gates: Mapping[str, str]) -> list[Found]:
    """Report a script that loses a line or gains an early exit. Adding checks is allowed."""
    found = []
    for path, old, new in edits:
        if path in gates and old and not read_suite(path, old).tests:
            before, after = _lines(old), _lines(new)
            lost = [line for line in before - after if not line.startswith(("import ", "from "))]
            if lost or any(_WAY_OUT.search(line) for line in after - before):
                found.append(Found(path, f"changed what the gate {gates[path]} checks"))
    return found


def _lines(text: str) -> Counter[str]:
    return Counter(line for line in map(str.strip, text.splitlines()) if line and not line.startswith(("#", "//")))
