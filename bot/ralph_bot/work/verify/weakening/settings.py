"""Test and lint configuration that a change loosens."""

import re
from collections.abc import Iterator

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


def is_settings(path: str) -> bool:
    return bool(_FILES.search(path))


def loosened(edits: list[Edit]) -> list[Found]:
    files = [(path, _read(path, old), _read(path, new)) for path, old, new in edits if is_settings(path)]
    found = []
    for path, old, new in files:
        # A setting that moves to or from another file is unchanged.
        left = {_loosely(s) for other, before, after in files if other != path for s in before - after}
        arrived = {_loosely(s) for other, before, after in files if other != path for s in after - before}
        added = {setting for setting in new - old if _loosely(setting) not in left}
        removed = {setting for setting in old - new if _loosely(setting) not in arrived}
        for key in sorted({key for key, _ in added | removed}):
            gained, lost = (sorted(value for name, value in group if name == key) for group in (added, removed))
            found += [(path, what) for what in _judge(key, lost, gained)]
    return found


def _read(path: str, text: str) -> set[Setting]:
    settings = read_settings(path, text)
    if _SHARED.search(path):
        return {(key, value) for key, value in settings if _TOOLS.match(".".join(key))}
    if _BUILD.search(path):
        return {
            (key, value)
            for key, value in settings
            if _IN_A_BUILD.search(f"{key[-1]} {value}" if key[-1] == "exclude" else key[-1])
        }
    return settings


def _loosely(setting: Setting) -> tuple[str, str]:
    return setting[0][-1].replace("-", "_"), setting[1]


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
            yield from (
                f"removed `{name}`" if value == "true" else f"removed `{value}` from `{name}`"
                for value in lost
                if value != "false" and not (name.endswith("select") and _is_selected(value, gained))
            )
        elif "error" in lost:
            yield f"removed `error` from `{name}`"
    elif excluding := next((part for part in reversed(key[-2:]) if _EXCLUDES.search(part)), None):
        for value in gained:
            if value != "false" and not _HARMLESS.search(f"{name} {value}"):
                yield f"turned `{excluding}` on" if value == "true" else f"added `{value}` to `{excluding}`"


def _is_selected(code: str, prefixes: list[str]) -> bool:
    return any(re.fullmatch(rf"{re.escape(prefix)}\d*", code) for prefix in prefixes)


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
        yield from (f"added `{flag}` to `{name}`" for flag in _LENIENT.findall(new) if flag not in old)
    for flag in _STRICT.findall(old):
        if not any(_is_as_strict(other, flag) for other in _STRICT.findall(new)):
            yield f"removed `{flag}` from `{name}`"
    if old and (narrowed := _ONE_FILE.fullmatch(new.removeprefix(old))) and not _ONE_FILE.search(old):
        yield f"narrowed `{name}` to `{narrowed[1]}`"
    if name != "addopts" and "no test specified" not in old and _steps(new) < _steps(old):
        yield f"removed a step from `{name}`" if _steps(new) else f"made `{name}` run nothing"


def _is_as_strict(new: str, old: str) -> bool:
    before, after = _BOUND.fullmatch(old), _BOUND.fullmatch(new)
    if not (before and after and before[1] == after[1]):
        return new == old
    return int(after[2]) <= int(before[2]) if before[1].startswith("--max") else int(after[2]) >= int(before[2])


def _steps(command: str) -> int:
    return sum(not _NO_OP.fullmatch(step.strip()) for step in command.split("&&"))
