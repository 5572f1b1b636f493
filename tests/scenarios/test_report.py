"""`ralph report`, `/ralph report` and the issue that shows the report."""

import json
import re

import pytest
from inline_snapshot import snapshot

from ralph_bot.fake_github import issues, pulls
from ralph_bot.fake_github.models import Token
from ralph_bot.github.batch_queries import read_pulls
from ralph_bot.github.client import Client
from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.store.git_ref import state_ref
from tests.released.test_format_1 import FIXTURES
from tests.rig.agent import says
from tests.rig.github import ALICE, stories
from tests.rig.history import store_merged_loops, user_env
from tests.rig.people import Issue
from tests.rig.stored import restore

REPORT = ("report", "--repo", "acme/app")


def test_500_loops_take_at_most_15_requests_and_the_totals_equal_the_ledgers(github, laptop):
    states = store_merged_loops(github, 500)
    report = json.loads(laptop.expect(0, *REPORT, "--json", **user_env(github)))

    assert sum(exchange.is_api for exchange in github.site.traffic) <= 15
    totals, by_model = report["totals"], report["by_model"].values()
    assert (totals["opened"], totals["merged"], totals["agent_calls"]) == (500, 500, 3000)
    assert totals["cost_usd"] == pytest.approx(sum(state.cost_usd for state in states))
    assert len(by_model) == 3
    for key in ("opened", "merged", "merged_without_human_commit", "agent_calls", "cost_usd"):
        assert sum(model[key] for model in by_model) == pytest.approx(totals[key])


def test_a_format_1_loop_counts_and_a_damaged_one_is_named(github, laptop):
    issue, objects = restore(github, FIXTURES / "ready"), github.repo.storage.objects
    stored = json.loads(objects.file(state_ref(1), "state.json"))
    for number, run in enumerate(stored["ledger"], 1):
        run["usage"]["cost_usd"] = number / 4
    tree = objects.with_files(state_ref(1), {"state.json": json.dumps(stored).encode()})
    objects.git("update-ref", state_ref(1), objects.commit(tree, [], "With costs", ALICE))
    objects.git("update-ref", state_ref(9), objects.commit_files({"state.json": b"{"}, None, "Damaged\n", ALICE))
    github.push({"by-hand.txt": "a\n"}, issue.branch)
    issue.pull_request.merge()

    report = json.loads(laptop.expect(0, *REPORT, "--json", **user_env(github)))

    totals = report["totals"]
    assert (stored["format"], totals["cost_usd"]) == (1, sum(run["usage"]["cost_usd"] for run in stored["ledger"]))
    assert (totals["opened"], totals["merged"], totals["merged_without_human_commit"]) == (1, 1, 0)
    assert totals["median_seconds_to_ready"] > 0
    assert [loop["issue"] for loop in report["unreadable"]] == [9]


def test_an_empty_repository_and_bad_input(github, laptop):
    env = user_env(github)
    assert laptop.expect(0, *REPORT, "--since", "2026-01-31", **env).count("Totals since 2026-01-31") == 1
    assert "'soon' is not a date" in laptop.expect(2, *REPORT, "--since", "soon", **env)
    assert "needs a token" in laptop.expect(2, *REPORT, **env | {"GH_TOKEN": ""})


def test_pull_requests_are_found_by_number_although_one_is_hidden(github, site):
    github.push({"a.txt": "a\n"}, "topic")
    pulls.open_pull(github.repo, Token("bob"), "topic", "main", "A change", "", False)
    issues.edit_issue(github.repo, Token("bob"), github.repo.issue(1), None, None, "closed")
    client = Client(RepoAddress.at("acme/app", site.api_url), site.issue_token(Token("alice")))

    found = read_pulls(client, [1, 99, "topic"])

    assert list(found) == [1, "topic"] and found[1] == found["topic"]
    assert [(pull.state, pull.has_human_commit, bool(pull.closed_at)) for pull in found[1]] == [("closed", True, True)]


def test_the_command_on_someone_elses_pull_request_does_not_adopt_it(github):
    github.push({"a.txt": "a\n"}, "topic")
    pull = Issue(github, pulls.open_pull(github.repo, Token("bob"), "topic", "main", "A change", "", False))
    pull.comment("/ralph report")
    github.run_until_idle()

    assert pull.hear().count("| Pull requests opened | 0 |") == 1
    assert (pull.state, pull.raw.labels) == (None, [])


@pytest.mark.comments("ready")
def test_the_command_works_on_any_issue_and_the_pinned_issue_follows_the_statuses(github, agent, paid):
    pinned = github.open_issue("What Ralph is doing.", labels=())
    github.configure(f"review = false\nreport_issue = {pinned.number}")
    agent.once("story", "echo one > one.py", says(outcome="done", verify="test -e one.py"))
    issue = github.open_issue(stories(2))
    github.run_next()
    assert "### Running (1)\n\n- #2 Add the feature: working on story US-001" in pinned.body

    before = len(github.site.traffic)
    github.run_until(iterations=1)
    assert not [e for e in github.site.traffic[before:] if "PullHistory" in str(e.body) or e.path.endswith("/issues/1")]

    github.run_until_idle()
    assert pinned.body.startswith("What Ralph is doing.\n\n") and "### Ready for review (1)" in pinned.body
    pinned.comment("/ralph report", by="mallory")
    pinned.comment("/ralph report")
    issue.pull_request.comment("/ralph report since 2026-02-30")
    github.run_until_idle()

    assert re.sub(r"[\w ]+ min ", " TIME ", pinned.hear()) == snapshot("""\
### Ready for review (1)

- #2 Add the feature: ready (pull request #3) · 1 checked, 1 unproven · 2 warnings · +2 -0 in 2 files · cost $4.00

### Totals

|  | claude |
|---|--:|
| Pull requests opened | 1 |
| Adopted | 0 |
| Merged | 0 |
| Merged with no human commit | 0 |
| Closed unmerged | 0 |
| Review rounds | 0 |
| Median time to ready | TIME |
| Agent calls | 2 |
| Cost | $4.00 |
| Cost per merged pull request | - |\
""")
    assert "'2026-02-30' is not a date" in issue.pull_request.hear()
    assert (pinned.state, issue.status, len(agent.calls)) == (None, "ready", 2)


@pytest.mark.comments("halt")
def test_an_answered_issue_is_on_the_pinned_report_until_it_is_closed(github, agent):
    pinned = github.open_issue("", labels=())
    github.configure(f"report_issue = {pinned.number}")
    agent.once("story", says(outcome="answer", answer="It exists."))
    issue = github.open_issue(stories(1))
    github.run_until_idle(sweeps=0)
    assert "### Needs a person (1)" in pinned.body

    issue.close()
    github.run_until_idle(sweeps=0)
    assert "Needs a person" not in pinned.body
