"""A temporary copy of the user's repository, in which `init` and `doctor` run `setup` and the gates."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ralph_bot.attempt.confinement.executor import Unavailable
from ralph_bot.attempt.context import CommandContext, CommandResult
from ralph_bot.attempt.environment import Environment
from ralph_bot.attempt.execution.executor import Role
from ralph_bot.attempt.execution.process import OnLine
from ralph_bot.attempt.publish.policy import protected_among
from ralph_bot.attempt.trial_run import Tried, try_gates
from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.attempt.workspace.clone import CloneTree, fill_submodules, make_clone_folder
from ralph_bot.attempt.workspace.copied_files import CopiedFiles
from ralph_bot.attempt.workspace.work_tree import Workspace
from ralph_bot.config import Config, Gate
from ralph_bot.drivers.local.driver import clone_environment
from ralph_bot.file_sync import remove
from ralph_bot.project.files import Project
from ralph_bot.project.scripts import follow


class _NoDisplay:
    def phase(self, title: str) -> None:
        pass

    def output(self, line: str) -> None:
        pass


@dataclass(frozen=True)
class TemporaryCopy(CommandContext):
    # CI installs into the runner's own Python. This takes its place, since here that would be the user's.
    venv: Path
    # `setup` and the gates, with the scripts and make targets that they start.
    scripts: str

    def run(
        self,
        cmd: str,
        timeout: float,
        folder: str = ".",
        env: Mapping[str, str] | None = None,
        read_line: OnLine = lambda line: None,
        *,
        writable: tuple[Path, ...] = (),
        role: Role = Role.COMMAND,
    ) -> CommandResult:
        path = f"{self.venv / 'bin'}{os.pathsep}{self.environment.for_gates.get('PATH', '')}"
        own = {"CI": "true", "PATH": path, "PIP_REQUIRE_VIRTUALENV": "1"}
        if re.search(r"(?<![/\w-])(?:pip3?|python)\b|\bsetup\.py\b", self.scripts):
            if re.search(r"--system\b|UV_SYSTEM_PYTHON", self.scripts):
                own["UV_PYTHON"] = str(self.venv / "bin/python")
            if not (self.venv / "pyvenv.cfg").exists():
                cmd = f"python3 -m venv {shlex.quote(str(self.venv))}\n{cmd}"
        variables = {**own, **(env or {})}
        return super().run(cmd, timeout, folder, variables, read_line, writable=(*writable, self.venv), role=role)


@contextmanager
def temporary_copy(checkout: Path, commit: str, config: Config) -> Iterator[TemporaryCopy]:
    with Workspace.temporary(checkout, commit) as workspace:
        fill_submodules(workspace.git, checkout)
        environ = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
        environment, venv = Environment(environ, config).with_base_commit(commit), workspace.path.with_name("venv")
        venv.mkdir()
        yield TemporaryCopy(config, workspace, environment, _NoDisplay(), venv, _scripts_of(config, workspace))


@contextmanager
def temporary_clone(root: Path, commit: str, config: Config) -> Iterator[CommandContext]:
    """Unlike a runner's checkout, a tree of `ralph run` has the person's dependencies and `copy_files`."""
    make_clone_folder(checkout := Checkout(root))
    copied = CopiedFiles(checkout, config.copy_files, os.environ)
    tree = CloneTree(checkout, os.getpid(), lambda: copied, datetime.now(UTC))
    try:
        tree.begin(commit)
        environment = clone_environment(checkout, config, copied, tree.path).with_base_commit(commit)
        yield CommandContext(config, tree, environment, _NoDisplay())
    finally:
        remove(tree.path.parent)


def _scripts_of(config: Config, workspace: Workspace) -> str:
    project = Project(workspace.path, frozenset(workspace.git.paths("ls-files")))
    gates = config.quality_gates.values()
    commands = [(config.setup or "", "."), *((gate.cmd, gate.working_dir) for gate in gates)]
    texts = [text for command, folder in commands for text in (command, *follow(project, command, folder).scripts)]
    return "\n".join([*texts, *(name for gate in gates for name in gate.env)])


def unavailable_here(config: Config) -> Unavailable | None:
    """Return why this machine cannot confine, if the configuration asks for it."""
    try:
        Environment(os.environ, config).executor.check()
    except Unavailable as error:
        return error
    return None


def run_gates(copy: CommandContext, announce: Callable[[str, Gate], None]) -> Iterator[Tried]:
    results = try_gates(copy, copy.config.quality_gates)
    for name, gate in copy.config.quality_gates.items():
        announce(name, gate)
        yield next(results)
    yield from results


def try_fix(copy: CommandContext, command: str) -> tuple[Tried, list[str]]:
    """Also return the files that it rewrites, which would join every first commit."""
    workspace, before = copy.workspace, copy.workspace.snapshot()
    ran = copy.run(command, copy.config.setup_timeout)
    workspace.remove_new_files()
    changes = workspace.objects.changes(before, workspace.snapshot())
    workspace.restore(before)
    # A run undoes those.
    protected = protected_among(changes, copy.config)
    return Tried("fix", ran), [change.name for change in changes if change not in protected]
