"""Edits to the scripts that the gates run."""

import posixpath
import re
from collections import Counter
from collections.abc import Mapping

from ralph_bot.attempt.verify.weakening.edit import Edit, Found
from ralph_bot.attempt.verify.weakening.languages import read_suite
from ralph_bot.config import Gate

# A word can hold separators, so without the bounds it would be read again from each of them.
_RUN = re.compile(
    r"(?:^|[;&|(])\s*+(?:\w++=\S{0,1000}+\s++)*(?:(?:\S{0,300}/)?(?:bash|sh|python[\d.]*+|node|ruby)\s++)?([\w./-]+)"
)
# `python app.py --help` runs the product, which stories are meant to change.
_A_CHECK = re.compile(r"(?i)check|test|lint|verify|gate|\bci\b")
_WAY_OUT = re.compile(r"\bexit[ (]*(?:0|\)|$)|\bset \+e|SystemExit(?:\(0?\))?$|\|\|\s*(?:true|:)")


def run_by(gates: Mapping[str, Gate]) -> dict[str, str]:
    """Return the name of the gate that runs each script, by the script's path."""
    return {
        posixpath.normpath(posixpath.join(gate.working_dir, word)): name
        for name, gate in gates.items()
        for word in _RUN.findall(gate.cmd)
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
