"""Decides which of the machine's files a confined process sees."""

import os
import stat
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from ralph_bot.attempt.confinement import toolchains
from ralph_bot.attempt.confinement.git_folder import GitFolder
from ralph_bot.attempt.confinement.home import Home
from ralph_bot.attempt.confinement.mounts import Mounts, is_inside
from ralph_bot.attempt.execution.executor import Access, Role
from ralph_bot.config import Config
from ralph_bot.file_sync import scan
from ralph_bot.text.sanitize.secrets import Secrets

# Root owns these, so a confined root could read them. The last two belong to GitHub's hosted runners.
_PRIVATE_SYSTEM_FILES = (
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private"),
    *("/etc/environment", "/etc/sudoers.d", "/opt/runner", "/opt/hca"),
)
# Ralph or its git starts these outside the sandbox, by name.
_OWN_PROGRAMS = ("git", "git-lfs", "ssh", "gh", "bwrap", "bash", "sh")
# Larger files are archives and programs, and reading them all would delay every call.
_MAX_SEARCHED_BYTES = 2_000_000


class Files:
    def __init__(self, config: Config, env: Mapping[str, str], home: Home, checkout: Path | None) -> None:
        self._env, self._home, self._checkout = env, home, checkout
        kept = {name: env[name] for name in config.gate_secrets if env.get(name) and name not in config.agent_secrets}
        self._written_secrets = _WrittenSecrets(kept) if kept else None
        self._readable = [self._expand(path) for path in config.readable_paths]
        self._writable = [self._expand(path) for path in config.writable_paths]
        self._covered = [home.path, *(path.resolve() for path in home.replaced_folders.values())]
        self._needed: dict[Path, list[Path]] = {}

    def _expand(self, path: str) -> Path:
        return Path(f"{self._home.path}{path[1:]}" if path.startswith("~") else path)

    def mounts(
        self, access: Access, env: Mapping[str, str], git: GitFolder | None, store: Path, scratch: Path
    ) -> Mounts:
        """`env` has the process's variables, and `scratch` is a folder that is removed when it has ended."""
        mounts = Mounts()
        for folder in toolchains.SYSTEM:
            mounts.show(folder)
        for path in (*map(Path, _PRIVATE_SYSTEM_FILES), *self._runner_folders(), *filter(None, [self._checkout])):
            mounts.hide(path)
        (scratch / "tmp").mkdir()
        for folder in (Path("/tmp"), Path("/var/tmp")):
            mounts.substitute(folder, scratch / "tmp", writable=True)
        secrets = self._written_secrets if access.role is Role.AGENT else None
        self._home.mount(mounts, store, access.role, git.identity if git else None, is_apart=bool(secrets))
        for path in (*self._writable, *access.writable):
            if not path.exists():
                path.mkdir(parents=True)
        writable = [*self._writable, *self._home.restored_caches, *access.writable]
        # A process could have put a link in any of these, so nothing that is found there widens what it sees.
        changeable = [path.resolve() for path in (*writable, *filter(None, [access.tree]))]
        for path in dict.fromkeys([*self._toolchains(access, env, changeable), *self._readable, *access.readable]):
            if os.path.exists(path) and not is_inside(path, changeable):
                mounts.show(path)
        for path in writable:
            if not is_inside(path.parent, changeable):
                mounts.show(path, writable=True)
        for path, source in access.replaced.items():
            mounts.substitute(path, source, writable=True)
        if git:
            mounts.show(git.tree, writable=True)
        if secrets:
            (scratch / "empty").touch()
            committed = {git.tree / path for path in git.committed_files()} if git else set()
            secrets.hide(mounts, committed, scratch / "empty")
        if git and access.tree_is_read_only:
            mounts.show(git.tree)
        if self._checkout and access.tree and not self._home.path.is_relative_to(self._checkout):
            _stand_in_for_checkout(mounts, access.tree, self._checkout)
        return mounts

    def _toolchains(self, access: Access, env: Mapping[str, str], changeable: list[Path]) -> Iterator[Path]:
        yield from (Path(sys.base_prefix), *toolchains.named_toolchains(env, self._home.path))
        if self._checkout and access.tree:
            yield from (access.tree.parent / name for name in toolchains.VERSION_FILES)
        for program in access.programs:
            if not is_inside(program, changeable):
                yield from toolchains.needed_by_program(program, self._home.path)
        for folder in toolchains.search_path(env):
            if not is_inside(folder, changeable):
                if folder not in self._needed:
                    found = toolchains.needed_by_folder(folder, self._home.path)
                    self._needed[folder] = [path for path in dict.fromkeys(found) if not self._is_system(path)]
                yield from self._needed[folder]

    def _is_system(self, path: Path) -> bool:
        """Return whether the mount of /usr shows it. A folder such as CARGO_HOME=/usr/local/cargo is mounted over."""
        real = path.resolve()
        is_covered = any(real.is_relative_to(folder) for folder in self._covered)
        return real.is_relative_to("/usr") and path.is_relative_to("/usr") and not is_covered

    def _runner_folders(self) -> list[Path]:
        """A self-hosted runner may be installed under /opt, with its credentials and other repositories."""
        if not (temp := self._env.get("RUNNER_TEMP")):
            return []
        work = Path(temp).parent
        return [work.parent if (work.parent / ".runner").exists() else work]


