"""What the executors that confine a process have in common: its files, its network and its variables."""

import os
import sys
import tempfile
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path

import ralph_bot
from ralph_bot.attempt.confinement.files import Files, own_programs_protected
from ralph_bot.attempt.confinement.git_folder import GitFolder
from ralph_bot.attempt.confinement.home import Home
from ralph_bot.attempt.confinement.mounts import Mounts
from ralph_bot.attempt.confinement.network import Network
from ralph_bot.attempt.confinement.registries import ecosystems_of
from ralph_bot.attempt.execution import process
from ralph_bot.attempt.execution.executor import Access, Executor, Role
from ralph_bot.config import Config
from ralph_bot.errors import BadInput

# The interpreter that runs the launchers inside a sandbox.
PYTHON = os.path.realpath(sys.executable)


class Unavailable(BadInput):
    def __init__(self, cause: str, choices: str) -> None:
        super().__init__(
            f"Ralph confines the agent, but {cause} {choices} Or set `confine = false` (for one shell, "
            "RALPH_CONFINE=false), which gives the agent its key, the network and your files."
        )
        self.cause, self.choices = cause, choices


class ConfinedExecutor(Executor):
    confines = True

    def __init__(self, config: Config, env: Mapping[str, str], checkout: Path | None = None) -> None:
        """`env` is Ralph's own environment, which says where HOME, the mirrors and the machine's proxy are."""
        self._config, self._env, self._home = config, dict(env), Home(config, env)
        self._files = Files(config, self._env, self._home, checkout)
        self._is_checked = False
        self._git_folder = cache(GitFolder)
        self._blocked: dict[str, None] = {}

    @abstractmethod
    def _check_machine(self) -> None:
        """Raise Unavailable if this machine cannot confine."""

    @abstractmethod
    def _run_in_sandbox(
        self, spec: process.ProcessSpec, mounts: Mounts, network: Network, git: GitFolder | None, scratch: Path
    ) -> process.Exit:
        """Add the git folder to the mounts, and run the process. `scratch` is removed afterwards."""

    def check(self, tree: Path | None = None) -> None:
        if not self._is_checked:
            self._check_machine()
            self._is_checked = True
        if tree and self._home.path.is_relative_to(tree.resolve()):
            raise Unavailable("the repository contains your home folder.", "Work in a clone in a folder of its own.")
        if tree and any(Path(own).resolve().is_relative_to(tree.resolve()) for own in (sys.prefix, ralph_bot.__file__)):
            cause = "Ralph is installed inside the repository, where the agent could change it."
            raise Unavailable(cause, "Install it elsewhere, as `pipx install` or `uv tool install` does.")

    def take_blocked_hosts(self) -> list[str]:
        blocked, self._blocked = list(self._blocked), {}
        return blocked

    def run(self, spec: process.ProcessSpec, access: Access) -> process.Exit:
        self.check(access.tree)
        git = self._git_folder(access.tree.resolve()) if access.tree else None
        if access.role is Role.EXEMPT_GATE:
            env = self._home.with_installed_tools(spec.env, self._store(git)) if git else spec.env
            return process.run(replace(spec, env=env))
        return self._run_confined(spec, access, git)

    def _run_confined(self, spec: process.ProcessSpec, access: Access, git: GitFolder | None = None) -> process.Exit:
        protection = own_programs_protected(git.tree) if git else nullcontext()
        with tempfile.TemporaryDirectory(prefix="ralph-", ignore_cleanup_errors=True) as folder, protection:
            scratch = Path(folder).resolve()
            mirrors, is_open = self._home.mirrors.destinations, not (git and access.role in self.without_registries)
            network = Network(self._config, self._env, access, mirrors, self._ecosystems(git), is_open)
            mounts = self._files.mounts(access, spec.env, git, self._store(git) if git else scratch / "store", scratch)
            env = network.variables(self._home.variables(spec.env))
            ended = self._run_in_sandbox(replace(spec, env=env), mounts, network, git, scratch)
        self._blocked |= network.proxy.blocked
        return replace(ended, blocked_hosts=tuple(network.proxy.blocked), unreachable_hosts=network.proxy.unreachable)

    def _store(self, git: GitFolder) -> Path:
        """Return the folder that keeps HOME, the caches and the installed tools from one process to the next."""
        return git.store

    def _ecosystems(self, git: GitFolder | None) -> list[str]:
        config = self._config
        commands = [config.setup or "", config.fix or "", *(gate.cmd for gate in config.quality_gates.values())]
        return ecosystems_of(git.committed_files(), commands) if git else []
