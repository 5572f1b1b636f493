"""From a label to a ready pull request."""

import pytest

from tests.rig.agent import plans, says
from tests.rig.github import ONE_STORY


@pytest.mark.comments("ready")
def test_a_labelled_issue_becomes_a_ready_pull_request(github, agent):
    github.add_ci()
    issue = github.open_issue()

    github.run_until(iterations=1)
    assert issue.commits == ["US-001: Story 1"]
    assert not issue.pull_request.is_ready
    assert "Part of #1" in issue.pull_request.body
    assert "- [x] **US-001**" in issue.status_comment
    assert "**Iteration** 1 of 20" in issue.status_comment

    github.run_until_idle()
    assert agent.calls == ["story US-001", "story US-002", "review"]
    assert issue.status == "ready" and "Closes #1" in issue.pull_request.body
    assert issue.changed_files == ["US-001.txt", "US-002.txt"]
    assert github.repo.storage.git("rev-parse", "ralph/issue-1") == issue.head
    assert issue.pull_request.is_ready
    assert issue.pull_request.reviewers == ["alice"]
    assert issue.raw.reactions == [("eyes", "github-actions[bot]")]
    assert issue.raw.labels == ["ralph", "ralph:ready"]
    (ready,) = issue.notices
    assert ready.startswith("@alice #2 is ready for review: 2 of 2 stories pass.")
    assert github.repo.workflows["ralph-sweep.yml"] is False


def test_prose_goes_to_the_planner_and_an_invalid_plan_is_retried_with_its_errors(github, agent):
    agent.once("plan", says(userStories=[{"id": "A", "title": "No criteria"}]))
    agent.once("plan", "echo scribble > README.md", plans("Only"))
    issue = github.open_issue("Please add the thing.")

    github.run_until(iterations=3)

    assert agent.calls == ["plan", "plan", "story P-1"]
    assert "A needs a title and at least one acceptance criterion" in agent.prompts[1]
    assert issue.changed_files == ["P-1.txt"]


def test_a_red_gate_keeps_the_change_off_the_branch_and_informs_the_next_attempt(github, agent):
    agent.once(
        "story",
        "echo half > feature.txt",
        "echo the widget is upside down > broken",
        says(outcome="done", notes="Try turning it"),
    )
    agent.once("story", "rm broken")
    issue = github.open_issue(ONE_STORY)

    github.run_until(iterations=1)
    assert issue.head is None
    assert "❌ test" in issue.status_comment

    github.run_until(iterations=1)
    assert "error: the widget is upside down" in agent.prompts[1]
    assert "Try turning it" in agent.prompts[1]
    assert "+half" in agent.prompts[1]
    assert issue.changed_files == ["feature.txt"]