def _stand_in_for_checkout(mounts: Mounts, tree: Path, checkout: Path) -> None:
    """Show the tree's code at the checkout's path too, where an editable install outside the tree looks for it."""
    for entry in os.scandir(tree):
        path, is_hidden = checkout / entry.name, entry.name.startswith(".")
        is_code = not (entry.is_symlink() or is_hidden) and (entry.is_dir() or entry.name.endswith(".py"))
        if is_code and not path.is_symlink() and not mounts.has_any_in(path):
            mounts.substitute(path, Path(entry))


@contextmanager
def own_programs_protected(tree: Path) -> Iterator[None]:
    """Remove a `git` that the process puts in a folder of the work tree that is on Ralph's PATH, such as .venv/bin."""
    folders = [tree / folder for folder in os.get_exec_path()]
    programs = [folder / name for folder in folders if is_inside(folder, [tree]) for name in _OWN_PROGRAMS]
    before = {path: _version_of(path) for path in programs}
    try:
        yield
    finally:
        for path in programs:
            # The folder itself may now be a link that leads out of the tree.
            if _version_of(path) not in (before[path], None) and path.parent.resolve().is_relative_to(tree):
                path.unlink()


def _version_of(path: Path) -> tuple[int, int] | None:
    return ((status := path.stat()).st_ino, status.st_ctime_ns) if os.path.isfile(path) else None


class _WrittenSecrets:
    """Hides from the agent the files to which `setup` or a gate has written a gate secret."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._secrets = Secrets(values)
        self._read: dict[tuple[str, int, int], set[str]] = {}

    def hide(self, mounts: Mounts, committed: Collection[Path], empty_file: Path) -> None:
        """Search all that the agent may write to, because the other commands can write nowhere else."""
        found: dict[Path, tuple[Path, set[str]]] = {}
        for path, source in mounts.writable() if self._secrets else ():
            for name, status in scan(source, ["."], lambda folder: folder == "./.git").items():
                if names := self._names_in(f"{source}/{name}", status):
                    found[path / name] = source / name, names
        # A value such as `postgres` that the repository itself holds is no secret, and libraries hold it too.
        public = {name for path in found.keys() & committed for name in found[path][1]}
        for path, (source, names) in found.items():
            if names - public:
                mounts.mask(path, source, empty_file)

    def _names_in(self, file: str, status: os.stat_result) -> set[str]:
        key = (file, status.st_ino, status.st_ctime_ns)
        if key not in self._read and stat.S_ISREG(status.st_mode) and status.st_size < _MAX_SEARCHED_BYTES:
            with suppress(OSError), open(file, "rb") as opened:
                self._read[key] = self._secrets.found_in(opened.read())
        return self._read.get(key, set())
