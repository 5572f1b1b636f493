"""A real repository in which a test calls `attempt` directly."""

import os
import shlex
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.environment import Environment
from ralph_bot.attempt.stages import attempt
from ralph_bot.attempt.task import task_for
from ralph_bot.attempt.workspace.work_tree import Workspace
from ralph_bot.config import Config
from ralph_bot.git.command import ACTIONS_BOT
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.target import Target
from ralph_bot.loop.model.ticket import IssueText, Ticket
from ralph_bot.plan.story import Plan, Story
from tests.rig import ROOT

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def writes(path, text):
    """A line of shell."""
    return f"mkdir -p {shlex.quote(str(Path(path).parent))}; printf %s {shlex.quote(text)} > {shlex.quote(path)}"


class Bench:
    def __init__(self, folder):
        self.path, self.out, self.outside = folder / "repo", folder / "out", folder / "outside"
        self.path.mkdir()
        self.outside.mkdir()
        self.env = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.outside),
            "OUTSIDE": str(self.outside),
            "LANG": "C.UTF-8",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            **ACTIONS_BOT.env,
        }
        self.story = Story(id="S-1", title="The story")
        plan = Plan(user_stories=[self.story])
        target = Target(branch="work", base="main")
        self.state = State(
            issue=1, started_at=NOW, issue_text=IssueText(title="Goal", body=""), target=target, plan=plan
        )
        self.phases, self.lines = [], []
        self.sh("git init -q -b main --template=")

    def with_toolchains(self):
        """Make Go and Cargo usable, with no network. `make tools` installs them."""
        self.env["PATH"] += "".join(f"{os.pathsep}{ROOT}/.tools/runners/{name}/bin" for name in ("go", "rust"))
        self.env |= {"GOCACHE": str(ROOT / ".tools/runners/go-cache"), "GOPROXY": "off", "GOTOOLCHAIN": "local"}
        self.env |= {"RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")), "CGO_ENABLED": "0"}
        self.env["NPM_CONFIG_UPDATE_NOTIFIER"] = "false"
        return self

    def sh(self, *lines):
        done = subprocess.run(["bash", "-ec", "\n".join(lines)], cwd=self.path, env=self.env, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().strip()

    def commit(self, files, *lines):
        """The next attempt starts here."""
        self.start = self.sh(
            *(writes(path, text) for path, text in files.items()),
            *lines,
            "git add -A; git commit -q --allow-empty -m Change; git rev-parse HEAD",
        )
        return self.start

    def attempt(self, *agent, **options):
        return attempt(self.context(*agent, **options))

    def context(self, *agent, step="story", ticket=None, keeps_transcript=False, **config):
        """The agent is these lines of shell."""
        (self.outside / "agent").write_text("\n".join(agent) + "\n")
        config = Config.model_validate({"agent_command": 'bash "$OUTSIDE/agent"', "confine": False, **config})
        config.pass_env.append("OUTSIDE")
        fields = {"start": self.start, "config_commit": self.start, "issued_at": NOW, "dispatched_at": NOW}
        of_story = "goal" if self.state.plan.open_ended else "build"
        kind = {"kind": of_story, "story": "S-1"} if step == "story" else {"kind": step}
        # The ticket and its step each take their own fields.
        fields |= ticket or {}
        ticket = Ticket(id="1-1", step=fields | kind, **fields)
        self.phases, self.lines = [], []
        environment = Environment(self.env, config)
        self.job = WorkContext(config, Workspace(self.path), environment, self, task_for(self.state, ticket), self.out)
        return replace(self.job, keeps_transcript=keeps_transcript)

    def changed(self, result):
        return [change.path for change in self.job.workspace.objects.changes(self.start, result.tree or self.start)]

    def file(self, result, path):
        return self.job.workspace.objects.file(result.tree, path)

    def phase(self, title):
        self.phases.append(title)

    def output(self, line):
        self.lines.append(line)
