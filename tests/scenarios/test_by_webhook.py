"""The loop, driven by signed webhooks through real gunicorn."""

import os
import threading

import psutil
import pytest
from flask import Response

from ralph_bot.fake_github import apps
from ralph_bot.fake_github.app_server import AppServer, add_workflow
from tests.rig.github import ONE_STORY, GitHub
from tests.rig.server import by_webhook, deliver, errors, labelled, wait_for


@pytest.mark.comments("ready")
def test_two_replicas_that_hear_everything_do_each_thing_once(github, agent, request):
    deployment = by_webhook(github, request)
    first = deployment.server
    github.add_ci()
    with AppServer(github.site, deployment.app, first.env, first.log.with_name("second.log")) as second:
        deployment.webhook.copies.append(f"{second.url}/webhook")
        issue = github.open_issue(ONE_STORY)

        wait_for(lambda: "ralph:ready" in issue.raw.labels, github.run_next, lambda: errors(first) + errors(second))
        wait_for(lambda: deployment.is_idle and second.is_idle)

        assert all(server.metric("ralph_tasks_total", kind="wake", outcome="done") for server in (first, second))
    assert agent.calls == ["story US-001", "review"]
    assert issue.commits == ["US-001: Story 1"]
    assert [(pull.is_ready, pull.raw.author) for pull in issue.pull_requests] == [(True, deployment.app.login)]
    assert "Ready for review" in issue.status_comment
    assert len(issue.notices) == 1
    runs = [(run.event, run.step) for run in github.repo.runs if run.workflow == "ralph.yml"]
    assert runs == [("workflow_dispatch", "story"), ("workflow_dispatch", "review")]
    assert {delivery.status for delivery in deployment.webhook.deliveries} == {200, 202}
    assert errors(first) + errors(second) == []


def test_an_outage_and_a_hanging_repository_hold_up_neither_start_nor_work_nor_stop(
    github, site, agent, zygote, tmp_path
):
    hanging, app = GitHub(site, agent, zygote, "acme/hanging"), apps.register(site)
    for each in (github, hanging):
        each.delivers_events = False
        add_workflow(each.repo)
        apps.install(site, app, each.repo.name)
        each.open_issue(ONE_STORY)
    reached, release = threading.Event(), threading.Event()

    def hang(exchange):
        if exchange.path.startswith("/acme/hanging"):
            reached.set()
            release.wait(240)

    # The sweep stays down throughout, so that only the deliveries can start these loops.
    site.before += [lambda exchange: exchange.path.endswith("/app/installations") and Response(status=503), hang]
    (scratch := tmp_path / "scratch").mkdir()
    with AppServer(site, app, github.plain_env | {"TMPDIR": str(scratch)}, tmp_path / "server.log") as server:
        deliver(server, "issues", labelled("acme/hanging"))
        wait_for(reached.is_set)
        deliver(server, "issues", labelled("acme/app"))
        wait_for(lambda: server.metric("ralph_tasks_total", outcome="done"))
        assert [["ticket" in run.inputs for run in each.repo.runs] for each in (github, hanging)] == [[True], []]

        started = psutil.Process(server._process.pid).children(recursive=True)
        git = next(process for process in started if process.name() == "git")
        # It gives way to webhooks only if it is nicer than the server and in the same session.
        assert (git.nice() > psutil.Process().nice(), os.getsid(git.pid)) == (True, os.getsid(server._process.pid))
        code = server.stop()
        left = [process.name() for process in psutil.wait_procs(started, 5)[1] if process.status() != "zombie"]
        release.set()

    assert (code, left) == (0, [])
    assert [entry["unfinished"] for entry in server.entries() if entry["message"] == "stopped"] == [1]
    assert list(scratch.iterdir()) == []


def test_the_server_says_so_if_it_cannot_start_the_workflow(github, request):
    by_webhook(github, request)
    github.repo.workflows["ralph.yml"] = False

    issue = github.open_issue(ONE_STORY)
    wait_for(lambda: issue.notices)

    assert "Ralph cannot start its workflow" in issue.hear()
