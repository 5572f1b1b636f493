"""The App server's slower proofs."""

import json
import subprocess
import sys

from flask import Response

from ralph_bot.fake_github import apps
from ralph_bot.fake_github.app_server import AppServer
from tests.rig import ROOT
from tests.rig.github import ONE_STORY
from tests.rig.server import by_webhook, deliver, errors, wait_for

EXAMPLES = ROOT / ".tools/webhooks-examples/node_modules/@octokit/webhooks-examples/api.github.com/index.json"


def test_a_killed_server_finishes_its_step_and_finds_what_it_missed(github, agent, request):
    deployment = by_webhook(github, request)
    server, site = deployment.server, github.site
    # The checks have a grace period, whose end no event announces.
    server.env["RALPH_CHECKS_GRACE"] = "3"
    github.runner.env["RALPH_CHECKS_GRACE"] = "3600"

    def kill_before_the_dispatch(exchange):
        if exchange.path.endswith("/dispatches") and "ticket" in exchange.body["inputs"]:
            server.kill()
            return Response(status=502)
        return None

    # The server is killed just before its first dispatch.
    issue = github.open_issue(ONE_STORY, labels=["ralph:plan-first", "ralph"])
    wait_for(lambda: issue.status == "awaiting_approval" and deployment.is_idle, github.run_next)
    assert "/ralph approve" in issue.hear()
    site.before.append(kill_before_the_dispatch)
    issue.comment("/ralph approve")
    wait_for(lambda: not server.is_running)
    site.before.clear()
    assert (issue.status, github.runner.queued()) == ("working", None)

    site.advance(180)
    server.start()
    wait_for(lambda: "ralph:ready" in issue.raw.labels and deployment.is_idle, github.run_next, lambda: errors(server))
    assert agent.calls == ["story US-001", "review"] and "is ready for review" in issue.hear()

    server.kill()
    issue.pull_request.review("REQUEST_CHANGES", "Rename the file.")
    wait_for(lambda: deployment.webhook.is_idle)
    assert deployment.webhook.deliveries[-1].status == 0

    server.start()
    wait_for(lambda: issue.status == "working", explain=lambda: errors(server))
    assert issue.state.ticket.step.name == "feedback"


def test_every_example_payload_of_githubs_is_acknowledged(github, site, tmp_path):
    examples = [
        (event["name"], payload) for event in json.loads(EXAMPLES.read_bytes()) for payload in event["examples"]
    ]

    with AppServer(site, apps.register(site), github.plain_env, tmp_path / "server.log") as server:
        answers = [(name, deliver(server, name, payload).status_code) for name, payload in examples]
        # With Ralph's label and branch put in, real payloads must wake it.
        woken = set()
        for name, payload in examples:
            text = json.dumps(payload).replace('"changes"', '"ralph/issue-1"').replace('"bug"', '"ralph"')
            if deliver(server, name, text.encode()).status_code == 202:
                woken.add(name)

    assert len(answers) > 300
    assert [answer for answer in answers if answer[1] not in (200, 202)] == []
    assert woken >= {"issues", "issue_comment", "pull_request", "pull_request_review", "check_suite", "installation"}
    assert [entry for entry in server.entries() if "traceback" in entry] == []


def test_the_benchmark_runs_and_loses_nothing():
    command = [sys.executable, ROOT / "bench/webhooks.py", "--deliveries", "100", "--rate", "20", "--json"]

    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    assert (found["floor"]["acknowledged"], found["ralph"]["acknowledged"], found["lost"]) == (100, 100, 0)
