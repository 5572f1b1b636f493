"""The counts that users pay for. Times are in bench/."""

from collections import Counter

import pytest

from ralph_bot.fake_github import runs
from ralph_bot.fake_github.models import Token
from ralph_bot.git.command import Remote
from ralph_bot.store.mirror import Mirror
from tests.rig.github import stories


def requests_by_run(github):
    """The push token belongs to no run, so its requests go to the run before them."""
    counts, run = Counter(), None
    for exchange in github.site.traffic:
        run = (exchange.token and exchange.token.run) or run
        counts[run] += exchange.is_api
    return counts


@pytest.mark.comments("ready")
def test_calls_jobs_and_requests(github, agent, tmp_path):
    github.add_ci()
    issue = github.open_issue(stories(3))
    github.run_until_idle()

    assert issue.status == "ready"
    assert agent.calls == ["story US-001", "story US-002", "story US-003", "review"]
    own = [run for run in github.repo.runs if run.workflow.startswith("ralph")]
    assert [(run.step, run.jobs) for run in own[:4]] == [(None, 1), ("story", 2), ("story", 2), ("story", 2)]
    assert requests_by_run(github)[own[2].id] <= 12
    assert not github.runner.tick()

    remote = Remote(f"{github.site.url}/{github.repo.name}.git", github.site.issue_token(Token("alice")))
    mirror = Mirror(tmp_path / "mirror", remote)
    stored = mirror.stored(mirror.ref_index(), issue.number)
    mirror.fetch(issue.head)
    assert mirror.objects.git("rev-list", "--count", stored.commit, issue.head) == "2"


def test_a_sweep_pays_nothing_for_loops_that_are_running_and_one_read_for_the_queue(github):
    github.configure("max_parallel = 2")
    for _ in range(5):
        github.open_issue()
        github.runner.execute(github.repo.runs[-1])
    for run in github.repo.runs:
        run.status = "in_progress" if run.status == "queued" else run.status

    github.runner.tick()
    sweep = github.run_next()

    # The labelled issues, the runs, the recent comments, the chores, the first in the queue, and the base workflow.
    assert requests_by_run(github)[sweep.id] == 6


@pytest.mark.comments("halt", "halt", "held", "ready")
def test_a_sweep_queries_waiting_loops_together_and_steers_those_that_can_move(github):
    github.configure("review = false\nchecks_timeout = 100000")
    github.add_ci()
    blocker = github.open_issue(labels=())
    issues = [github.open_issue(stories(1)) for _ in range(5)]
    waiting, blocked = issues[:3], issues[3:]
    for issue in blocked:
        issue.raw.blocked_by = [blocker.number]
    while run := github.runner.queued(ci=False):
        github.runner.execute(run)
    github.delivers_events = False
    running, held, outside = (run for run in github.repo.runs if run.workflow == "ci.yml")
    runs.new_check(github.repo, "test", running.commit, running.suite).status = running.status = "in_progress"
    held.status, held.conclusion = "completed", "action_required"
    runs.finish(github.repo, outside, "success")
    runs.set_status(github.repo, Token("alice"), outside.commit, "build", "pending", "", None)

    def sweep():
        github.runner.tick()
        github.runner.execute(run := github.repo.runs[-1])
        assert run.conclusion == "success", run.log
        return requests_by_run(github)[run.id]

    sweep()
    # The labelled issues, the runs, the comments, the heads' checks, the chores, the blockers and the base workflow.
    assert sweep() == 7

    runs.set_status(github.repo, Token("alice"), outside.commit, "build", "success", "", None)
    sweep()
    assert [issue.status for issue in waiting] == ["awaiting_checks", "awaiting_checks", "ready"]

    github.site.advance(100000)
    blocker.close()
    sweep()
    assert [issue.status for issue in waiting[:2]] == ["needs_help: checks_timeout"] * 2
    assert [issue.status for issue in blocked] == ["working"] * 2
