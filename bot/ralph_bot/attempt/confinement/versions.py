"""The files in which a person chooses the versions of their tools, for version managers such as mise and pyenv."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

from ralph_bot.errors import BadInput

# A version manager looks for these in the current folder and in each one above it.
VERSION_FILES = (
    *(f".{tool}-version" for tool in ("python", "node", "ruby", "go", "java")),
    *(".tool-versions", ".nvmrc", "rust-toolchain", "rust-toolchain.toml"),
    *("mise.toml", ".mise.toml", "mise.local.toml", ".mise.local.toml"),
)
# The other tables of mise's files, such as `env`, can hold secrets.
_MISE_TABLES = ("tools", "alias", "tool_alias", "settings")


def nearest_choices(folders: Iterable[Path]) -> dict[str, str]:
    """Return the text of each kind of version file, from the first of the folders that has it."""
    files = {file.name: file for folder in reversed([*folders]) for file in _existing(folder, VERSION_FILES)}
    return {name: _choices_in(file) for name, file in files.items()}


def global_choices(env: Mapping[str, str], home: Path) -> dict[Path, str]:
    """Return the text of each of mise's global files."""
    folder = Path(env.get("MISE_CONFIG_DIR") or Path(env.get("XDG_CONFIG_HOME") or home / ".config", "mise"))
    files = _existing(folder, ("config.toml", "mise.toml", "config.local.toml"))
    return {file: _choices_in(file) for file in (*files, *folder.glob("conf.d/*.toml"))}


def _existing(folder: Path, names: Iterable[str]) -> list[Path]:
    return [file for name in names if (file := folder / name).is_file()]


def _choices_in(file: Path) -> str:
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    if file.suffix != ".toml" or file.stem == "rust-toolchain":
        return text
    try:
        return "".join(f"{key} = {_toml(table)}\n" for key, table in tomllib.loads(text).items() if key in _MISE_TABLES)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{file} chooses your tools, but is not valid TOML: {error}. Correct that line.") from error


def _toml(value: object) -> str:
    """The actions install no library that writes TOML."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)
