"""Copilot CLI with the token of the Actions job."""

import pytest

from ralph_bot.attempt.agents.registry import AGENTS
from ralph_bot.attempt.environment import Environment
from ralph_bot.config import Config

TOKEN = "ghs_the-token-of-the-job"


def run_in_a_job(machine, on_actions="true", **settings):
    config = Config(**{"copilot_uses_job_token": True, **settings})
    environment = Environment(machine.env | {"GITHUB_ACTIONS": on_actions, "GITHUB_TOKEN": TOKEN}, config)
    assert TOKEN not in environment.for_gates.values()
    machine.env = environment.for_agent
    return machine.run(config)


@pytest.mark.parametrize("personal_token", ["", "github_pat_left_over"])
def test_auto_picks_copilot_and_gives_it_the_jobs_token(machine, personal_token):
    machine.add("copilot")
    machine.env["COPILOT_GITHUB_TOKEN"] = personal_token

    run_in_a_job(machine)

    assert machine.log[0] == 'agent = "auto" picked Copilot CLI: `copilot_uses_job_token` is set.'
    assert [line for line in machine.saw("env").splitlines() if TOKEN in line] == [f"COPILOT_GITHUB_TOKEN={TOKEN}"]


@pytest.mark.parametrize(
    "settings",
    [
        {"agent": "copilot", "copilot_uses_job_token": False},
        {"agent": "copilot", "on_actions": ""},
        {"agent_command": "copilot"},
        *({"agent": name} for name in AGENTS if name != "copilot"),
    ],
    ids=str,
)
def test_nothing_else_gets_it(machine, settings):
    machine.add(AGENTS[settings.get("agent", "copilot")].program)

    run_in_a_job(machine, **settings)

    assert TOKEN not in machine.saw("env") + machine.saw("argv")


def test_a_refusal_names_the_permission_and_the_policy(machine):
    machine.prints("copilot", {"type": "session.error", "data": {"statusCode": 403, "message": "Denied."}})

    message = run_in_a_job(machine).failure.message

    assert "`copilot-requests: write`" in message
    assert "organization's policy" in message
