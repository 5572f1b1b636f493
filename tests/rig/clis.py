"""The real agent CLIs under .tools/, each with a home of its own, a made-up key and no way past loopback."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass, field

from ralph_bot.attempt.agents.protocol import Request
from ralph_bot.attempt.agents.registry import AGENTS, choose_agent
from ralph_bot.attempt.agents.run import run_agent
from ralph_bot.attempt.environment import confining_executor
from ralph_bot.attempt.execution.executor import HostExecutor
from ralph_bot.config import Config
from tests.rig import ROOT

TOOLS = (ROOT / ".tools/agents").resolve()
KEY = "made-up-key-for-the-scripted-model"


@dataclass(frozen=True)
class Cli:
    name: str
    key_name: str
    model: str
    # What its base URL ends in.
    api_path: str
    # Each is a tool's name and those of its arguments. Without file tools, it uses the shell.
    shell_tool: tuple[str, str]
    file_tool: tuple[str, str, str] | None
    read_tool: tuple[str, str] | None
    # These turn off telemetry and shorten retries.
    env: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)

    def __str__(self):
        return self.name

    def shell(self, command):
        tool, argument = self.shell_tool
        return tool, {argument: command} | ({"description": "A command"} if tool == "bash" else {})

    def write(self, path):
        if self.file_tool is None:
            patch = f"*** Begin Patch\n*** Add File: {path.name}\n+written\n*** End Patch"
            return self.shell(f"apply_patch <<'EOF'\n{patch}\nEOF")
        tool, where, what = self.file_tool
        return tool, {where: str(path), what: "written\n"}

    def read(self, path):
        return (self.read_tool[0], {self.read_tool[1]: str(path)}) if self.read_tool else self.shell(f"cat {path}")

    def environment(self, home, model):
        """The PATH holds this CLI and no other agent."""
        program = TOOLS / self.name / "node_modules/.bin" / AGENTS[self.name].program
        assert program.exists(), f"{program} is missing: run `make tools`."
        (home / "bin").mkdir(parents=True, exist_ok=True)
        for link, target in ((program.name, program), ("node", shutil.which("node"))):
            if not (home / "bin" / link).exists():
                (home / "bin" / link).symlink_to(target)
        for path, text in self.files.items():
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            (home / path).write_text(text)
        # The scripted model refuses to be a proxy, so whatever is meant for another host ends there.
        no_way_out = {"HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1"}
        path = os.pathsep.join([str(home / "bin"), os.defpath])
        return {"PATH": path, "HOME": str(home), "LANG": "C.UTF-8", self.key_name: KEY, **no_way_out, **self.env}

    def run(
        self, folder, model, *, model_name=None, env=None, timeout=240, show=print, agent=None, confine=False, **options
    ):
        """One run in the repository `folder`/repo. `confine` may be an executor's class."""
        (folder / "scratch").mkdir(parents=True, exist_ok=True)
        subprocess.run(["git", "init", "--quiet", str(folder / "repo")], check=True)
        env = self.environment(folder / "home", model) | (env or {})
        options = {"model": model_name or self.model, "base_url": model.url + self.api_path, **options}
        request = Request("Do the work.", folder / "repo", folder / "scratch", env, **options)
        executor = (confining_executor if confine is True else confine)(Config(), env) if confine else HostExecutor()
        chosen = choose_agent(Config(agent=self.name), env, executor)
        return run_agent(agent(chosen) if agent else chosen, request, timeout, show, executor)


CLAUDE = Cli(
    "claude",
    "ANTHROPIC_API_KEY",
    "claude-sonnet-4-5",
    "",
    ("Bash", "command"),
    ("Write", "file_path", "content"),
    ("Read", "file_path"),
    env={"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_TELEMETRY": "1", "CLAUDE_CODE_MAX_RETRIES": "2"},
)
CODEX = Cli(
    "codex",
    "OPENAI_API_KEY",
    "gpt-5.5",
    "/v1",
    ("exec_command", "cmd"),
    None,
    None,
    files={".codex/config.toml": "[analytics]\nenabled = false\n[feedback]\nenabled = false\n"},
)
OPENCODE = Cli(
    "opencode",
    "ANTHROPIC_API_KEY",
    "anthropic/claude-sonnet-4-5",
    "/v1",
    ("bash", "command"),
    ("write", "filePath", "content"),
    ("read", "filePath"),
    env={f"OPENCODE_DISABLE_{what}": "1" for what in ("MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")}
    | {"npm_config_offline": "true"},
)
GEMINI = Cli(
    "gemini",
    "GEMINI_API_KEY",
    "gemini-2.5-pro",
    "",
    ("run_shell_command", "command"),
    ("write_file", "file_path", "content"),
    ("read_file", "file_path"),
    files={
        ".gemini/settings.json": json.dumps(
            {
                "privacy": {"usageStatisticsEnabled": False},
                "general": {"enableAutoUpdateNotification": False, "maxAttempts": 1},
            }
        )
    },
)
COPILOT = Cli(
    "copilot",
    "COPILOT_PROVIDER_API_KEY",
    "gpt-4.1",
    "/v1",
    ("bash", "command"),
    ("create", "path", "file_text"),
    ("view", "path"),
    env={"COPILOT_OFFLINE": "true"},
)
CLIS = (CLAUDE, CODEX, OPENCODE, GEMINI, COPILOT)
