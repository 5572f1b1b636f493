"""Test and lint configuration that a change loosens."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import starmap
from posixpath import basename, dirname

from ralph_bot.attempt.verify.changes import Edit
from ralph_bot.attempt.verify.weakening.commands import is_command, judge_command, parts_of
from ralph_bot.attempt.verify.weakening.findings import Effect, Found
from ralph_bot.grouping import grouped
from ralph_bot.project.manifests import Setting, read_settings
from ralph_bot.project.syntax_trees import read_rules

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
_OWN_FILE = (
    r"\.(?!coverage(?:\.|$))NAME(?:ignore|rc)?(?:[._][\w.]+)?|(?=biome|knip)NAME\.jsonc?|NAME\.(?:ini|toml|cfg|neon)"
    r"|NAME(?:rc|config(?:\.[\w.-]+)?\.(?:json|ya?ml)|(?:\.conf|\.config|\.workspace|-baseline|-suppressions)\.[\w.]+)"
)
_TOOLS = re.compile(
    r"(?:tool[.:])?(?:pytest|ruff|mypy|pyright|coverage|pylint|flake8|tox|jest|mocha|ava|nyc|c8|eslint)"
    r"|scripts\.(?:test|lint|check|type|verify|ci\b)|(?:workspace\.)?lints\.|(?:lib|bin|test)\.(?:doc)?test$|package\.autotests"
)
_BUILD = re.compile(r"(?:pom\.xml|\.gradle(?:\.kts)?)$")
_IN_A_BUILD = re.compile(r"(?i)skip|fail|minimum|enabled|^exclude(?:Tests|Tags|dGroups)|^exclude .*(?:test|IT\b)")

_CHECKING_PLUGIN = re.compile(r"^$|surefire|failsafe|jacoco|checkstyle|pmd|spotbugs|spotless|enforcer|pitest")
_MANIFEST = re.compile(r"/(?:package\.json|pyproject\.toml|Cargo\.toml|pom\.xml|build\.gradle(?:\.kts)?)$")
# A key is searched, and quoted, once for each of its values.
_MAX_KEY_LENGTH = 200

_EXCLUDES = re.compile(
    r"(?i)ignore|exclu|omit|skip(?!_install|sdist|_missing)|disable|suppress|norecursedirs|^allow(?!Js|Synth|Import|Arbitrary)|passWithNoTests|grepInvert"
    r"|^noCheck"
)
_DEMANDS = re.compile(
    r"(?i)strict|^disallow|^warn_|^check|^no(?:Implicit|Un|Fall|_implicit)|select$|^enabled?(?:-all)?$|^forbid|^failOn"
    r"|^testpaths|^python_files|^test(?:Match|Regex|Dir)|^include$|^extends$|^rule$|^(?:doc|auto)?tests?$"
    r"|^recommended$|^filterwarnings$"
)
_FLOOR = re.compile(r"(?i)fail.under|^minimum|^(?:branches|functions|lines|statements)$")
_DECIDES = re.compile(rf"{_DEMANDS.pattern}|{_FLOOR.pattern[4:]}|^(?:files$|root|source|packages|follow_|collect)")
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
# It is asked once for each of a key's values.
_demands = lru_cache(_DEMANDS.search)

_Meaning = tuple[str, str]


def is_settings(path: str) -> bool:
    return bool(_FILES.search(path))


def is_shared(path: str) -> bool:
    return bool(_SHARED.search(path) or re.search(r"(?:^|/)(?:tox\.ini|vite\.config\.\w+)$", path))


def belongs_to(names: str, path: str) -> bool:
    """Return whether the file holds nothing but the settings of a tool with one of these names."""
    return bool(re.fullmatch(_OWN_FILE.replace("NAME", f"(?:{names})"), basename(path)))


def of_tool(names: str, path: str, text: str) -> set[Setting]:
    section = re.compile(rf"(?:tool[.:])?(?:{names})\b" if is_shared(path) else "")
    return {(key, value) for key, value in read_settings(path, text) if section.match(".".join(key))}


def changed_for(names: str, edit: Edit, request: str, gives_a_figure: bool) -> Iterator[Found]:
    """Report every change to these tools' settings that does not plainly make them stricter.

    Any setting may move a figure. A command that only has to pass may need a new one, as for a plugin.
    """
    doubt = "" if gives_a_figure else "The work may need that."
    path, harmless = edit.path, read_rules("goal_rules.yml")["harmless_keys"]
    old, new = of_tool(names, path, edit.old), of_tool(names, path, edit.new)
    before, after = grouped(old), grouped(new)
    for key, value in sorted(old ^ new):
        name, is_new = key[-1], (key, value) in new
        excluding = None if _demands(name) or _HARMLESS.fullmatch(name) else _excluding(key)
        others = (before if is_new else after).get(key, [])
        if re.fullmatch(harmless, name) or (excluding and _HARMLESS.fullmatch(value.strip("./*"))):
            continue
        if excluding and is_new and value != "false":
            yield exclusion(path, value, excluding)
        elif not (is_new == (value == "false") if excluding else _is_stricter(name, value, is_new, others)):
            is_known = excluding or _DECIDES.search(name) or value in _SEVERITY or is_command(key)
            what = f"changed the setting `{name}`, which the goal is measured with"
            yield Found(path, what, "" if is_known or not is_new else doubt, request=request)
    # Only literal values are read from a program, and no value from a file in an unknown format.
    if not is_shared(path) and not path.endswith((".json", ".jsonc", ".toml", ".ini", ".cfg", ".yml", ".yaml", "rc")):
        was, now, read = (set(re.findall(r"\w+", each)) for each in (edit.old, edit.new, str(old ^ new)))
        if (was ^ now) - read:
            yield Found(
                path,
                "changed settings that the goal is measured with",
                "" if was - now - read else doubt,
                request=request,
            )


def _is_stricter(name: str, value: str, is_new: bool, others: list[str]) -> bool:
    """Judge a value that was added or removed. `others` are the key's values on the other side of the change."""
    if value in _SEVERITY:
        return is_new == (_SEVERITY[value] == 2)
    if _FLOOR.search(name):
        return is_new == ((_number([value]) or 0) > (_number(others) or 0))
    if re.search(r"select$|^(?:include|files|testpaths)$", name):
        # A first list replaces the default one.
        return is_new and value[:1] != "!" and bool(others or name.startswith("extend"))
    return bool(_demands(name)) and value == ("true" if is_new else "false")


