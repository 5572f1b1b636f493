"""Configuration from a repository's files and from `RALPH_*` variables."""

import difflib
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from ralph_bot.config.dialects import translate
from ralph_bot.config.keys import Config, Gate
from ralph_bot.decoding import decode, parse_json
from ralph_bot.errors import BadInput

CONFIG_FILES = (".ralph/config.toml", "ralph.json")


class _Overrides(BaseSettings, Config):
    model_config = SettingsConfigDict(env_prefix="RALPH_", env_nested_delimiter="__", env_ignore_empty=True)


@dataclass(frozen=True)
class Loaded:
    config: Config
    file: str | None
    # Keys of another Ralph tool's that have no counterpart in Config, by dotted name, with their values.
    foreign: dict[str, Any] = field(default_factory=dict)


def load_config(read: Callable[[str], bytes | None]) -> Loaded:
    """The first configuration file that `read` finds, under the environment's overrides."""
    for name in CONFIG_FILES:
        if (data := read(name)) is not None:
            return parse_config(data, name)
    return Loaded(_validate({}, "the defaults"), None)


def parse_config(data: bytes, name: str) -> Loaded:
    text = decode(data, name)
    try:
        document = parse_json(text, name) if name.endswith(".json") else tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{name} is not valid TOML: {error}. Correct that line.") from error
    if not isinstance(document, dict):
        raise BadInput(f'{name} must hold an object of keys and values, such as {{"max_iterations": 20}}.')
    values, foreign = translate(document)
    return Loaded(_validate(values, name), name, foreign)


def _validate(values: dict[str, Any], name: str) -> Config:
    try:
        overrides = EnvSettingsSource(_Overrides)()
    except SettingsError as error:
        raise BadInput(f"A RALPH_* variable is not valid: {error}. Lists and tables are written as JSON.") from error
    try:
        return Config.model_validate(_merged(values, overrides))
    except ValidationError as error:
        raise BadInput("\n".join(_explain(fault, name, overrides) for fault in error.errors())) from error


def _merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(under)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merged(merged[key], value) if both_tables else value
    return merged


def _explain(fault: ErrorDetails, name: str, overrides: Mapping[str, Any]) -> str:
    path = [str(part) for part in fault["loc"]]
    source = f"RALPH_{path[0].upper()}" if path[0] in overrides else name
    key = ".".join(path)
    if fault["type"] == "missing":
        return f"{source}: `{key}` is missing. Add it."
    if fault["type"] != "extra_forbidden":
        return f"{source}: `{key}` is {fault['input']!r}. {fault['msg'].removeprefix('Value error, ')}."
    known = Config.model_fields if len(path) == 1 else Gate.model_fields
    if close := difflib.get_close_matches(path[-1], known, n=1):
        return f"{source}: the key `{key}` is not understood. Did you mean `{close[0]}`?"
    if path[-1] in Config.model_fields:
        return f"{source}: the key `{key}` is not understood. Move `{path[-1]}` above the first [table]."
    return f"{source}: the key `{key}` is not understood. Remove it."
