"""Installing a CLI on a runner. Shell scripts stand in for npm and Node.js."""

import re
from pathlib import Path

import pytest

from ralph_bot.attempt.agents.registry import AGENTS, INSTALL_IN, choose_agent
from ralph_bot.attempt.execution.executor import HostExecutor
from ralph_bot.config import Config
from ralph_bot.errors import BadInput
from tests.rig import ROOT

# As with npm 12, Claude Code works only if its install script was allowed to run. Gemini CLI is a Node.js script.
NPM = """\
echo "$@" >> "$HOME/npm-calls"; env > "$HOME/npm-env"; node --version > "$HOME/npm-node"
mkdir -p "$3/node_modules/.bin"; cd "$3/node_modules/.bin"
case "$npm_config_ignore_scripts$(cat "$3/package.json")" in
  '{"allowScripts": {"@anthropic-ai/claude-code": true}}') claude='echo 2.1.358; echo More.' ;;
  *) claude='echo The postinstall script did not run. >&2; exit 1' ;;
esac
cp "$0" claude; cp "$0" codex; cp "$0" gemini
printf '#!/bin/sh\\n%s\\n' "$claude" > claude
printf '#!/bin/sh\\necho codex-cli\\n' > codex
printf '#!/usr/bin/env node\\n' > gemini
"""


@pytest.fixture
def runner(machine):
    machine.add("npm", NPM)
    machine.env |= {INSTALL_IN: str(machine.home / "agents"), "GITHUB_ACTIONS": "true"}
    return machine


def set_up_node(runner, major):
    """Puts that version first on PATH, as actions/setup-node does."""
    (node := runner.home / f"node-{major}/node").parent.mkdir()
    node.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && echo v{major}.1.0 && exit\n'
        f'echo "The CLI runs on {major}, and its commands on $(node --version)."\n'
    )
    node.chmod(0o755)
    runner.env["PATH"] = f"{node.parent}:{runner.env['PATH']}"


def test_a_runner_installs_the_agent_that_has_a_key_once_and_npm_sees_no_secret(runner):
    runner.env |= {"ANTHROPIC_API_KEY": "", "OPENAI_API_KEY": "sesame", "DEPLOY": "sesame", "npm_config_fund": "no"}

    agents = [choose_agent(Config(), runner.env, HostExecutor()) for _ in range(2)]

    (call,) = runner.saw("npm-calls").splitlines()
    assert call.endswith(f" @openai/codex@{AGENTS['codex'].version}")
    assert Path(agents[1].command[-1]).is_relative_to(runner.env[INSTALL_IN])
    assert "sesame" not in runner.saw("npm-env")
    assert "npm_config_fund=no" in runner.saw("npm-env")


def test_agent_version_applies_to_the_configured_agent_only(runner):
    set_up_node(runner, 22)
    runner.env |= {"ANTHROPIC_API_KEY": "k", "GEMINI_API_KEY": "k"}
    for label in (None, "gemini"):
        choose_agent(Config(agent="claude", agent_version="9.9.9"), runner.env, HostExecutor(), label)

    packages = [call.split()[-1] for call in runner.saw("npm-calls").splitlines()]
    assert packages == ["@anthropic-ai/claude-code@9.9.9", f"@google/gemini-cli@{AGENTS['gemini'].version}"]


@pytest.mark.parametrize(
    ("config", "key", "npm", "fix"),
    [
        ({}, "", NPM, "Add one of these repository secrets, and pass it to `work`: ANTHROPIC_API_KEY, OPENAI"),
        ({"agent": "gemini"}, "k", NPM, "Add the repository secret GEMINI_API_KEY or GOOGLE_API_KEY"),
        ({"agent_version": "file:../x"}, "k", NPM, "Set it to a version such as"),
        ({"agent_version": "0.0.0"}, "k", "echo npm error ETARGET; exit 1", "claude-code@0.0.0. Check .* ETARGET"),
        ({}, "k", None, "needs npm. Add actions/setup-node"),
    ],
)
def test_a_runner_that_cannot_have_an_agent_says_why(runner, config, key, npm, fix):
    runner.add("npm", npm) if npm else (runner.home / "bin/npm").unlink()

    with pytest.raises(BadInput, match=fix):
        choose_agent(Config(**config), runner.env | {"ANTHROPIC_API_KEY": key}, HostExecutor())


def test_the_real_tests_run_the_versions_that_a_runner_installs():
    script = (ROOT / ".ci/tools/agents.sh").read_text()
    tested = dict(re.findall(r"^install (\w+) (\S+)$", script, re.MULTILINE))

    assert tested == {n: f"{a.package}@{a.version}" for n, a in AGENTS.items() if n not in ("cursor", "amp")}


def test_the_install_script_is_allowed_and_the_cli_reports_its_version(runner):
    assert choose_agent(Config(), runner.env | {"ANTHROPIC_API_KEY": "k"}, HostExecutor()).remark.endswith(
        "reports: 2.1.358"
    )


def test_a_cli_that_was_installed_but_does_not_start_is_refused_and_installed_again_later(runner):
    runner.env["ANTHROPIC_API_KEY"] = "k"

    with pytest.raises(BadInput, match=r"`claude --version` fails.*ignore-scripts.*postinstall script did not run"):
        choose_agent(Config(), runner.env | {"npm_config_ignore_scripts": "true"}, HostExecutor())

    assert choose_agent(Config(), runner.env, HostExecutor()).remark.endswith("reports: 2.1.358")


def test_the_cli_gets_the_newest_node_and_its_commands_get_the_projects(runner):
    set_up_node(runner, 22)
    set_up_node(runner, 8)
    runner.env["GEMINI_API_KEY"] = "k"

    runner.run(Config())

    assert runner.saw("npm-node") == "v22.1.0\n"
    assert runner.log[-1] == "The CLI runs on 22, and its commands on v8.1.0."


def test_a_runner_with_only_an_old_node_says_what_to_add(runner):
    set_up_node(runner, 18)

    with pytest.raises(BadInput, match=r"needs Node.js 20 or later, and the newest on PATH is 18.*actions/setup-node"):
        choose_agent(Config(), runner.env | {"GEMINI_API_KEY": "k"}, HostExecutor())
