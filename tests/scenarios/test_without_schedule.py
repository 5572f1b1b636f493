"""No test here lets the sweep's schedule fire, except to show what a sweep hears."""

from datetime import timedelta

import pytest

from ralph_bot.fake_github import runs
from tests.rig.github import ONE_STORY
from tests.rig.paid_agent import RATE_LIMIT

pytestmark = pytest.mark.usefixtures("without_review", "polling")


@pytest.fixture
def waiting(github):
    """Let jobs wait as they do by default."""
    del github.runner.env["RALPH_MAX_WAIT"]


def sweeps(github):
    return [run.event for run in github.repo.runs if run.workflow == "ralph-sweep.yml"]


def limited_for(minutes):
    return RATE_LIMIT.replace("Too many requests", f"Rate limit reached. Try again in {minutes}m")


@pytest.mark.parametrize(("minutes", "dispatched"), [(1, 0), (25, 3)])
@pytest.mark.comments("ready")
def test_a_short_rate_limit_is_waited_out(github, waiting, paid, minutes, dispatched):
    paid.refuses(limited_for(minutes))
    github.meanwhile = lambda: paid.refuses("")
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle(sweeps=0)

    assert (issue.status, sweeps(github)) == ("ready", ["workflow_dispatch"] * dispatched)
    assert max(github.waited) <= 630 and paid.charges == [0, 2]


@pytest.mark.comments("ready")
def test_a_pause_that_ends_while_the_job_is_busy_is_not_left_to_the_schedule(github, waiting, paid):
    def slow_pushes(exchange):
        if exchange.path.endswith("/git-receive-pack") and paid.charges == [0]:
            github.site.advance(70)
            paid.refuses("")

    paid.refuses(RATE_LIMIT)
    github.site.after.append(slow_pushes)
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle(sweeps=0)
    assert issue.status == "ready"


def test_a_long_pause_starts_no_job_and_says_that_it_needs_the_schedule(github, waiting, paid):
    paid.refuses(limited_for(300))
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle(sweeps=0)

    assert (issue.status, sweeps(github), sum(github.waited)) == ("paused: rate_limit", [], 0)
    assert "Only the scheduled sweep wakes Ralph then" in issue.status_comment
    assert "or now on `/ralph resume`" in issue.status_comment


def rerun_takes(github, tmp_path, minutes):
    """CI fails once. Its second run takes so long, and its end raises no event."""
    github.add_ci(f"test -e {tmp_path}/ran || {{ touch {tmp_path}/ran; false; }}")
    began = []

    def meanwhile():
        for run in github.repo.runs:
            if run.attempt == 2 and run.status != "completed":
                if not began:
                    began.extend([github.site.now(), runs.new_check(github.repo, "ci", run.commit, run.suite)])
                    run.status = began[1].status = "in_progress"
                if github.site.now() - began[0] >= timedelta(minutes=minutes):
                    run.status = began[1].status = "completed"
                    run.conclusion = began[1].conclusion = "success"

    github.meanwhile = meanwhile


@pytest.mark.parametrize(("minutes", "dispatched"), [(5, 0), (15, 1)])
@pytest.mark.comments("ready")
def test_a_ci_rerun_is_waited_out(github, waiting, agent, tmp_path, minutes, dispatched):
    rerun_takes(github, tmp_path, minutes)
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle(sweeps=0)

    assert (issue.status, agent.calls, len(sweeps(github))) == ("ready", ["story US-001"], dispatched)


def test_the_chain_of_jobs_ends_after_max_wait(github, waiting, tmp_path):
    rerun_takes(github, tmp_path, minutes=600)
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle(sweeps=0)

    assert (issue.status, len(sweeps(github))) == ("awaiting_checks", 2)
    # `max_wait`, after the first poll for checks.
    assert 1700 < sum(github.waited) <= 1800 + 180 + 30
    assert "only the scheduled sweep wakes it" in issue.status_comment and "`/ralph status`" in issue.status_comment


@pytest.mark.comments("answer")
def test_a_sweep_hears_commands_whose_events_were_lost(github):
    paused, running = github.open_issue(), github.open_issue()
    github.run_until(iterations=1)
    paused.comment("/ralph pause")
    github.run_until(lambda: paused.status == "paused: paused" and not paused.state.tickets)
    github.repo.runs[:] = [run for run in github.repo.runs if run.status == "completed" or "ticket" in run.inputs]
    github.runner.queued().status = "in_progress"

    github.delivers_events = False
    paused.pull_request.comment("/ralph stop")
    running.comment("/ralph pause")
    github.runner.tick()
    github.run_next()

    assert (paused.status, running.status) == ("stopped: stopped", "paused: paused")
