"""GitHub answers a filtered list of runs from a search index, which lags and ends at 1,000 results."""

import pytest

from ralph_bot.fake_github import runs
from ralph_bot.fake_github.models import Token
from ralph_bot.github.actions import Actions
from ralph_bot.github.client import Client
from ralph_bot.github.repo_address import RepoAddress
from tests.rig.github import ONE_STORY

ALICE, DAY = Token("alice"), 86_400


@pytest.mark.comments("ready")
def test_a_loop_reaches_ready_while_the_index_is_a_day_behind(github, agent):
    github.settings.search_lag = DAY
    github.add_ci("echo error: no repair; test -e repair.txt")
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle()

    assert (issue.status, agent.calls) == ("ready", ["story US-001", "review", "repair"])
    assert "error: no repair" in agent.prompts[2]
    assert github.iterations == 3


@pytest.mark.comments("held")
def test_a_held_run_that_the_index_lacks_is_not_taken_for_no_checks(github):
    github.settings.search_lag = DAY
    github.runner.steer_env.clear()
    github.add_ci()
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle(sweeps=1)

    assert issue.status == "awaiting_checks"
    assert "ralph init --app" in issue.notices[0]


def test_a_result_is_found_behind_a_thousand_later_runs(github, agent):
    issue = github.open_issue(ONE_STORY)
    github.run_next()
    run = github.runner.queued()
    github.runner.work(run)
    runs.finish(github.repo, run, "cancelled")
    for _ in range(1000):
        runs.dispatch(github.repo, ALICE, "ralph.yml", "main", {"issue": "99"}).status = "completed"

    github.runner.execute(github.wake(issue))

    assert (issue.commits, agent.calls) == (["US-001: Story 1"], ["story US-001"])


def test_runs_older_than_the_ticket_are_not_paged_through(github):
    for _ in range(200):
        runs.dispatch(github.repo, ALICE, "ralph.yml", "main", {"issue": "99"}).status = "completed"
    github.site.advance(120)
    issue = github.open_issue(ONE_STORY)

    github.run_until(iterations=1)

    assert issue.commits == ["US-001: Story 1"]
    assert {exchange.query.get("page") for exchange in github.site.traffic if exchange.path.endswith("/runs")} == {None}


@pytest.mark.parametrize("conclusion", ["failure", "cancelled", "timed_out"])
def test_the_sweep_makes_good_a_wake_up_that_was_cut_short(github, conclusion):
    github.settings.search_lag = DAY
    issue = github.open_issue(ONE_STORY)
    issue.comment("/ralph pause")
    github.run_until_idle(sweeps=0)
    assert issue.status == "paused: paused"

    issue.comment("/ralph resume")
    runs.finish(github.repo, github.runner.queued(), conclusion)
    github.runner.tick()
    github.run_next()

    assert issue.status == "working"


def test_a_failed_run_is_forgotten_once_a_later_one_for_its_issue_succeeds(github):
    ends = [(1, "failure"), (2, "success"), (1, "success"), (2, "failure"), (3, "failure"), (3, "skipped")]
    for issue, conclusion in ends:
        run = runs.dispatch(github.repo, ALICE, "ralph.yml", "main", {"issue": str(issue)})
        runs.finish(github.repo, run, conclusion)
    client = Client(RepoAddress.at(github.repo.name, github.site.api_url), github.site.issue_token(ALICE))

    assert Actions(client).recent(github.site.now()).failed == {2, 3}
