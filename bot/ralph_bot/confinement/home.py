"""The HOME, caches and installation prefix that confined processes have in place of the user's."""

import os
from collections.abc import Mapping
from pathlib import Path

from ralph_bot.confinement.mounts import OWN, Mounts, clear_path
from ralph_bot.confinement.runner_setup import is_disposable as is_disposable

_TOOLS = OWN / "tools"
# The toolchains are read-only, so `pip install` and `npm install --global` are sent here.
_INSTALL_LOCATIONS = {
    **dict.fromkeys(("PYTHONUSERBASE", "npm_config_prefix", "CARGO_INSTALL_ROOT"), "."),
    **dict.fromkeys(("GOBIN", "PIPX_BIN_DIR", "UV_TOOL_BIN_DIR"), "bin"),
    "PIPX_HOME": "pipx",
    "UV_TOOL_DIR": "uv",
}
_CACHE_VARIABLES = (
    *("PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR", "npm_config_cache", "NPM_CONFIG_CACHE"),
    *("YARN_CACHE_FOLDER", "GOCACHE", "GOMODCACHE", "NUGET_PACKAGES"),
)
# These hold settings or credentials besides caches.
_FOLDER_VARIABLES = (
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"),
    *("CARGO_HOME", "GOPATH", "GRADLE_USER_HOME", "RUNNER_TEMP"),
)
_CACHES = (
    *(f".cache/{name}" for name in ("pip", "uv", "pypoetry", "pre-commit", "go-build", "yarn", "node", "composer")),
    *(".cache/ms-playwright", ".cache/Cypress", ".npm", ".yarn/berry/cache", ".local/share/pnpm/store"),
    *(".bun/install/cache", "go/pkg/mod", ".cargo/registry", ".cargo/git", ".m2/repository", ".gradle/caches"),
    *(".gradle/wrapper", ".nuget/packages"),
)


def home_of(env: Mapping[str, str]) -> Path:
    home = Path(os.path.realpath(env.get("HOME") or "/"))
    return home if home.name else Path("/home/ralph")


def mount_home(mounts: Mounts, store: Path, env: Mapping[str, str], settings: Mapping[Path, str]) -> None:
    """`store` keeps the folders from one process to the next. `settings` has the mirrors' settings files."""
    home = home_of(env)

    def private(path: Path, name: str) -> Path:
        (store / name).mkdir(parents=True, exist_ok=True)
        mounts.substitute(path, store / name, writable=True)
        return store / name

    own_home = private(Path(env["HOME"]) if home == Path(os.path.realpath(env.get("HOME") or "/")) else home, "home")
    tools = private(_TOOLS, "tools")
    for packages in home.glob(".local/lib/python*/site-packages"):
        _write(tools, packages.relative_to(home / ".local") / "user.pth", f"{packages}\n")
    for name, path in replaced_folders(env).items():
        private(path, f"caches/{name}")
    for number, (path, text) in enumerate(settings.items()):
        if path.is_relative_to(home):
            _write(own_home, path.relative_to(home), text)
        else:
            _write(store, Path(f"settings/{number}"), text)
            mounts.substitute(path, store / f"settings/{number}")


def add_git_identity(store: Path, settings: str) -> None:
    """Tests often commit in repositories of their own. A file that `setup` has written or changed is kept."""
    if not os.path.lexists(store / "home/.gitconfig"):
        _write(store / "home", Path(".gitconfig"), settings)


def replaced_folders(env: Mapping[str, str]) -> dict[str, Path]:
    """Return the folders outside HOME in place of which a process has its own, by the variable that names each."""
    home = home_of(env)
    named = {name: Path(env.get(name) or home) for name in (*_CACHE_VARIABLES, *_FOLDER_VARIABLES)}
    return {
        name: path
        for name, path in named.items()
        if path.is_absolute() and not (path.is_relative_to(home) or home.is_relative_to(path))
    }


def restored_caches(env: Mapping[str, str]) -> list[Path]:
    """Return the runner's own dependency caches, if nothing will use them after this job."""
    if not is_disposable(env):
        return []
    named = [env.get(name, "") for name in _CACHE_VARIABLES] + [f"{env.get('PNPM_HOME', '.')}/store"]
    return [*(home_of(env) / name for name in _CACHES), *(Path(path) for path in named if os.path.isabs(path))]


def home_variables(env: Mapping[str, str], home: Path) -> dict[str, str]:
    # Go would make its module cache read-only, and then the work tree's git folder could not be deleted.
    flags = f"{env.get('GOFLAGS', '')} -modcacherw".strip()
    return _with_tools(env, _TOOLS) | {"HOME": str(home), "TMPDIR": "/tmp", "GOFLAGS": flags}


def with_installed_tools(env: Mapping[str, str], store: Path) -> dict[str, str]:
    """Return the variables with which an unconfined gate finds what a confined `setup` has installed."""
    return _with_tools(env, store / "tools")


def _with_tools(env: Mapping[str, str], tools: Path) -> dict[str, str]:
    changed = {name: value for name, value in env.items() if name != "NPM_CONFIG_PREFIX"}
    changed |= {name: str(tools / path) for name, path in _INSTALL_LOCATIONS.items()}
    return changed | {"PATH": os.pathsep.join([str(tools / "bin"), *os.get_exec_path(env)])}


def _write(root: Path, relative: Path, text: str) -> None:
    clear_path(root, relative, is_folder=False)
    path, data = root / relative, text.encode(errors="surrogateescape")
    if not (path.exists() and path.stat().st_size == len(data) and path.read_bytes() == data):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
