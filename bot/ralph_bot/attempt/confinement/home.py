"""The HOME, caches and installation prefix that confined processes have in place of the user's."""

import os
from collections.abc import Mapping
from pathlib import Path

from ralph_bot.attempt.confinement.mounts import OWN, Mounts, clear_path
from ralph_bot.attempt.confinement.registries import find_mirrors
from ralph_bot.attempt.confinement.toolchains import global_choices, uv_pythons
from ralph_bot.attempt.execution.executor import Role
from ralph_bot.config import Config
from ralph_bot.file_sync import remove, scan, sync

_TOOLS = OWN / "tools"
# Only `setup` writes to this folder of the store, so a gate that runs unconfined can use it.
_SETUP_TOOLS = "tools-of-setup"
_COPIED_TOOLS = "copied-tools"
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
# A person's own folders for these are on PATH, or hold toolchains, so they are read-only.
_PNPM_HOME, _UV_PYTHONS = ".cache/pnpm-home", ".cache/uv-python"
# What an agent with a HOME of its own still shares with the other commands.
_SHARED = (*_CACHES, _PNPM_HOME, _UV_PYTHONS, ".cache/pnpm", ".m2/wrapper", ".gradle/jdks", ".pub-cache/hosted")


def is_disposable(env: Mapping[str, str]) -> bool:
    """Return whether GitHub discards this machine after the job. act imitates such a runner on a person's own."""
    return (env.get("RUNNER_ENVIRONMENT"), env.get("RUNNER_OS")) == ("github-hosted", "Linux") and not env.get("ACT")


class Home:
    def __init__(self, config: Config, env: Mapping[str, str]) -> None:
        """`env` is Ralph's own environment."""
        real = Path(os.path.realpath(env.get("HOME") or "/"))
        self.path = home = real if real.name else Path("/home/ralph")
        self._mount_point = Path(env["HOME"]) if real.name else home
        self.mirrors = find_mirrors(env, home)
        # The text of the person's files that a process gets.
        self._settings = self.mirrors.files | global_choices(env, home)
        named = {name: Path(env.get(name) or home) for name in (*_CACHE_VARIABLES, *_FOLDER_VARIABLES)}
        # The folders outside HOME in place of which a process has its own, by the variable that names each.
        self.replaced_folders = {
            name: path
            for name, path in named.items()
            if path.is_absolute() and not (path.is_relative_to(home) or home.is_relative_to(path))
        }
        # The runner's own dependency caches, if nothing will use them after this job.
        self.restored_caches: list[Path] = []
        # A gate that runs unconfined would run programs that the agent had put in the machine's caches.
        if is_disposable(env) and all(gate.confine for gate in config.quality_gates.values()):
            caches = [env.get(name, "") for name in _CACHE_VARIABLES] + [f"{env.get('PNPM_HOME', '.')}/store"]
            self.restored_caches = [*(home / name for name in _CACHES), *map(Path, filter(os.path.isabs, caches))]

    def mount(self, mounts: Mounts, store: Path, role: Role, git_identity: str | None, is_apart: bool) -> None:
        """A process that `is_apart` shares only caches with the others, because tools write credentials elsewhere."""
        tools, own = _prepare_store(store, role), "agent/" if is_apart else ""

        def private(path: Path, name: str) -> Path:
            clear_path(store, Path(name), is_folder=True)
            (store / name).mkdir(parents=True, exist_ok=True)
            mounts.substitute(path, store / name, writable=True)
            return store / name

        own_home = private(self._mount_point, f"{own}home")
        for name in _SHARED if is_apart else ():
            private(self.path / name, f"home/{name}")
        mounts.substitute(_TOOLS, tools, writable=True)
        _add_user_packages(tools, self.path)
        for name, path in self.replaced_folders.items():
            private(path, f"{own if name in _FOLDER_VARIABLES else ''}caches/{name}")
        for number, (path, text) in enumerate(self._settings.items()):
            has_changed = _write(store, given := Path(f"{own}settings/{number}"), text)
            if not path.is_relative_to(self.path):
                mounts.substitute(path, store / given)
                continue
            # What `setup` adds to the file, such as a registry's token, lasts until the person changes theirs.
            clear_path(own_home, relative := path.relative_to(self.path), is_folder=False)
            if has_changed or not (own_home / relative).exists():
                _write(own_home, relative, text)
        # Tests often commit in repositories of their own. A file that `setup` has written or changed is kept.
        if git_identity is not None and not os.path.lexists(own_home / ".gitconfig"):
            _write(own_home, Path(".gitconfig"), git_identity)

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        # Go would make its module cache read-only, and then the work tree's git folder could not be deleted.
        flags = f"{env.get('GOFLAGS', '')} -modcacherw".strip()
        changed = _with_tools(env, _TOOLS) | {"HOME": str(self.path), "TMPDIR": "/tmp", "GOFLAGS": flags}
        if not ((store := Path(env.get("PNPM_HOME", ""), "store")) in self.restored_caches and store.exists()):
            changed["PNPM_HOME"] = str(self.path / _PNPM_HOME)
        # uv finds the Pythons that it has installed on PATH, and can add others.
        pythons = sorted(map(str, uv_pythons(env, self.path).glob("*/bin")), reverse=True)
        path = os.pathsep.join([changed["PATH"], *pythons])
        return changed | {"UV_PYTHON_INSTALL_DIR": str(self.path / _UV_PYTHONS), "PATH": path}

    def with_installed_tools(self, env: Mapping[str, str], store: Path) -> dict[str, str]:
        """Return the variables with which an unconfined gate finds what a confined `setup` has installed."""
        _add_user_packages(store / _SETUP_TOOLS, self.path)
        return _with_tools(env, store / _SETUP_TOOLS)


