"""Commands that a change loosens: package.json scripts, Makefile recipes, `addopts`, and the gates' own scripts."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from ralph_bot.attempt.verify.changes import Edit
from ralph_bot.attempt.verify.weakening.findings import Effect, Found
from ralph_bot.attempt.verify.weakening.permissions import to_edit
from ralph_bot.config import Gate
from ralph_bot.project.shell import all_commands_in
from ralph_bot.project.test_suites import read_suite

_LENIENT = re.compile(
    r"\|\|\s*(?:true|:|exit 0|echo)|;\s*(?:true|exit 0)"
    r"|(?<!\S)(?:--(?:ignore|deselect|exclude|skip|passWithNoTests|exit-zero|no-cov|no-strict|collect-only|co\b|lf\b|grep"
    r"|test-?(?:Path|Name|name-|skip-|only)|issues-exit-code)[\w-]*(?:[= ][^\s-]\S*)?|-D(?:skip|maven\.test)\S*"
    r"|-(?:k|run|skip|x test)\b(?: \S+)?|-m ['\"]?not \w+|-short\b)"
)
_STRICT = re.compile(
    r"(?<!\S)(?:--strict\S*|--max-warnings[= ]\d+|--cov-fail-under[= ]\d+|-W ?error|-D warnings|-race)"
)
_BOUND = re.compile(r"(--[\w-]+)[= ](\d{1,9})")
_ONE_FILE = re.compile(r" ((?=\S*(?:test|spec))[\w./-]+\.\w+)")
_NO_OP = re.compile(r"(?:true|:|exit 0|echo\b.*)?")
_SELECTS = re.compile(r"--(?:ignore|deselect|grep|test)|-(?:k|m|run|skip|short)\b")
# Beyond this many flags, only an identical flag in the old command counts as the same flag.
_MAX_SEARCHES = 100
# `python app.py --help` runs the product, which stories are meant to change.
_A_CHECK = re.compile(r"(?i)check|test|lint|verify|gate|\bci\b")
_WAY_OUT = re.compile(r"\bexit[ (]*(?:0|\)|$)|\bset \+e|SystemExit(?:\(0?\))?$|\|\|\s*(?:true|:)")


def is_command(key: tuple[str, ...]) -> bool:
    return key[0] == "scripts" or key[-1] in ("addopts", "commands")


def parts_of(command: str) -> set[str]:
    """Return the steps and flags of a command, each of which may move to another command."""
    return {*_steps(command), *_LENIENT.findall(command), *_STRICT.findall(command)}


def judge_command(path: str, name: str, old: str, new: str, moved: set[str]) -> Iterator[Found]:
    """`moved` has the steps and flags that one command lost and another gained."""
    if old or name == "addopts":
        flags = dict.fromkeys(_LENIENT.findall(new))
        had = set(_LENIENT.findall(old))
        may_search = len(flags) <= _MAX_SEARCHES
        for flag in flags:
            # `|| true` on one command hides other failures than it did on another.
            if flag not in had and not (may_search and flag in old) and not (flag[0] == "-" and flag in moved):
                effect = Effect.NARROWS if _SELECTS.match(flag) else None
                yield Found(path, f"added `{flag}` to `{name}`", effect=effect)
    relaxed = _relaxed(_STRICT.findall(old), _STRICT.findall(new))
    yield from (Found(path, f"removed `{flag}` from `{name}`") for flag in relaxed if flag not in moved)
    if old and (narrowed := _ONE_FILE.fullmatch(new.removeprefix(old))) and not _ONE_FILE.search(old):
        yield Found(path, f"narrowed `{name}` to `{narrowed[1]}`", effect=Effect.NARROWS)
    before, after = _steps(old), _steps(new)
    if name != "addopts" and "no test specified" not in old and len(after) < len(before):
        what = f"removed a step from `{name}`" if after else f"made `{name}` run nothing"
        has_moved, is_rewritten = moved >= set(before) - set(after), bool(set(after) - set(before))
        if not has_moved:
            yield Found(path, what, "The command was rewritten." if is_rewritten else "")
        elif new and not is_rewritten:
            yield Found(path, what, "Another command now runs that step." if after else "")


def _relaxed(old: list[str], new: list[str]) -> list[str]:
    """Return the old flags for which there is no new flag that is as strict."""
    # In ascending order, so that the strictest bound of each option is the one that stays.
    strictest = dict(sorted(map(_strictness, new)))
    levels = {flag: _strictness(flag) for flag in old}
    return [flag for flag, (option, level) in levels.items() if option not in strictest or strictest[option] < level]


def _strictness(flag: str) -> tuple[str, int]:
    """Return the flag's option, and a number that is higher for a stricter bound."""
    if bound := _BOUND.fullmatch(flag):
        return bound[1], -int(bound[2]) if bound[1].startswith("--max") else int(bound[2])
    return flag, 0


def _steps(command: str) -> list[str]:
    return [step for step in map(str.strip, command.split("&&")) if not _NO_OP.fullmatch(step)]


def run_by(gates: Mapping[str, Gate]) -> dict[str, str]:
    """Return the name of the gate that runs each script, by the script's path."""
    return {
        posixpath.normpath(posixpath.join(gate.working_dir, command.script)): name
        for name, gate in gates.items()
        # The parser needs quadratic time for a long run of operators, so it gets only the parts that matter.
        for part in filter(_A_CHECK.search, re.split(r"[;&|()]", gate.cmd))
        for command in all_commands_in(part)
        if _A_CHECK.search(command.script)
    }


def edited(edits: list[Edit], gates: Mapping[str, str]) -> list[Found]:
    """Report a script that loses a line or gains an early exit. Adding checks is allowed."""
    found = []
    for path, old, new in edits:
        if path in gates and old and not read_suite(path, old).tests:
            before, after = _lines(old), _lines(new)
            lost = [line for line in before - after if not line.startswith(("import ", "from "))]
            if lost or any(_WAY_OUT.search(line) for line in after - before):
                found.append(Found(path, f"changed what the gate {gates[path]} checks", request=to_edit([path])))
    return found


def _lines(text: str) -> Counter[str]:
    return Counter(line for line in map(str.strip, text.splitlines()) if line and not line.startswith(("#", "//")))