def exclusion(path: str, value: str, key: str) -> Found:
    return Found(path, f"turned `{key}` on" if value == "true" else f"added `{value}` to `{key}`")


def loosened(edits: list[Edit]) -> list[Found]:
    files = [_File(edit) for edit in edits if is_settings(edit.path)]
    packages = {dirname(path) for path, old, new in edits if _MANIFEST.search(path) and not (old and new)}
    dropped, introduced = any(file.dropped_tools for file in files), any(file.new_tools for file in files)
    found = []
    for file, key, finding, only_moved in _judge(files):
        tool, doubt = _tool(file.path, key), finding.doubt
        is_lint = not (finding.effect or is_command(key) or _BUILD.search(file.path))
        if dirname(file.path) in packages:
            if is_lint:
                continue
            doubt = "The whole package was added or removed."
        elif tool in file.dropped_tools and introduced:
            doubt = "The change moves this configuration, or replaces the tool."
        elif tool in file.new_tools and is_lint and (dropped or tool in file.demanding_tools):
            doubt = "It is part of a new configuration."
        elif is_command(key) and key not in file.gained and file.has_new_command:
            doubt = "The file has a new command, which may replace it."
        elif is_lint and key not in file.gained and ("extends",) in file.gained:
            doubt = "It may come from the configuration that the file now extends."
        elif not finding.effect and only_moved:
            doubt = "The same setting moved within the file."
        found.append(finding._replace(doubt=doubt))
    return found


