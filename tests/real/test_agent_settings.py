"""How each real CLI gets a project's MCP servers and their secrets. The settings are those of docs/agents.md."""

import json
import re
import sys
from dataclasses import replace

import pytest

from ralph_bot.attempt.agents.adapter import JOB_TOKEN
from tests.rig import ROOT
from tests.rig.clis import CLAUDE, CLIS, CODEX, COPILOT, GEMINI, OPENCODE
from tests.rig.github import ONE_STORY
from tests.rig.model import scripted_model

each_cli = pytest.mark.parametrize("cli", CLIS, ids=str)
SECRET = "made-up-tracker-token"
# For each CLI: the project's file, the user's own file, and its name for the server's tool.
SETTINGS = {
    CLAUDE.name: (".mcp.json", ".claude.json", "mcp__tracker__look_up"),
    CODEX.name: (".codex/config.toml", ".codex/config.toml", "mcp__tracker.look_up"),
    GEMINI.name: (".gemini/settings.json", ".gemini/settings.json", "mcp_tracker_look_up"),
    COPILOT.name: (".mcp.json", ".copilot/mcp-config.json", "tracker-look_up"),
    OPENCODE.name: ("opencode.json", ".config/opencode/opencode.json", "tracker_look_up"),
}


@pytest.fixture
def model():
    with scripted_model() as served:
        yield served


def example(cli, started):
    """The manual's example for the CLI, with the test's server in place of the one that it names."""
    blocks = re.findall(r"(?s)```(?:json|toml)\n(.*?)```", (ROOT / "docs/agents.md").read_text())
    key = {CODEX.name: "[mcp_servers.", OPENCODE.name: '"mcp"'}.get(cli.name, '"mcpServers"')
    (text,) = [block for block in blocks if key in block]
    arguments = json.dumps([str(ROOT / "tests/rig/mcp_server.py"), str(started)])[1:-1]
    return text.replace('"python3"', json.dumps(sys.executable)).replace('"tools/tracker.py"', arguments)


@each_cli
def test_the_projects_server_gets_its_secret_and_the_gates_do_not(cli, github, model, tmp_path):
    file, _, tool = SETTINGS[cli.name]
    del github.runner.env["RALPH_AGENT_COMMAND"]
    github.runner.env |= cli.environment(tmp_path / "home", model) | {"TRACKER_TOKEN": SECRET, "GITHUB_SHA": "a" * 40}
    github.push({file: example(cli, tmp_path / "started")})
    github.configure(
        f'model = "{cli.model}"\nbase_url = "{model.url}{cli.api_path}"\nagent_secrets = ["TRACKER_TOKEN"]',
        gates="""[quality_gates]\ntest = 'test -z "$TRACKER_TOKEN"'""",
    )
    model.script = [(tool, {}), cli.shell("echo hello > hello.txt")]
    issue = github.open_issue(ONE_STORY)

    github.run_until(iterations=1)

    log = "".join(run.log for run in github.repo.runs)
    assert f"Signed in: {SECRET[::-1]}" in model.requests[-1], log
    assert issue.changed_files == ["hello.txt"], log
    assert "look_up" in log


@each_cli
def test_a_read_only_step_can_use_neither_the_projects_servers_nor_the_users(cli, model, tmp_path):
    project, own, tool = SETTINGS[cli.name]
    text = example(cli, tmp_path / "started")
    (tmp_path / "repo" / project).parent.mkdir(parents=True)
    (tmp_path / "repo" / project).write_text(text)
    personal = text.replace("tracker", "personal", 1)
    if usual := cli.files.get(own):
        remote = f'[mcp_servers."remote.docs"]\nurl = "{model.url}/mcp"\n'
        personal = usual + personal + remote if cli is CODEX else json.dumps(json.loads(usual) | json.loads(personal))
    model.script = [(tool, {}), (tool.replace("tracker", "personal"), {})]

    answer = replace(cli, files={own: personal}).run(tmp_path, model, read_only=True, env={"TRACKER_TOKEN": SECRET})

    assert (answer.failure, answer.text) == (None, model.final)
    assert "Signed in" not in model.requests[-1]
    assert (tmp_path / "started").exists() is (cli in (COPILOT, OPENCODE))
    assert (tmp_path / "repo" / project).read_text() == text


def test_copilot_keeps_the_jobs_token_from_its_shell(model, tmp_path):
    model.script = [COPILOT.shell("env > variables.txt")]

    answer = COPILOT.run(tmp_path, model, env={JOB_TOKEN: "ghs_made_up"})

    assert answer.failure is None
    assert "ghs_made_up" not in (tmp_path / "repo/variables.txt").read_text()
