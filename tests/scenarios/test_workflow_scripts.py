"""The shell scripts in the workflows and actions, run as a runner would run them, against the fake GitHub."""

import subprocess

import pytest
import yaml

from ralph_bot.fake_github.models import ACTIONS_LOGIN, Token
from ralph_bot.fake_github.runner import STEER_PERMISSIONS
from ralph_bot.onboarding.init.workflows import WorkflowSettings, render_workflows
from ralph_bot.onboarding.source import ActionSource
from tests.rig import ROOT
from tests.rig.checkout import SOURCE

SWEEP = "ralph-sweep.yml"
STEER = yaml.safe_load((ROOT / "actions/steer/action.yml").read_text())
CALL_THE_SWEEP = STEER["runs"]["steps"][-1]
WORKFLOWS = {
    name: yaml.safe_load(text) for name, text in render_workflows(WorkflowSettings(ActionSource.parse(SOURCE))).items()
}


@pytest.fixture
def run_step(github, tmp_path):
    def run(step, permissions, values=None, event="pull_request"):
        """`values` stand for the expressions in the step's `env`, by a word in each."""
        token = github.site.issue_token(Token(ACTIONS_LOGIN, permissions, (github.repo.name,)))
        values = {"token": token, **(values or {})}
        env = {name: next(values[word] for word in values if word in text) for name, text in step["env"].items()}
        env |= {"GITHUB_API_URL": github.site.api_url, "GITHUB_REPOSITORY": github.repo.name, **github.plain_env}
        env["GITHUB_EVENT_NAME"] = event
        (script := tmp_path / "step.sh").write_text(step["run"])
        command = [step["shell"], "--noprofile", "--norc", "-eo", "pipefail", script]
        return subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    return run


def test_a_dead_steer_turns_the_sweep_on_even_through_a_server_error(github, run_step):
    github.repo.workflows[SWEEP] = False
    github.fail("PUT", "/enable")

    ended = run_step(CALL_THE_SWEEP, STEER_PERMISSIONS)

    assert (ended.returncode, github.repo.workflows[SWEEP]) == (0, True), ended.stderr
    assert [exchange.status for exchange in github.site.traffic] == [502, 204]


def test_a_sweep_that_cannot_be_turned_on_fails_the_step(github, run_step):
    github.repo.workflows[SWEEP] = False

    ended = run_step(CALL_THE_SWEEP, {"actions": "read"})

    assert (ended.returncode, github.repo.workflows[SWEEP]) == (22, False)
    assert "403" in ended.stderr


def test_a_steer_that_runs_out_of_time_still_calls_the_sweep():
    assert CALL_THE_SWEEP["if"].startswith("(failure() || cancelled()) && ")
    steer = WORKFLOWS["ralph.yml"]["jobs"]["steer"]
    assert steer["runs-on"] == "ubuntu-slim" and steer["timeout-minutes"] < 15


@pytest.mark.parametrize(
    ("branch", "pull", "fork", "status", "woken"),
    [
        ("ralph/issue-12", "", "", 0, ["12"]),
        ("ralph/issue-12-2", "15", "false", 0, ["12"]),
        ("ralph/issue-12-mine", "", "", 0, []),
        ("feature", "15", "false", 0, ["15"]),
        ("ralph/issue-12", "15", "true", 1, []),
    ],
)
def test_the_relay_dispatches_for_the_loop_of_a_branch(github, run_step, branch, pull, fork, status, woken):
    job = WORKFLOWS["ralph-relay.yml"]["jobs"]["relay"]
    values = {"head_branch": branch, "number": pull, "full_name": fork, "default_branch": '"main"'}

    ended = run_step(job["steps"][0], job["permissions"], values)

    assert (ended.returncode, [run.inputs["issue"] for run in github.repo.runs]) == (status, woken), ended.stderr


def test_a_label_on_a_fork_wakes_its_own_number_whatever_its_branch_is_called(github, run_step):
    text = render_workflows(WorkflowSettings(ActionSource.parse(SOURCE), is_private=True))["ralph-relay.yml"]
    job = yaml.safe_load(text)["jobs"]["relay"]
    values = {"head_branch": "ralph/issue-12", "number": "15", "full_name": "true", "default_branch": '"main"'}

    ended = run_step(job["steps"][0], job["permissions"], values, "pull_request_target")

    assert (ended.returncode, [run.inputs["issue"] for run in github.repo.runs]) == (0, ["15"]), ended.stderr


def test_a_push_to_the_base_starts_the_sweep_even_if_one_has_just_disabled_it(github, run_step):
    job = WORKFLOWS["ralph-base.yml"]["jobs"]["relay"]
    github.repo.workflows[SWEEP] = False
    github.fail("POST", "/dispatches", 422)

    ended = run_step(job["steps"][0], job["permissions"], {"default_branch": '"main"'})

    assert (ended.returncode, [run.workflow for run in github.repo.runs]) == (0, [SWEEP]), ended.stderr
