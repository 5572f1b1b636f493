"""Issue templates, and other tools' plans, on GitHub."""

import pytest

from tests.rig.agent import plans
from tests.unit.plan.samples import case


@pytest.mark.comments("plan")
def test_the_planner_writes_the_stories_for_a_bug_report_with_choices(github, agent):
    agent.once("plan", plans("Keep the seed list"))
    issue = github.open_issue(case("01"), labels=("ralph:plan-first",))
    issue.label()
    github.run_until()

    assert agent.calls == ["plan"] and "[x] Safari" in agent.prompts[0]
    assert [story.title for story in issue.state.plan.user_stories] == ["Keep the seed list"]


@pytest.mark.comments("plan", "ready")
def test_what_is_left_out_is_said_with_the_plan_and_in_the_pull_request(github, agent):
    text = case("09b").replace('"Print labels","status":"open"', '"Print labels","status":"deferred"')
    github.push({".beads/issues.jsonl": text})
    issue = github.open_issue("Plan: .beads/issues.jsonl", labels=("ralph:plan-first",))
    issue.label()
    github.run_until()
    issue.comment("/ralph approve")
    github.run_until_idle()

    assert (issue.status, agent.calls) == ("ready", ["story seed-a1.3", "review"])
    for shown in (issue.notices[0], issue.status_comment, issue.pull_request.raw.body):
        assert "left out: seed-a1.2 (deferred)" in shown
    assert issue.file(".beads/issues.jsonl") == text.replace('plant","status":"open"', 'plant","status":"closed"')
