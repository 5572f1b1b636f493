"""Drives a repository whose wake-ups go to the App server."""

import json
import time
from contextlib import ExitStack

import requests

from ralph_bot.fake_github.app_server import deployed
from ralph_bot.fake_github.webhooks import signed_headers


def wait_for(condition, meanwhile=lambda: None, explain=lambda: ""):
    deadline = time.monotonic() + 240
    while not (found := condition()):
        assert time.monotonic() < deadline, f"It never happened. {explain()}"
        if not meanwhile():
            time.sleep(0.1)
    return found


def by_webhook(github, request):
    """Until the test's end no event starts a workflow, and the server's only sweep is the one at its start."""
    github.delivers_events = False
    request.addfinalizer((stack := ExitStack()).close)
    deployment = stack.enter_context(deployed(github.runner, {}))
    wait_for(lambda: deployment.server.metric("ralph_sweeps_total") and deployment.is_idle)
    return deployment


def deliver(server, event, payload):
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    headers = signed_headers(server.env["RALPH_WEBHOOK_SECRET"], event, body)
    return requests.post(f"{server.url}/webhook", body, headers=headers, timeout=120)


def labelled(repo, number=1):
    issue = {"number": number, "labels": [{"name": "ralph"}]}
    return {"action": "labeled", "label": {"name": "ralph"}, "issue": issue, "repository": {"full_name": repo}}


def errors(server):
    return [entry for entry in server.entries() if entry["level"] == "error"]
