"""The executor that runs each process under bubblewrap."""

import errno
import json
import marshal
import os
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import psutil

import ralph_bot
from ralph_bot.config import Config
from ralph_bot.confinement import launcher
from ralph_bot.confinement.bubblewrap import ISOLATION, working_bubblewrap
from ralph_bot.confinement.bubblewrap import Unavailable as Unavailable
from ralph_bot.confinement.connections import Connections
from ralph_bot.confinement.files import Files, own_programs_protected
from ralph_bot.confinement.git_folder import GitFolder
from ralph_bot.confinement.home import home_of, home_variables, with_installed_tools
from ralph_bot.confinement.mirrors import find_mirrors
from ralph_bot.confinement.mounts import OWN, Mounts
from ralph_bot.confinement.network import Network
from ralph_bot.confinement.registries import ecosystems_of
from ralph_bot.execution import process
from ralph_bot.execution.access import Access, Role

# SIGTERM goes to the whole process group. If it ended bubblewrap, the program would get no time to finish.
_IGNORING_SIGTERM = ("/bin/sh", "-c", 'trap "" TERM; exec "$@"', "sh")
_LAUNCHER = OWN / "launcher.py"


class ConfinedExecutor:
    confines = True

    def __init__(self, config: Config, env: Mapping[str, str], checkout: Path | None = None) -> None:
        """`env` is Ralph's own environment, which says where HOME, the mirrors and the machine's proxy are."""
        self._config, self._env = config, dict(env)
        self._mirrors = find_mirrors(env, Path(env.get("HOME") or os.devnull).resolve())
        self._files = Files(config, self._env, self._mirrors, checkout)
        self._bubblewrap = ""
        self._git_folders: dict[Path, GitFolder] = {}
        self._blocked: dict[str, None] = {}

    def check(self, tree: Path | None = None) -> None:
        self._bubblewrap = self._bubblewrap or working_bubblewrap(self._env)
        if tree:
            check_work_tree(tree, self._env)

    def take_blocked_hosts(self) -> list[str]:
        blocked, self._blocked = list(self._blocked), {}
        return blocked

    def run(self, spec: process.ProcessSpec, access: Access) -> process.Exit:
        self.check(access.tree)
        git = self._git_folder(access.tree.resolve()) if access.tree else None
        if access.role is Role.EXEMPT_GATE:
            return process.run(replace(spec, env=with_installed_tools(spec.env, git.store)) if git else spec)
        with ExitStack() as stack:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="ralph-", ignore_cleanup_errors=True))
            if access.tree:
                stack.enter_context(own_programs_protected(access.tree.resolve()))
            network = Network(self._config, self._env, access, self._mirrors.destinations, self._ecosystems(git))
            mounts = self._files.mounts(access, spec.env, git, Path(scratch))
            env = network.variables(home_variables(spec.env, self._files.home))
            ended = self._run_in_sandbox(replace(spec, env=env), mounts, network)
        self._blocked |= network.proxy.blocked
        return replace(ended, blocked_hosts=tuple(network.proxy.blocked))

    def _git_folder(self, tree: Path) -> GitFolder:
        if tree not in self._git_folders:
            self._git_folders[tree] = GitFolder(tree)
        return self._git_folders[tree]

    def _ecosystems(self, git: GitFolder | None) -> list[str]:
        config = self._config
        commands = [config.setup or "", config.fix or "", *(gate.cmd for gate in config.quality_gates.values())]
        return ecosystems_of(git.committed_files(), commands) if git else []

    def _run_in_sandbox(self, spec: process.ProcessSpec, mounts: Mounts, network: Network) -> process.Exit:
        python = os.path.realpath(sys.executable)
        mounts.show(Path(python))
        mounts.substitute(_LAUNCHER, Path(launcher.__file__))
        with tempfile.TemporaryFile() as request, tempfile.TemporaryFile() as info:
            variables = {name: str(value) for name, value in spec.env.items()}
            marshal.dump((list(spec.argv), str(spec.cwd.resolve()), variables, list(network.handlers)), request)
            request.seek(0)
            with Connections(network.handlers) as connections:
                channel = connections.launcher_end.fileno()
                argv = [*_IGNORING_SIGTERM, self._bubblewrap, *ISOLATION, "--info-fd", str(info.fileno())]
                argv += [*mounts.arguments(), python, "-I", "-S", str(_LAUNCHER), str(channel), str(request.fileno())]
                env = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "LANG") if name in os.environ}
                descriptors = (channel, request.fileno(), info.fileno())
                ended = process.run(replace(spec, argv=argv, cwd=Path("/"), env=env, pass_fds=descriptors))
                info.seek(0)
                _wait_until_empty(info.read())
        if connections.error:
            raise process.CannotStart(connections.error, os.strerror(connections.error), spec.argv[0])
        if not (connections.has_started or ended.timed_out or ended.was_stopped):
            raise process.CannotStart(errno.EPERM, "bubblewrap could not set up the sandbox; the log has its reason")
        return ended


def check_work_tree(tree: Path, env: Mapping[str, str]) -> None:
    """Raise Unavailable if the work tree holds what a confined process must not change."""
    if home_of(env).is_relative_to(tree := tree.resolve()):
        raise Unavailable("the repository contains your home folder.", "Work in a clone in a folder of its own.")
    if any(Path(path).resolve().is_relative_to(tree) for path in (sys.prefix, ralph_bot.__file__)):
        cause = "Ralph is installed inside the repository, where the agent could change it."
        raise Unavailable(cause, "Install it elsewhere, as `pipx install` or `uv tool install` does.")


def _wait_until_empty(info: bytes) -> None:
    """Wait for the sandbox's first process, which the kernel ends only after every other process in it."""
    deadline = time.monotonic() + 5
    with suppress(ValueError, psutil.Error):
        first = psutil.Process(json.loads(info)["child-pid"])
        while first.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(0.001)
