"""Limits as people see them. The agent is a script that prints what Claude Code and Codex were recorded to print."""

import json
import os

import pytest

from tests.rig.github import ONE_STORY
from tests.unit.agents.record import RECORDINGS


class Cli:
    def __init__(self, folder, name):
        self._folder, self._name = folder, name
        (folder / name).write_text('#!/bin/sh\necho "$@" >> "$0.argv"; echo work >> "$RALPH_STORY_ID.txt"; . "$0.sh"\n')
        (folder / name).chmod(0o755)

    def replays(self, case, **result):
        recording = json.loads((RECORDINGS / self._name / f"{case}.json").read_text())
        events = [*recording["stdout"][:-1], recording["stdout"][-1] | result]
        lines = ["cat <<'EOF'", *map(json.dumps, events), "EOF", f"exit {recording['exit']}"]
        (self._folder / f"{self._name}.sh").write_text("\n".join(lines))

    @property
    def arguments(self):
        return (self._folder / f"{self._name}.argv").read_text().splitlines()


@pytest.fixture
def claude(github, tmp_path):
    (tmp_path / "bin").mkdir()
    del github.runner.env["RALPH_AGENT_COMMAND"]
    github.runner.env |= {"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.defpath}", "ANTHROPIC_API_KEY": "made-up-key"}
    return Cli(tmp_path / "bin", "claude")


@pytest.mark.comments("halt", "answer")
def test_a_spent_budget_stops_the_loop_and_resume_says_what_it_grants(github, claude):
    github.configure("max_cost_usd = 5")
    claude.replays("budget", total_cost_usd=5.1)
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle(sweeps=0)
    assert issue.status == "needs_help: max_cost"
    assert "$5.00" in issue.notices[0]
    assert "--max-budget-usd 5.0000" in claude.arguments[0]

    claude.replays("success", total_cost_usd=1.5)
    issue.comment("/ralph resume")
    github.run_until(iterations=1)
    assert "$5.00" in issue.notices[1]
    assert issue.file("US-001.txt") == "work\nwork\n"
    assert "| done | claude-sonnet-4-5 | 6,080 | $1.50 | " in issue.status_comment
    assert "tokens 12,160, cost $6.60" in issue.status_comment and "**Cost:** $6.60" in issue.pull_request.body


@pytest.mark.comments("halt")
def test_a_rate_limit_pauses_and_resumes_by_itself_but_a_refused_key_needs_a_person(github, claude):
    claude.replays("rate_limit")
    issue = github.open_issue(ONE_STORY)

    github.run_until(iterations=1)
    assert (issue.status, issue.notices) == ("paused: rate_limit", [])

    claude.replays("bad_key")
    github.run_until_idle()
    assert (issue.status, issue.state.iterations, len(claude.arguments)) == ("needs_help: agent_unusable", 0, 2)
    assert "ANTHROPIC_API_KEY" in issue.notices[0].replace("\\", "")
    assert "repository secret" in issue.notices[0]


def test_labels_choose_the_agent_and_the_model_and_an_estimate_is_marked(github, claude, tmp_path):
    github.configure('allowed_agents = ["codex"]\nallowed_models = ["gpt-5.5"]')
    codex = Cli(tmp_path / "bin", "codex")
    codex.replays("success")
    issue = github.open_issue(ONE_STORY, labels=["ralph", "ralph:agent:codex", "ralph:model:gpt-5.5"])

    github.run_until(iterations=1)

    assert "--model gpt-5.5" in codex.arguments[0]
    assert "| done | gpt-5.5 | 6,080 | $0.02 (estimate) | " in issue.status_comment


def test_an_agent_that_prints_usage_limit_reached_from_a_file_is_not_paused(github, agent):
    github.push({"errors.txt": "Claude AI usage limit reached|1767225600\n429 Too Many Requests\n"})
    agent.once("story", "cat errors.txt; cat errors.txt >&2; exit 1")
    issue = github.open_issue(ONE_STORY)

    github.run_until(iterations=1)

    assert (issue.status, issue.state.iterations) == ("working", 1)
    assert "| failed: agent | " in issue.status_comment
    assert " | unknown | unknown | " in issue.status_comment
