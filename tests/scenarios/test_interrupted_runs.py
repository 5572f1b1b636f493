"""Runs that are cancelled, stopped, out of time or lost. Their work and their cost are kept."""

import pytest

from ralph_bot.fake_github import runs
from ralph_bot.fake_github.models import Token
from tests.rig.agent import says
from tests.rig.fake_helpers import time_out
from tests.rig.github import ONE_STORY

pytestmark = pytest.mark.usefixtures("without_review", "polling")


@pytest.fixture
def marker(tmp_path):
    return tmp_path / "is-running"


def start(github):
    issue = github.open_issue(ONE_STORY)
    github.run_next()
    return issue


def hangs_once(marker):
    return f"[ -e {marker} ] || {{ touch {marker}; sleep 100; }}"


@pytest.mark.comments("ready")
def test_cancel_during_the_agent_pauses_and_keeps_its_files_and_cost(github, agent, paid, marker):
    agent.once("story", "echo half > half.txt", hangs_once(marker))
    issue = start(github)

    with github.while_running(marker) as run:
        runs.cancel(github.repo, Token("alice"), run)
    github.run_until_idle()

    assert (issue.status, len(agent.calls), issue.state.cost_usd) == ("paused: cancelled", 1, 1)
    assert "Someone cancelled the run" in issue.status_comment and "The work is saved." in issue.status_comment

    issue.comment("/ralph resume")
    github.run_until_idle()
    assert (issue.status, issue.changed_files) == ("ready", ["US-001.txt", "half.txt"])
    assert issue.state.cost_usd == sum(paid.charges) == 3


def test_cancel_in_the_jobs_last_steps_keeps_the_commit_and_starts_no_other_run(github, agent):
    def cancel(run):
        runs.cancel(github.repo, Token("alice"), run)
        run.work_job.conclusion = "cancelled"

    github.runner.after_work = cancel
    issue = github.open_issue()
    github.run_until_idle()
    assert (issue.status, issue.commits, len(agent.calls)) == ("paused: cancelled", ["US-001: Story 1"], 1)


def test_cancelling_a_run_that_has_not_started_pauses_and_costs_nothing(github, paid):
    issue = start(github)
    runs.cancel(github.repo, Token("alice"), github.runner.queued())
    github.run_until_idle()
    assert (issue.status, issue.state.iterations, issue.state.cost_usd) == ("paused: cancelled", 0, 0)


@pytest.mark.comments("ready")
def test_a_job_that_runs_out_of_time_is_not_taken_for_a_cancel(github, agent, paid, marker):
    github.configure(gates=f"quality_gates.test = '{hangs_once(marker)}'")
    issue = start(github)

    with github.while_running(marker) as run:
        time_out(github.repo, run)
    github.run_until_idle(sweeps=0)

    assert (issue.status, agent.calls, issue.state.cost_usd) == ("ready", ["story US-001"], 2)


@pytest.mark.comments("ready")
def test_stop_cancels_the_run_and_resume_only_verifies_its_work(github, agent, paid, marker):
    github.configure(gates=f"quality_gates.test = '{hangs_once(marker)}'")
    issue = start(github)

    with github.while_running(marker) as run:
        issue.comment("/ralph stop")
        github.run_next()
    assert (run.conclusion, issue.status, issue.head) == ("cancelled", "stopped: stopped", None)
    assert (issue.state.tickets, issue.state.cost_usd) == ({}, 2)

    issue.comment("/ralph resume")
    github.run_until_idle(sweeps=0)
    assert (issue.status, agent.calls) == ("ready", ["story US-001"])


def test_a_merge_cancels_the_run_and_its_cost_still_counts(github, agent, paid, marker):
    agent.once("story", "echo half > half.txt", hangs_once(marker), story="US-002")
    issue = github.open_issue()
    github.run_until(iterations=1)

    with github.while_running(marker):
        issue.pull_request.raw.pull.draft = False
        issue.pull_request.merge()
        while github.run_next():
            pass
    github.run_until_idle()

    assert (issue.status, issue.state.tickets, issue.file("half.txt")) == ("merged", {}, None)
    assert issue.state.cost_usd == sum(paid.charges) == 3


def test_a_run_that_leaves_nothing_is_charged_its_reservation_and_the_limit_holds(github, paid):
    paid.costs(20)
    github.runner.after_work = lambda run: github.repo.artifacts.clear()
    issue = start(github)

    github.run_until_idle()

    assert (issue.status, issue.state.cost_usd, sum(paid.charges)) == ("needs_help: max_cost", 25, 25)
    assert "$25.00 (estimate)" in issue.status_comment and "`max_cost_usd`" in issue.hear()


def test_a_gate_that_kills_every_job_costs_one_call(github, agent):
    github.configure(gates="quality_gates.test = 'kill -KILL $PPID'")
    issue = start(github)

    github.run_until_idle(sweeps=0, may_fail=True)

    assert (issue.status, agent.calls, github.iterations) == ("needs_help: runs_lost", ["story US-001"], 3)
    assert "The work is saved, and will be checked again with no agent." in issue.hear()


@pytest.mark.comments("ready")
def test_no_agent_starts_while_artifacts_cannot_be_uploaded(github, agent, paid):
    github.settings.artifact_storage_is_full = True
    issue = start(github)

    github.run_until_idle(sweeps=0, may_fail=True)
    assert (issue.status, agent.calls, github.iterations) == ("needs_help: cannot_upload", [], 1)
    assert "storage is full" in issue.hear() and issue.state.cost_usd == 0

    github.settings.artifact_storage_is_full = False
    issue.comment("/ralph resume")
    github.run_until_idle()
    assert issue.status == "ready"


@pytest.mark.comments("ready")
def test_resolved_conflicts_are_not_paid_for_twice(github, agent, marker):
    gate = f"[ -e {marker} ] || ! grep -q theirs US-001.txt || {{ touch {marker}; kill -KILL $PPID; }}"
    github.configure(gates=f"quality_gates.test = '{gate}'")
    issue = github.open_issue()
    github.run_until(iterations=1)
    github.push({"US-001.txt": "theirs\n"})

    github.run_until_idle(may_fail=True)

    assert marker.exists() and issue.status == "ready"
    assert (agent.calls.count("merge"), issue.file("US-001.txt")) == (1, "US-001\ntheirs\n")


def test_a_change_that_github_refuses_to_save_is_not_said_to_be_kept(github, agent):
    github.configure("max_iterations = 1")
    github.repo.settings.blocked_secret = "sk-live-1234"
    agent.once("story", "echo sk-live-1234 > key.txt; echo boom > broken", says(outcome="done"))
    issue = start(github)

    github.run_until_idle()

    for text in (issue.hear(), issue.status_comment):
        assert "The last change for story US-001 could not be saved: GitHub refused it" in text
        assert "All work is kept" not in text