class _File:
    """The settings that one file loses and gains."""

    def __init__(self, edit: Edit) -> None:
        self.path = path = edit.path
        old, new = _read(path, edit.old), _read(path, edit.new)
        self.lost, self.gained = grouped(sorted(old - new)), grouped(sorted(new - old))
        self.keys = sorted({*self.lost, *self.gained})
        self.lost_meanings, self.gained_meanings = set(starmap(_meaning, old - new)), set(starmap(_meaning, new - old))
        before, after = ({_tool(path, key) for key, _ in settings} for settings in (old, new))
        self.dropped_tools, self.new_tools = before - after, after - before
        self.has_new_command = any(is_command(key) and key not in self.lost for key in self.gained)
        self.demanding_tools = {_tool(path, key) for key, value in new - old if _is_demand(key, value)}


def _judge(files: list[_File]) -> Iterator[tuple[_File, tuple[str, ...], Found, bool]]:
    """Judge the values that no other file took or gave. Also yield whether they only moved within their own file."""
    left = Counter(setting for file in files for setting in file.lost_meanings)
    arrived = Counter(setting for file in files for setting in file.gained_meanings)
    moved_parts = _moved_parts(files)
    for file in files:
        for key in file.keys:
            lost = _not_elsewhere(key, file.lost.get(key, []), arrived, file.gained_meanings)
            gained = _not_elsewhere(key, file.gained.get(key, []), left, file.lost_meanings)
            if is_command(key):
                found = judge_command(file.path, key[-1], " && ".join(lost), " && ".join(gained), moved_parts)
            else:
                found = _judge_values(file.path, key, lost, gained, _tool(file.path, key) in file.demanding_tools)
            went, came = ({_meaning(key, value) for value in values} for values in (lost, gained))
            only_moved = went <= file.gained_meanings and came <= file.lost_meanings
            yield from ((file, key, finding, only_moved) for finding in found)


def _moved_parts(files: list[_File]) -> set[str]:
    """Return the steps and flags that one command lost and another gained."""
    removed, added = set(), set()
    for file in files:
        for key in filter(is_command, file.keys):
            old, new = (parts_of(" && ".join(side.get(key, []))) for side in (file.lost, file.gained))
            removed |= old - new
            added |= new - old
    return removed & added


def _not_elsewhere(key: tuple[str, ...], values: list[str], files: Counter[_Meaning], here: set[_Meaning]) -> list[str]:
    return [value for value in values if files[setting := _meaning(key, value)] == int(setting in here)]


def _tool(path: str, key: tuple[str, ...]) -> str:
    """Return the tool that a key configures, in a file that configures several."""
    tool = _TOOLS.match(".".join(key)) if _SHARED.search(path) else None
    return tool[0] if tool else ""


def _read(path: str, text: str) -> set[Setting]:
    settings = {(tuple(part[:_MAX_KEY_LENGTH] for part in key), value) for key, value in read_settings(path, text)}
    if path.endswith(("pyproject.toml", "ruff.toml")):
        # Ruff and pytest read their settings from these tables, and from the table above too.
        inner = ("lint", "ini_options")
        settings = {((*(part for part in key[:-1] if part not in inner), key[-1]), value) for key, value in settings}
    if _SHARED.search(path):
        return {(key, value) for key, value in settings if _TOOLS.match(".".join(key))}
    if _BUILD.search(path):
        return {
            (key, value)
            for key, value in settings
            if _IN_A_BUILD.search(f"{key[-1]} {value}" if key[-1] == "exclude" else key[-1])
            # A Maven property counts where it is defined, and skipping a plugin that checks nothing is harmless.
            and not value.startswith("${")
            and _CHECKING_PLUGIN.search("".join(key[:-1]))
        }
    return settings


def _meaning(key: tuple[str, ...], value: str) -> _Meaning:
    """Return a setting in a form that stays the same when it moves to another file or tool."""
    name = key[-1]
    is_listed = value not in ("true", "false") and value not in _SEVERITY and not value.isdigit()
    if is_listed and not _demands(name) and _excluding(key):
        return "excluded", value.removeprefix("./").removeprefix("**/").rstrip("/*")
    return name.replace("-", "_").removeprefix("extend_"), _NUMBERED.get(value, value)


def _is_demand(key: tuple[str, ...], value: str) -> bool:
    return value != "false" and bool(_demands(key[-1]) or _SEVERITY.get(value))


def _judge_values(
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
                yield exclusion(path, value, excluding)._replace(doubt=doubt, effect=effect)


# It is asked once for each of a key's values.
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
