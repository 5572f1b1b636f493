"""Translates the keys of other Ralph tools, and other spellings of Ralph's keys."""

from collections.abc import Iterable
from typing import Any

from ralph_bot.config.chores import Chore
from ralph_bot.config.keys import Config, Gate
from ralph_bot.errors import BadInput
from ralph_bot.plan.key_aliases import flag, fold

# Ralph Zero's ralph.json and the camelCase config.toml. None: the key has no counterpart in Config.
_FOREIGN_KEYS: dict[str, str | None] = {
    "context_window_strategy": None,
    "context_config.max_progress_lines": "max_progress_lines",
    "context_config.include_full_agents_md": "include_full_agents_md",
    "context_config.token_budget": "token_budget",
    "files.prd": None,
    "files.progress": None,
    "files.patterns": None,
    "files.orchestrator_log": None,
    "git.commit_prefix": "commit_prefix",
    "git.auto_create_branch": None,
    "git.require_clean_tree": None,
    "librarian.check_enabled": None,
    "librarian.warning_after_iterations": "warning_after_iterations",
    "adapter": "agent",
    "plansDir": None,
    "verbose": None,
    "tui": None,
    "$schema": None,
}
_SECTIONS = {fold(key.partition(".")[0]) for key in _FOREIGN_KEYS if "." in key}
_SWITCHES = ("git.auto_create_branch", "git.require_clean_tree", "librarian.check_enabled")
_PATHS = ("files.prd", "files.progress", "files.patterns", "files.orchestrator_log", "plansDir")


def translate(document: dict[str, Any], name: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the document with Ralph's key names, and the keys that have no equivalent."""
    pairs: list[tuple[str, Any]] = []
    for key, value in document.items():
        if fold(key) in _SECTIONS and isinstance(value, dict):
            pairs += [(f"{key}.{inner}", item) for inner, item in value.items()]
        else:
            pairs.append((key, value))
    spellings = _spellings(Config.model_fields) | {fold(key): ours or key for key, ours in _FOREIGN_KEYS.items()}
    values = _renamed(pairs, spellings, name)
    foreign = {key: _checked(key, values.pop(key), name) for key in _FOREIGN_KEYS if key in values}
    foreign = {key: value for key, value in foreign.items() if value is not None}
    if foreign.pop("librarian.check_enabled", True) is False:
        values["warning_after_iterations"] = 0
    gate_keys, chore_keys = _spellings(Gate.model_fields) | {"command": "cmd"}, _spellings(Chore.model_fields)
    for key, spellings in (("quality_gates", gate_keys), ("chores", chore_keys)):
        if isinstance(tables := values.get(key), dict):
            values[key] = {
                label: _renamed(table.items(), spellings, name) if isinstance(table, dict) else table
                for label, table in tables.items()
            }
    return values, foreign


def _spellings(keys: Iterable[str]) -> dict[str, str]:
    return {fold(key): key for key in keys}


def _renamed(pairs: Iterable[tuple[str, Any]], spellings: dict[str, str], name: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    written: dict[str, str] = {}
    for key, value in pairs:
        ours = spellings.get(fold(key), key)
        if ours in values and values[ours] != value:
            raise BadInput(f"{name}: `{written[ours]}` and `{key}` are one setting, with two values. Remove one.")
        values[ours], written[ours] = value, key
    return values


def _checked(key: str, value: object, name: str) -> object:
    if value is None:
        return None
    if key in _PATHS and not isinstance(value, str):
        raise BadInput(f"{name}: `{key}` is {value!r}. Give a path, in quotes.")
    if key not in _SWITCHES:
        return value
    if (switch := flag(str(value))) is None:
        raise BadInput(f"{name}: `{key}` is {value!r}. Use true or false.")
    return switch
