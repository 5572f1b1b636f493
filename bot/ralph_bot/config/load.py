"""Configuration from a repository's files and from `RALPH_*` variables."""

import difflib
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from ralph_bot.config.chores import Chore
from ralph_bot.config.dialects import translate
from ralph_bot.config.keys import AGENT_NAMES, Config, Gate, Price
from ralph_bot.config.preview import Preview
from ralph_bot.decoding import decode, parse_json, typing_hint
from ralph_bot.errors import BadInput
from ralph_bot.model import Model
from ralph_bot.plan.key_aliases import fold
from ralph_bot.reading import read_input

CONFIG_FILES = (".ralph/config.toml", "ralph.json")
MAX_BYTES = 1024 * 1024
_AS_JSON = 'Write a list or a table as JSON, such as ["a", "b"] or {"test": "make test"}.'
_TABLES: dict[str, type[Model]] = {"quality_gates": Gate, "prices": Price, "chores": Chore, "preview": Preview}
# Keys of other tools that Ralph does not support, and what to use instead.
_INSTEAD = {
    "validate": "Put each command under `quality_gates`.",
    "task": "Put the task in an issue or a plan file.",
    "agentoptions": "Use `agent_args` and `max_turns`.",
}


class _Overrides(BaseSettings, Config):
    model_config = SettingsConfigDict(env_prefix="RALPH_", env_nested_delimiter="__", env_ignore_empty=True)


@dataclass(frozen=True)
class Loaded:
    config: Config
    file: str | None
    # Keys of another Ralph tool's that have no counterpart in Config, by dotted name, with their values.
    foreign: dict[str, Any] = field(default_factory=dict)


def load_config(read: Callable[[str], bytes | None]) -> Loaded:
    """Load the first configuration file that `read` finds, and apply the environment's overrides."""
    for name in CONFIG_FILES:
        if (data := read(name)) is not None:
            return parse_config(data, name)
    return Loaded(_validate({}, "the defaults"), None)


def load_config_from(root: Path) -> Loaded:
    return load_config(lambda name: read_config_file(root / name, name) if (root / name).is_file() else None)


def read_config_file(path: Path, name: str) -> bytes:
    """Return the file's content. One that is too large is refused without reading the rest."""
    return _check_size(read_input(path, name, MAX_BYTES), name)


def _check_size(data: bytes, name: str) -> bytes:
    if len(data) > MAX_BYTES:
        raise BadInput(
            f"{name} is larger than 1 MB, the limit for a configuration. "
            "Check that it is the right file, and move long commands into scripts."
        )
    return data


def parse_config(data: bytes, name: str) -> Loaded:
    text = decode(_check_size(data, name), name)
    document = parse_json(text, name) if name.lower().endswith(".json") else _parse_toml(text, name)
    if not isinstance(document, dict):
        raise BadInput(f'{name} must hold an object of keys and values, such as {{"max_iterations": 20}}.')
    values, foreign = translate(document, name)
    return Loaded(_validate(values, name), name, foreign)


def _parse_toml(text: str, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError as error:
        where = re.search(r"at line (\d+)", str(error))
        hint = typing_hint(text.split("\n")[int(where[1]) - 1]) if where else ""
        advice = hint or "Text goes in quotes, and true and false in lower case."
        raise BadInput(f"{name} is not valid TOML: {error}. Correct that line. {advice}") from error
    except RecursionError as error:
        raise BadInput(f"{name} is nested too deeply. Flatten it.") from error


def _validate(values: dict[str, Any], name: str) -> Config:
    try:
        overrides = EnvSettingsSource(_Overrides)()
    except SettingsError as error:
        key = next((key for key in Config.model_fields if f'"{key}"' in str(error)), "*")
        raise BadInput(f"RALPH_{key.upper()} is not valid. {_AS_JSON}") from error
    try:
        config = Config.model_validate(merged(*_with_gates_alike(values, overrides)))
    except ValidationError as error:
        raise BadInput("\n".join(_explain(fault, name, overrides) for fault in error.errors())) from error
    for key, agents in (("agent", [config.agent]), ("allowed_agents", config.allowed_agents)):
        if unknown := [agent for agent in agents if agent.lower() not in AGENT_NAMES]:
            raise BadInput(
                f"{f'RALPH_{key.upper()}' if key in overrides else name}: there is no agent called "
                f"`{unknown[0][:40]}`. In `{key}` use one of {', '.join(AGENT_NAMES)}. "
                "For any other program, set `agent_command`."
            )
    return config


def _with_gates_alike(values: dict[str, Any], overrides: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Make gates mergeable: a variable's name has no case, and a gate may be written as a bare command."""
    written, changed = values.get("quality_gates"), overrides.get("quality_gates")
    if not (isinstance(written, dict) and isinstance(changed, dict)):
        return values, overrides
    names = {name.lower(): name for name in written} | {name: name for name in written}
    return (
        values | {"quality_gates": {name: {"cmd": g} if isinstance(g, str) else g for name, g in written.items()}},
        overrides | {"quality_gates": {names.get(name, name): gate for name, gate in changed.items()}},
    )


def merged(base: Any, over: Any) -> Any:
    """Merge two settings documents. The values in `over` win."""
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: merged(base.get(key), value) for key, value in over.items()}


def _sets(overrides: Any, path: list[str]) -> bool:
    if not path or not isinstance(overrides, Mapping):
        return True
    return path[0] in overrides and _sets(overrides[path[0]], path[1:])


def _explain(fault: ErrorDetails, name: str, overrides: Mapping[str, Any]) -> str:
    if not (path := [str(part) for part in fault["loc"]]):
        return f"{name}: {fault['msg'].removeprefix('Value error, ')}."
    source = f"RALPH_{path[0].upper()}" if _sets(overrides, path) else name
    key = ".".join(path)
    if fault["type"] == "missing":
        return f"{source}: `{key}` is missing. Add it."
    if fault["type"] != "extra_forbidden":
        advice = f" {_AS_JSON}" if source != name and fault["type"] in ("list_type", "dict_type") else ""
        shown = "not valid" if isinstance(fault["input"], dict) and path[0] == "chores" else repr(fault["input"])
        return f"{source}: `{key}` is {shown:.200}. {fault['msg'].removeprefix('Value error, ')}.{advice}"
    if instead := _INSTEAD.get(fold(key)):
        return f"{source}: the key `{key}` is not understood. {instead}"
    known = (Config if len(path) == 1 else _TABLES[path[0]]).model_fields
    last = key.rpartition(".")[2]
    if last in Config.model_fields:
        return f"{source}: the key `{key}` is not understood. Move `{last}` to the top, above the first [table]."
    if close := difflib.get_close_matches(last.lower(), known, n=1, cutoff=0.75):
        return f"{source}: the key `{key}` is not understood. Did you mean `{close[0]}`?"
    return f"{source}: the key `{key}` is not understood. Remove it."
