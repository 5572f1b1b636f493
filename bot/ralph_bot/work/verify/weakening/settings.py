"""Test and lint configuration that a change loosens."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from ralph_bot.work.verify.weakening.edit import Edit, Found
from ralph_bot.work.verify.weakening.formats import Setting, read_settings

_FILES = re.compile(
    r"(?:^|/)(?:pyproject\.toml|setup\.cfg|(?:tox|\.?pytest|\.?mypy)\.ini|\.?(?:ruff|pytest)\.toml|\.flake8|\.coveragerc"
    r"|\.?pylintrc|pyrightconfig\.json"
    r"|package\.json|tsconfig[\w.-]*\.json|biome\.jsonc?|\.(?:eslint|mocha|nyc|c8)rc[\w.]*|\.(?:eslint|prettier)ignore"
    r"|(?:jest|vitest|playwright|cypress|eslint)\.config\.\w+"
    r"|\.golangci\.\w+|Cargo\.toml|\.?clippy\.toml|nextest\.toml"
    r"|pom\.xml|build\.gradle(?:\.kts)?|(?:checkstyle|pmd|spotbugs)[\w-]*\.xml|Makefile)$"
)
# Files that configure other things too, and the parts of them that count.
_SHARED = re.compile(r"(?:^|/)(?:pyproject\.toml|setup\.cfg|package\.json|Cargo\.toml|Makefile)$")
_TOOLS = re.compile(
    r"(?:tool[.:])?(?:pytest|ruff|mypy|pyright|coverage|pylint|flake8|tox|jest|mocha|ava|nyc|c8|eslint)"
    r"|scripts\.(?:test|lint|check|type|verify|ci\b)|(?:workspace\.)?lints\.|(?:lib|bin|test)\.(?:doc)?test$|package\.autotests"
)
_BUILD = re.compile(r"(?:pom\.xml|\.gradle(?:\.kts)?)$")
_IN_A_BUILD = re.compile(r"(?i)skip|fail|minimum|enabled|^exclude(?:Tests|Tags|dGroups)|^exclude .*(?:test|IT\b)")

_EXCLUDES = re.compile(
    r"(?i)ignore|exclu|omit|skip|disable|suppress|norecursedirs|^allow(?!Js|Synth|Import|Arbitrary)|passWithNoTests|grepInvert"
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
    r"filterwarnings|reporter|coverageReporters|trace|video|screenshot|log[_-]?(?:[lL]evel|cli_level)|module|trailingCommas?"
)
_NUMBERED = {"0": "off", "1": "warn", "2": "error"}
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
# A key is searched, and quoted, once for each of its values.
_MAX_KEY_LENGTH = 200
# Beyond this many flags, only an identical flag in the old command counts as the same flag.
_MAX_SEARCHES = 100


def is_settings(path: str) -> bool:
    return bool(_FILES.search(path))


def loosened(edits: list[Edit]) -> list[Found]:
    files = [(path, _read(path, old), _read(path, new)) for path, old, new in edits if is_settings(path)]
    changes = [(path, old - new, new - old) for path, old, new in files]
    # In how many files each setting was removed, and added.
    left = Counter(setting for _, removed, _ in changes for setting in _loosely(removed))
    arrived = Counter(setting for _, _, added in changes for setting in _loosely(added))
    found = []
    for path, removed, added in changes:
        lost = _unmoved(removed, arrived, _loosely(added))
        gained = _unmoved(added, left, _loosely(removed))
        for key in sorted(lost.keys() | gained.keys()):
            found += [(path, what) for what in _judge(key, lost[key], gained[key])]
    return found


def _unmoved(
    changed: set[Setting], opposite: Counter[tuple[str, str]], opposite_here: set[tuple[str, str]]
) -> defaultdict[tuple[str, ...], list[str]]:
    """Return the changed values by key. A setting that moves to or from another file is unchanged."""
    values = defaultdict(list)
    for key, value in sorted(changed):
        if opposite[loose := _loose(key, value)] == int(loose in opposite_here):
            values[key].append(value)
    return values


def _read(path: str, text: str) -> set[Setting]:
    settings = {(tuple(part[:_MAX_KEY_LENGTH] for part in key), value) for key, value in read_settings(path, text)}
    if _SHARED.search(path):
        return {(key, value) for key, value in settings if _TOOLS.match(".".join(key))}
    if _BUILD.search(path):
        return {
            (key, value)
            for key, value in settings
            if _IN_A_BUILD.search(f"{key[-1]} {value}" if key[-1] == "exclude" else key[-1])
        }
    return settings


def _loose(key: tuple[str, ...], value: str) -> tuple[str, str]:
    return key[-1].replace("-", "_"), value


def _loosely(settings: Iterable[Setting]) -> set[tuple[str, str]]:
    return {_loose(key, value) for key, value in settings}


def _judge(key: tuple[str, ...], lost: list[str], gained: list[str]) -> Iterator[str]:
    name = key[-1]
    if key[0] == "scripts" or name in ("addopts", "commands"):
        yield from _judge_command(name, " && ".join(lost), " && ".join(gained))
    elif levels := _levels(name, lost, gained):
        before, after = levels
        if after < before:
            yield f"turned `{name}` " + ("off" if after == 0 else "down to a warning")
    elif _FLOOR.search(name) or _CEILING.search(name):
        sign = 1 if _FLOOR.search(name) else -1
        old, new = _number(lost), _number(gained)
        if old is not None and (sign == 1 if new is None else sign * new < sign * old):
            yield f"removed `{name}`" if new is None else f"moved `{name}` from {old:g} to {new:g}"
    elif _DEMANDS.search(name):
        if "false" in gained:
            yield f"turned `{name}` off"
        elif not (name == "filterwarnings" or "ALL" in gained):
            selected = set(gained)
            yield from (
                f"removed `{name}`" if value == "true" else f"removed `{value}` from `{name}`"
                for value in lost
                if value != "false" and not (name.endswith("select") and _is_selected(value, selected))
            )
        elif "error" in lost:
            yield f"removed `error` from `{name}`"
    elif excluding := next((part for part in reversed(key[-2:]) if _EXCLUDES.search(part)), None):
        for value in gained:
            if value != "false" and not _HARMLESS.search(f"{name} {value}"):
                yield f"turned `{excluding}` on" if value == "true" else f"added `{value}` to `{excluding}`"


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


def _judge_command(name: str, old: str, new: str) -> Iterator[str]:
    if old or name == "addopts":
        flags = dict.fromkeys(_LENIENT.findall(new))
        had = set(_LENIENT.findall(old))
        may_search = len(flags) <= _MAX_SEARCHES
        added = (flag for flag in flags if flag not in had and not (may_search and flag in old))
        yield from (f"added `{flag}` to `{name}`" for flag in added)
    yield from (f"removed `{flag}` from `{name}`" for flag in _relaxed(_STRICT.findall(old), _STRICT.findall(new)))
    if old and (narrowed := _ONE_FILE.fullmatch(new.removeprefix(old))) and not _ONE_FILE.search(old):
        yield f"narrowed `{name}` to `{narrowed[1]}`"
    if name != "addopts" and "no test specified" not in old and _steps(new) < _steps(old):
        yield f"removed a step from `{name}`" if _steps(new) else f"made `{name}` run nothing"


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


def _steps(command: str) -> int:
    return sum(not _NO_OP.fullmatch(step.strip()) for step in command.split("&&"))