def _prepare_store(store: Path, role: Role) -> Path:
    """Undo what the role must not inherit from earlier processes, and return its folder of installed tools."""
    marker = store / "last-role"
    is_new_role = not marker.exists() or marker.read_text() != role.name
    if is_new_role and role is Role.TRUSTED_SETUP:
        # It may reach any host, so it must not obey a setting or run a cached program that other code has left.
        remove(store)
    original, copy = store / _SETUP_TOOLS, store / _COPIED_TOOLS
    tools = original if role in (Role.TRUSTED_SETUP, Role.SETUP) else copy
    tools.mkdir(parents=True, exist_ok=True)
    if is_new_role and tools == copy and original.exists():
        since = marker.stat().st_ctime_ns if marker.exists() else 0
        sync(original, scan(original, ["."]), copy, scan(copy, ["."]), since)
    if is_new_role:
        marker.write_text(role.name)
    return tools


def _add_user_packages(tools: Path, home: Path) -> None:
    """Keep what the person has installed with `pip install --user`, although PYTHONUSERBASE names another folder."""
    for packages in home.glob(".local/lib/python*/site-packages"):
        line = f"import site; site.addsitedir({str(packages)!a})\n"
        _write(tools, packages.relative_to(home / ".local") / "user.pth", line)


def _with_tools(env: Mapping[str, str], tools: Path) -> dict[str, str]:
    changed = {name: value for name, value in env.items() if name != "NPM_CONFIG_PREFIX"}
    changed |= {name: str(tools / path) for name, path in _INSTALL_LOCATIONS.items()}
    return changed | {"PATH": os.pathsep.join([str(tools / "bin"), *os.get_exec_path(env)])}


def _write(root: Path, relative: Path, text: str) -> bool:
    """Return whether the file has changed."""
    clear_path(root, relative, is_folder=False)
    path, data = root / relative, text.encode(errors="surrogateescape")
    if differs := not (path.exists() and path.stat().st_size == len(data) and path.read_bytes() == data):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return differs
