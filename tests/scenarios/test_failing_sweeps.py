"""What a sweep does about a wake-up that died, and about an issue that it cannot steer either."""

import pytest
from flask import jsonify

from ralph_bot.fake_github import runs
from tests.rig.github import ONE_STORY

SWEEP = "ralph-sweep.yml"


def sweep(github):
    assert github.runner.tick(), "The sweep is off."
    github.runner.execute(run := github.repo.runs[-1])
    return run.conclusion


def answer_with(github, is_meant, answer, status=200):
    def intercept(exchange):
        if not is_meant(exchange):
            return None
        response = jsonify(answer)
        response.status_code = status
        return response

    github.site.before.append(intercept)


@pytest.mark.comments("failing")
def test_a_fault_that_follows_each_new_state_is_said_once(github):
    issue = github.open_issue(ONE_STORY)
    answer_with(github, lambda exchange: exchange.path.endswith("/pulls"), {"errors": 1}, 422)
    while run := github.runner.queued():
        github.runner.execute(run)

    assert [sweep(github) for _ in range(2)] == ["failure"] * 2
    (notice,) = issue.notices
    assert "TypeError" in notice


def test_an_issue_that_cannot_even_be_read_holds_up_no_other(github):
    github.delivers_events = False
    issues = [github.open_issue(ONE_STORY) for _ in range(3)]
    github.repo.workflows[SWEEP] = True
    answer_with(github, lambda exchange: f"'number': {issues[1].number}" in str(exchange.body), {"data": {}})

    assert sweep(github) == "failure"
    assert [issue.status for issue in issues] == ["working", None, "working"]


@pytest.mark.comments("halt")
def test_a_resume_whose_run_died_is_heard_under_a_halt_that_keeps_its_ticket(github):
    issue = github.open_issue(ONE_STORY)
    github.run_next()
    github.fail("GET", "/artifacts", 403, times=1000, message="Resource not accessible by integration")
    github.run_until_idle(sweeps=0)
    assert issue.status == "needs_help: not_permitted" and issue.state.ticket

    github.site.before.clear()
    issue.comment("/ralph resume")
    runs.finish(github.repo, github.runner.queued(), "failure")
    github.repo.workflows[SWEEP] = True
    sweep(github)

    assert issue.commits == ["US-001: Story 1"]


def test_a_sweep_that_github_fails_stays_on_for_the_wake_up_that_died(github):
    issue = github.open_issue(ONE_STORY)
    issue.comment("/ralph pause")
    github.run_until_idle(sweeps=0)
    issue.comment("/ralph resume")
    runs.finish(github.repo, github.runner.queued(), "failure")
    outage = {"errors": [{"message": "Something went wrong"}]}
    answer_with(github, lambda exchange: "query ReadIssue" in str(exchange.body), outage)
    assert sweep(github) == "failure"

    github.site.before.clear()
    sweep(github)

    assert issue.status == "working"
