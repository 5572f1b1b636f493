"""Whole runs of `ralph demo` with the App, with a served API and with an agent that fails."""

import json
import subprocess

import pytest
import requests

from tests.rig.demo import AGENT, COMMAND, ISSUE, demo, environment, own_project
from tests.rig.server import wait_for


def test_with_the_app_only_the_start_costs_a_run_and_pushes_use_exchanged_tokens(tmp_path):
    done = demo(tmp_path, "--app", "--json", "--keep", "kept")

    assert done.returncode == 0, done.stderr
    outcome = json.loads(done.stdout)
    assert {run["step"] for run in outcome["runs"]} == {"story", "review", "repair"}
    log = [json.loads(line) for line in (tmp_path / "kept/logs/server.log").read_text().splitlines()]
    assert {"delivery", "token granted", "stopped"} <= {entry["message"] for entry in log}
    assert {entry["level"] for entry in log} == {"info"}


def test_an_agent_that_fails_exits_1(tmp_path):
    flags = own_project(tmp_path)
    question = """echo '{"outcome": "question", "summary": "Which greeting?"}'"""

    done = demo(tmp_path, *flags, "--agent-command", question, "--json")

    outcome = json.loads(done.stdout)
    assert done.returncode == 1
    assert (outcome["status"], outcome["remote"], outcome["pull_request"]) == ("needs_help", None, None)


@pytest.mark.parametrize("mode", [[], ["--app"]], ids=["actions", "app"])
def test_a_served_fake_github_is_driven_through_its_rest_api(tmp_path, mode):
    command = [
        *COMMAND,
        *own_project(tmp_path)[:2],
        "--agent-command",
        AGENT,
        "--ci",
        "true",
        "--serve",
        "--json",
        *mode,
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, env=environment(tmp_path), text=True, **pipes) as process:
        try:
            told = {}
            while "Outsider token" not in told:
                name, _, value = process.stderr.readline().strip().partition(": ")
                assert name
                told[name] = value

            def call(who, verb, path, **body):
                url = f"{told['API URL']}/repos/{told['Repository']}/{path}"
                headers = {"Authorization": f"Bearer {told[f'{who} token']}"}
                return requests.request(verb, url, json=body or None, headers=headers, timeout=120)

            assert call("Maintainer", "POST", "issues", title="Greet", body=ISSUE).status_code == 201
            assert call("Outsider", "POST", "issues/1/labels", labels=["ralph"]).status_code == 403
            assert call("Maintainer", "POST", "issues/1/labels", labels=["ralph"]).ok
            wait_for(lambda: "ralph:ready" in call("Maintainer", "GET", "issues/1").text)
        finally:
            process.terminate()
        outcome = json.loads(process.stdout.read())

    assert (process.returncode, outcome["status"]) == (0, "ready")
