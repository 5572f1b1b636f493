"""A temporary copy of the user's repository, in which `init` and `doctor` run `setup` and the gates."""

import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ralph_bot.config import Config, Gate
from ralph_bot.confinement.proxy import hosts_that_explain
from ralph_bot.execution.access import Access
from ralph_bot.execution.process import ProcessSpec, shell
from ralph_bot.onboarding.ci.scripts import Scripts
from ralph_bot.onboarding.detection.proposal import Project
from ralph_bot.sanitize.excerpt import Excerpt
from ralph_bot.work.context import CommandResult
from ralph_bot.work.environment import Environment, role_of
from ralph_bot.workspace.work_tree import Workspace

_NOT_FOUND = 127


@contextmanager
def temporary_copy(checkout: Path, commit: str, config: Config) -> Iterator["TemporaryCopy"]:
    with tempfile.TemporaryDirectory(prefix="ralph-copy-", ignore_cleanup_errors=True) as scratch:
        # It has no remote, so a gate's git commands cannot affect the user's checkout.
        workspace = Workspace.create(Path(scratch) / "work")
        workspace.git("fetch", "--quiet", "--depth=50", "--no-tags", str(checkout), commit)
        workspace.begin(commit)
        yield TemporaryCopy(workspace, commit, config, Path(scratch) / "venv")


class TemporaryCopy:
    def __init__(self, workspace: Workspace, commit: str, config: Config, venv: Path) -> None:
        self.workspace, self._commit, self._venv = workspace, commit, venv
        self._environment = Environment(os.environ, config).with_base_commit(commit)
        env = {name: value for name, value in self._environment.for_gates.items() if name != "VIRTUAL_ENV"}
        env |= {"CI": "true", "PATH": f"{venv / 'bin'}{os.pathsep}{env.get('PATH', '')}"}
        # CI installs into the runner's own Python. Here that would be the user's.
        scripts = _scripts_of(config, workspace.path)
        self._needs_venv = bool(re.search(r"\bpip3?\b|\bsetup\.py\b", scripts))
        if self._needs_venv and re.search(r"--system\b|UV_SYSTEM_PYTHON", scripts):
            env["UV_PYTHON"] = str(venv / "bin/python")
        self._env = env | {"PIP_REQUIRE_VIRTUALENV": "1"}

    def run(self, gate: Gate) -> CommandResult:
        """Run a command, and leave its changes in place. Raises OSError if it cannot start."""
        command, excerpt, redact = gate.cmd, Excerpt(1200), self._environment.secrets.redact
        if self._needs_venv and not (self._venv / "pyvenv.cfg").exists():
            command = f"python3 -m venv {shlex.quote(str(self._venv))} || exit {_NOT_FOUND}\n{command}"
        folder, env = self.workspace.path / gate.working_dir, self._env | gate.env
        spec = ProcessSpec(shell(command), folder, env, gate.timeout, lambda line: excerpt.add(redact(line)))
        access = Access(self.workspace.path, writable=(self._venv,), role=role_of(gate))
        ended = self._environment.executor.run(spec, access)
        output, is_missing = excerpt.text(), ended.code == _NOT_FOUND
        needed = tuple(hosts_that_explain(output, ended.blocked_hosts))
        return CommandResult(
            ended.code, ended.timed_out, ended.seconds, output, is_missing=is_missing, needed_hosts=needed
        )

    def restore(self) -> None:
        self.workspace.restore(self._commit)


def _scripts_of(config: Config, root: Path) -> str:
    """Return `setup` and the gates, with the scripts and make targets that they start."""
    scripts, gates = Scripts(Project(root)), config.quality_gates.values()
    commands = [(config.setup or "", "."), *((gate.cmd, gate.working_dir) for gate in gates)]
    texts = [text for command, folder in commands for text in (command, *scripts.reach(command, folder).scripts)]
    return "\n".join([*texts, *(name for gate in gates for name in gate.env)])
