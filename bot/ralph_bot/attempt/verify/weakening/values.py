"""Judges a change to the values of one key: an exclusion, a threshold, a rule or a strictness option."""

import re
from collections.abc import Iterator
from functools import lru_cache

from ralph_bot.attempt.verify.weakening.edit import Effect, Found

_EXCLUDES = re.compile(
    r"(?i)ignore|exclu|omit|skip(?!_install|sdist|_missing)|disable|suppress|norecursedirs|^allow(?!Js|Synth|Import|Arbitrary)|passWithNoTests|grepInvert"
)
_DEMANDS = re.compile(
    r"(?i)strict|^disallow|^warn_|^check|^no(?:Implicit|Un|Fall|_implicit)|select$|^enabled?(?:-all)?$|^forbid|^failOn"
    r"|^testpaths|^python_files|^test(?:Match|Regex|Dir)|^include$|^extends$|^rule$|^(?:doc|auto)?tests?$"
    r"|^recommended$|^filterwarnings$"
)
_FLOOR = re.compile(r"(?i)fail.under|^minimum|^(?:branches|functions|lines|statements)$")
_CEILING = re.compile(r"(?i)^max|threshold$|line.length")
_HARMLESS = re.compile(r"\b(?:node_modules|dist|build|coverage|target|vendor|venv|git|next|skipLibCheck)\b")
_SEVERITY = {"forbid": 2, "deny": 2, "error": 2, "warn": 1, "warning": 1, "allow": 0, "off": 0, "none": 0}
_NOT_A_RULE = re.compile(
    r"default|filterwarnings|reporter|coverageReporters|trace|video|screenshot|log[_-]?(?:[lL]evel|cli_level)"
    r"|module|trailingCommas?"
)
_NUMBERED = {"0": "off", "1": "warn", "2": "error"}
_SELECTS_TESTS = re.compile(
    r"(?i)testpaths|python_files|norecursedirs|grepInvert|test(?:Match|Regex|Dir|Ignore|PathIgnorePatterns)"
    r"|exclude(?:Tests\w*|Tags|dGroups)"
)
_RUNNER_FILE = re.compile(r"(?:vitest\.config\.\w+|\.mocharc[\w.]*|pom\.xml|\.gradle(?:\.kts)?)$")
_REPLACED = "The change adds another, which may replace it."


def meaning(key: tuple[str, ...], value: str) -> tuple[str, str]:
    """Return a setting in a form that stays the same when it moves to another file or tool."""
    name = key[-1]
    is_listed = value not in ("true", "false") and value not in _SEVERITY and not value.isdigit()
    if is_listed and not _demands(name) and _excluding(key):
        return "excluded", value.removeprefix("./").removeprefix("**/").rstrip("/*")
    return name.replace("-", "_").removeprefix("extend_"), _NUMBERED.get(value, value)


def is_demand(key: tuple[str, ...], value: str) -> bool:
    return value != "false" and (_demands(key[-1]) or bool(_SEVERITY.get(value)))


def judge_values(
    path: str, key: tuple[str, ...], lost: list[str], gained: list[str], has_new_rule: bool
) -> Iterator[Found]:
    """`has_new_rule` tells whether the same tool gained a rule, which may be a removed one under a new name."""
    name = key[-1]
    selects = _SELECTS_TESTS.fullmatch(name) or (name in ("include", "exclude", "ignore") and _RUNNER_FILE.search(path))
    effect = Effect.NARROWS if selects and "coverage" not in key else None
    if levels := _levels(name, lost, gained):
        before, after = levels
        if after < before:
            doubt = _REPLACED if has_new_rule and not gained else ""
            yield Found(path, f"turned `{name}` " + ("off" if after == 0 else "down to a warning"), doubt)
    elif _FLOOR.search(name) or _CEILING.search(name):
        sign = 1 if _FLOOR.search(name) else -1
        old, new = _number(lost), _number(gained)
        if old is not None and (sign == 1 if new is None else sign * new < sign * old):
            yield Found(path, f"removed `{name}`" if new is None else f"moved `{name}` from {old:g} to {new:g}")
    elif _demands(name):
        if "false" in gained:
            yield Found(path, f"turned `{name}` off")
        elif not (name == "filterwarnings" or "ALL" in gained):
            selected = set(gained)
            doubt = _REPLACED if (gained or has_new_rule) and "true" not in lost and not effect else ""
            for value in lost:
                if value != "false" and not (name.endswith("select") and _is_selected(value, selected)):
                    what = f"removed `{name}`" if value == "true" else f"removed `{value}` from `{name}`"
                    yield Found(path, what, doubt, effect)
        elif "error" in lost:
            yield Found(path, f"removed `error` from `{name}`")
    elif excluding := _excluding(key):
        is_replaced = len(lost) >= len(gained) and "false" not in lost and not effect
        doubt = f"It may only replace `{lost[0]}`." if lost and is_replaced else ""
        for value in gained:
            if value != "false" and not _HARMLESS.search(f"{name} {value}"):
                what = f"turned `{excluding}` on" if value == "true" else f"added `{value}` to `{excluding}`"
                yield Found(path, what, doubt, effect)


# Both are asked once for each of a key's values.
@lru_cache
def _demands(name: str) -> bool:
    return bool(_DEMANDS.search(name))


@lru_cache
def _excluding(key: tuple[str, ...]) -> str | None:
    return next((part for part in reversed(key[-2:]) if _EXCLUDES.search(part)), None)


def _is_selected(code: str, prefixes: set[str]) -> bool:
    """Return whether the code is one of the prefixes followed by at most nine digits."""
    digits = len(code) - len(code.rstrip("0123456789"))
    return any(code[: len(code) - count] in prefixes for count in range(min(digits, 9) + 1))


def _levels(name: str, lost: list[str], gained: list[str]) -> tuple[int, int] | None:
    """Return a lint rule's severity before and after. A rule that is not named may be on through a preset."""
    numbered = _NUMBERED if re.search(r"^(?:no|prefer)-|/|^eqeqeq$", name) else {}
    before, after = (
        [_SEVERITY[level] for value in values if (level := numbered.get(value, value)) in _SEVERITY]
        for values in (lost, gained)
    )
    if _NOT_A_RULE.fullmatch(name) or not (before or after):
        return None
    return max(before, default=1), min(after, default=0)


def _number(values: list[str]) -> float | None:
    return next((float(value) for value in values if re.fullmatch(r"-?\d+(?:\.\d+)?", value)), None)
