"""Test and lint configuration that a change loosens."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from posixpath import dirname

from ralph_bot.attempt.verify.weakening.commands import is_command, judge_command, parts_of
from ralph_bot.attempt.verify.weakening.edit import Edit, Found
from ralph_bot.attempt.verify.weakening.formats import Setting, read_settings
from ralph_bot.attempt.verify.weakening.values import is_demand, judge_values, meaning
from ralph_bot.grouping import grouped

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

_CHECKING_PLUGIN = re.compile(r"^$|surefire|failsafe|jacoco|checkstyle|pmd|spotbugs|spotless|enforcer|pitest")
_MANIFEST = re.compile(r"/(?:package\.json|pyproject\.toml|Cargo\.toml|pom\.xml|build\.gradle(?:\.kts)?)$")
# A key is searched, and quoted, once for each of its values.
_MAX_KEY_LENGTH = 200


def is_settings(path: str) -> bool:
    return bool(_FILES.search(path))


def loosened(edits: list[Edit]) -> list[Found]:
    files = [_File(edit) for edit in edits if is_settings(edit.path)]
    moves = _Moves(files)
    packages = {dirname(path) for path, old, new in edits if _MANIFEST.search(path) and not (old and new)}
    dropped, introduced = any(file.dropped_tools for file in files), any(file.new_tools for file in files)
    found = []
    for file in files:
        for key, finding, only_moved in _judge(file, moves):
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
        self.lost_meanings, self.gained_meanings = _meanings(old - new), _meanings(new - old)
        before, after = ({_tool(path, key) for key, _ in settings} for settings in (old, new))
        self.dropped_tools, self.new_tools = before - after, after - before
        self.has_new_command = any(is_command(key) and key not in self.lost for key in self.gained)
        self.demanding_tools = {_tool(path, key) for key, value in new - old if is_demand(key, value)}


class _Moves:
    """Tells which settings only moved from one file to another, and which steps and flags between commands."""

    def __init__(self, files: list[_File]) -> None:
        self._left = Counter(setting for file in files for setting in file.lost_meanings)
        self._arrived = Counter(setting for file in files for setting in file.gained_meanings)
        removed: set[str] = set()
        added: set[str] = set()
        for file in files:
            for key in filter(is_command, file.lost.keys() | file.gained.keys()):
                old, new = (parts_of(" && ".join(side.get(key, []))) for side in (file.lost, file.gained))
                removed |= old - new
                added |= new - old
        self.command_parts = removed & added

    def unmoved(self, file: _File, key: tuple[str, ...]) -> tuple[list[str], list[str]]:
        """Return the values that the key lost and gained, without those that moved to or from another file."""
        return (
            _not_elsewhere(key, file.lost.get(key, []), self._arrived, file.gained_meanings),
            _not_elsewhere(key, file.gained.get(key, []), self._left, file.lost_meanings),
        )

    def stays_in_its_file(self, file: _File, key: tuple[str, ...]) -> bool:
        lost, gained = self.unmoved(file, key)
        return all(meaning(key, value) in file.gained_meanings for value in lost) and all(
            meaning(key, value) in file.lost_meanings for value in gained
        )


def _judge(file: _File, moves: _Moves) -> Iterator[tuple[tuple[str, ...], Found, bool]]:
    for key in sorted(file.lost.keys() | file.gained.keys()):
        lost, gained = moves.unmoved(file, key)
        if is_command(key):
            old, new = " && ".join(lost), " && ".join(gained)
            found = judge_command(file.path, key[-1], old, new, moves.command_parts.__contains__)
        else:
            found = judge_values(file.path, key, lost, gained, _tool(file.path, key) in file.demanding_tools)
        only_moved = moves.stays_in_its_file(file, key)
        yield from ((key, finding, only_moved) for finding in found)


def _not_elsewhere(
    key: tuple[str, ...], values: list[str], files: Counter[tuple[str, str]], here: set[tuple[str, str]]
) -> list[str]:
    return [value for value in values if files[setting := meaning(key, value)] == int(setting in here)]


def _meanings(settings: Iterable[Setting]) -> set[tuple[str, str]]:
    return {meaning(key, value) for key, value in settings}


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
