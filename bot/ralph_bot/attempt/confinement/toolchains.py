"""Finds what a person's toolchains need outside the system's folders, and the files that choose their versions."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ralph_bot.errors import BadInput

SYSTEM = tuple(map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store", "/sys")))
_DISTRIBUTION = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")
# A folder that has one of these beside its `bin` is an installation.
_SIGNS_OF_AN_INSTALLATION = ("lib", "libexec", "pyvenv.cfg")
# Version managers keep toolchains here, and reach them by shims or by links from a project's virtual environment.
_MANAGED = (
    *(".pyenv", ".rbenv", ".rustup", ".nvm/versions", ".asdf/installs", ".asdf/plugins", ".tool-versions"),
    *(".volta/tools", ".sdkman/candidates", ".local/share/mise/installs", ".local/share/mise/plugins", ".local/lib"),
)
_PATH_VARIABLE = re.compile(
    r"JAVA_HOME\w*|GOROOT|RUSTUP_HOME|PYENV_ROOT|DOTNET_ROOT|ANDROID_HOME|LD_LIBRARY_PATH|PLAYWRIGHT_BROWSERS_PATH"
    r"|SSL_CERT_(?:FILE|DIR)|\w+_CA_BUNDLE|\w+_CA_CERT(?:S|IFICATE)|PIP_CERT|\w+_CAINFO|(?i:npm_config_cafile)"
)
# A version manager looks for these in the current folder and in each one above it.
VERSION_FILES = (
    *(f".{tool}-version" for tool in ("python", "node", "ruby", "go", "java")),
    *(".tool-versions", ".nvmrc", "rust-toolchain", "rust-toolchain.toml"),
    *("mise.toml", ".mise.toml", "mise.local.toml", ".mise.local.toml"),
)
# The other tables of mise's files, such as `env`, can hold secrets.
_MISE_TABLES = ("tools", "alias", "tool_alias", "settings")


def search_path(env: Mapping[str, str]) -> list[Path]:
    return [Path(folder) for folder in dict.fromkeys(os.get_exec_path(env)) if os.path.isabs(folder)]


def named_toolchains(env: Mapping[str, str], home: Path) -> list[Path]:
    """Return the toolchains and certificates that variables name, and those of the usual version managers."""
    values = (value for name, value in env.items() if _PATH_VARIABLE.fullmatch(name))
    named = (Path(path) for value in values for path in value.split(os.pathsep) if os.path.isabs(path))
    managed = (*(home / name for name in _MANAGED), uv_pythons(env, home))
    return [*(path for path in named if not _is_shared(path, home)), *managed]


def uv_pythons(env: Mapping[str, str], home: Path) -> Path:
    return Path(env.get("UV_PYTHON_INSTALL_DIR") or home / ".local/share/uv/python")


def needed_by_folder(folder: Path, home: Path) -> list[Path]:
    """Return what a folder on PATH needs: its installation, and those of the programs that it links to."""
    if str(folder) in _DISTRIBUTION or _is_shared(folder, home):
        return []
    needed = list(_installation_around(folder, home))
    with suppress(OSError), os.scandir(folder) as entries:
        for link in (Path(entry) for entry in entries if entry.is_symlink()):
            needed += needed_by_program(link, home) if os.access(link, os.X_OK) else []
    return needed


def needed_by_program(program: Path, home: Path) -> list[Path]:
    real = Path(os.path.realpath(program))
    if not real.is_file():
        return []
    if "node_modules" in real.parts:
        return [program, Path(*real.parts[: real.parts.index("node_modules") + 1])]
    if real.parent.name == "bin" or real.parent.parent.is_relative_to(home / ".local/share"):
        return [program, *_installation_around(real.parent, home)]
    return [program]


def _installation_around(folder: Path, home: Path) -> Iterator[Path]:
    yield folder
    if folder.name == ".bin":
        yield folder.parent
    root = folder.parent
    has_signs = any(os.path.exists(root / name) for name in _SIGNS_OF_AN_INSTALLATION)
    if folder.name in ("bin", "sbin", "shims") and has_signs and not _is_shared(root, home):
        yield root
        with suppress(OSError):
            # A virtual environment names the Python that it was made from.
            base = re.search(r"(?m)^home *= *(/.*?)\s*$", (root / "pyvenv.cfg").read_text(errors="replace"))
            if base and not (Path(base[1]).parent / "pyvenv.cfg").exists():
                yield from _installation_around(Path(base[1]), home)


def _is_shared(folder: Path, home: Path) -> bool:
    """Return whether the folder holds much more than a toolchain."""
    real = Path(os.path.realpath(folder))
    return (home / ".local/share").is_relative_to(real) or str(real) in ("/tmp", "/var", "/var/tmp", "/run")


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
