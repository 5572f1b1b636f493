"""Measured goals, from an issue to its pull request."""

import pytest

from tests.rig.agent import says

pytestmark = pytest.mark.usefixtures("without_review")
GOAL = "Replace `old`.\n\n- **Remaining:** `grep -lw old *.js`"


@pytest.mark.comments("ready")
def test_a_migration_offers_what_was_gained_and_names_the_rest(github, agent):
    github.push({f"{name}.js": "old\n" for name in "abc"})
    agent.always("story", "sed -i s/old/new/ a.js b.js", says(outcome="failed", title="Replace old", summary="Not c."))
    issue = github.open_issue(GOAL)

    github.run_until_idle()

    body = issue.pull_request.body
    assert (issue.status, len(agent.calls), issue.state.iterations) == ("ready", 2, 1)
    assert "Part of #1" in body and "start 3, now 1, target 0" in body and "Left to do: `c.js`" in body
    assert "xychart-beta" in body and "line [3, 1]" in body
    assert "start 3, now 1, target 0; stopped short. Comment `/ralph resume` to go on.\n\n" in issue.status_comment


def test_an_outsiders_goal_line_runs_nothing(github, agent, tmp_path):
    mark = tmp_path / "ran"
    agent.once("plan", says(measuredGoal={"remaining": f"touch {mark}"}, userStories=[]))
    issue = github.open_issue(f"Fix it.\n\nRemaining: `touch {mark}`\nDone when: `touch {mark}`", (), by="mallory")
    issue.label("ralph")

    github.run_until(iterations=3)

    assert (agent.calls, issue.state.goal, mark.exists()) == (["plan", "plan", "story P-1"], None, False)
    assert "measuredGoal" not in agent.prompts[0] and "does not run this issue's commands" in issue.status_comment


@pytest.mark.parametrize("text", ["Plan: docs/plan.md", "Implement docs/plan.md"])
def test_an_issues_goal_stands_beside_the_plan_that_it_names(github, text):
    github.push({"docs/plan.md": "- [ ] Add a\n"})
    issue = github.open_issue(f"{text}\n\nDone when: `make check`")

    github.run_until(iterations=1)

    assert (issue.state.plan.source_file, issue.state.goal.lines.done_when) == ("docs/plan.md", "make check")
