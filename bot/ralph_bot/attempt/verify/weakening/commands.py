"""Test and lint commands that a change loosens: package.json scripts, Makefile recipes and `addopts`."""

import re
from collections.abc import Iterator

from ralph_bot.attempt.verify.weakening.edit import Effect, Found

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
                yield Found(
                    path, f"added `{flag}` to `{name}`", effect=Effect.NARROWS if _SELECTS.match(flag) else None
                )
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
