"""Runs `setup` and the gates once in a temporary copy, and sets each timeout from the time that it took."""

import math
import os
import shlex
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

from ralph_bot.config import Config, Gate
from ralph_bot.execution.process import ProcessSpec, shell
from ralph_bot.git.command import Git
from ralph_bot.onboarding.config_file import with_timeouts
from ralph_bot.onboarding.console import Console
from ralph_bot.onboarding.detection.proposal import Project
from ralph_bot.onboarding.file_changes import FileChange
from ralph_bot.sanitize.excerpt import Excerpt
from ralph_bot.work.environment import Environment
from ralph_bot.workspace.work_tree import Workspace

_LONGEST_RUN = 3600
_NOT_FOUND = 127


def timeout_for(seconds: float) -> int:
    """Allow four times as long, in whole minutes and at least five. A runner is slower and has no warm caches."""
    return max(5, math.ceil(4 * seconds / 60)) * 60


def measure_gates(root: Path, config: Config, file: FileChange, console: Console) -> str:
    """Return the configuration file with the new timeouts. A gate that does not pass keeps its own."""
    text, again = file.after or "", "run `ralph init --measure`"
    if Git(root).attempt("rev-parse", "--verify", "HEAD").code:
        console.item("!", f"Nothing was measured, because there is no commit to run on. Commit, and {again}.")
        return text
    console.say("\nMeasuring in a temporary copy of the last commit:")
    with tempfile.TemporaryDirectory(prefix="ralph-init-", ignore_cleanup_errors=True) as scratch:
        copy = _Copy.create(root, Path(scratch), config, console)
        setup = copy.run("setup", Gate(cmd=config.setup)) if config.setup else 0
        if setup is None:
            console.item("!", f"No gate was measured. Correct `setup` in {file.path}, and {again}.")
            return text
        timeouts = {}
        for name, gate in config.quality_gates.items():
            if (seconds := copy.run(f"gate {name}", gate)) is None:
                continue
            if "RALPH_BASE_SHA" in gate.cmd:
                console.say("    It checks only what changed, and nothing has, so its timeout stays.")
            else:
                timeouts[name] = timeout_for(seconds)
                console.say(f"    timeout = {timeouts[name]}")
    if not file.path.endswith(".toml"):
        console.item("!", f"Set these timeouts in {file.path} yourself.")
        return text
    return with_timeouts(text, timeouts, timeout_for(setup) if timeout_for(setup) > config.setup_timeout else None)


@dataclass(frozen=True)
class _Copy:
    workspace: Workspace
    commit: str
    environment: Environment
    env: dict[str, str]
    console: Console

    @classmethod
    def create(cls, root: Path, scratch: Path, config: Config, console: Console) -> "_Copy":
        # It has no remote, so a gate's git commands cannot affect the user's checkout.
        workspace, venv = Workspace.create(scratch / "work"), scratch / "venv"
        workspace.begin(commit := workspace.fetch_head_of(root))
        environment = Environment(os.environ, config)
        env = {name: value for name, value in environment.for_gates.items() if name != "VIRTUAL_ENV"}
        env |= {"CI": "true", "RALPH_BASE_SHA": commit, "PATH": f"{venv / 'bin'}{os.pathsep}{env.get('PATH', '')}"}
        # CI installs into the runner's own Python. Here that would be the user's.
        env |= {"PIP_REQUIRE_VIRTUALENV": "1"}
        if "--system" in (setup := config.setup or "") or "UV_SYSTEM_PYTHON" in setup:
            env["UV_PYTHON"] = str(venv / "bin/python")
        copy = cls(workspace, commit, environment, env, console)
        if "pip" in setup or Project(root).first("pyproject.toml", "setup.py", "requirements.txt"):
            copy.run("a virtual environment", Gate(cmd=f"python3 -m venv {shlex.quote(str(venv))}"))
        return copy

    def run(self, title: str, gate: Gate) -> float | None:
        """Run a command and report on it. Return the seconds that it took, if it passed."""
        self.console.say(f"  {title}: {gate.cmd.splitlines()[0]}")
        excerpt, redact = Excerpt(1200), self.environment.secrets.redact
        folder, env = self.workspace.path / gate.working_dir, self.env | gate.env
        spec = ProcessSpec(shell(gate.cmd), folder, env, _LONGEST_RUN, lambda line: excerpt.add(redact(line)))
        try:
            ended = self.environment.executor.run(spec)
        except OSError as error:
            self.console.say(f"    It cannot start in {gate.working_dir}: {error.strerror}.")
            return None
        if title == "setup":
            self.workspace.untracked.exclude_untracked()
        self.workspace.restore(self.commit)
        if ended.code == 0 and not ended.timed_out:
            self.console.say(f"    It passed in {ended.seconds:.1f} seconds.")
            return ended.seconds
        how = "was ended after an hour" if ended.timed_out else f"failed with status {ended.code}"
        how = "needs a program that is not on this machine" if ended.code == _NOT_FOUND else how
        self.console.say(f"    It {how}, so its timeout stays.\n{textwrap.indent(excerpt.text(), '    | ')}".rstrip())
        return None
