"""What is ready on GitHub and what is not, with real gates, commands and pushes."""

import pytest

from tests.rig.agent import says
from tests.rig.github import GATE, ONE_STORY

BUG = {"title": "Zero crashes", "reproduce": "test -e fixed"}


def first_line(issue):
    return issue.pull_request.body.splitlines()[1]


@pytest.mark.comments("halt")
def test_a_reproduced_bug_whose_fix_does_not_work_leaves_a_draft(github, agent):
    agent.once("review", says(unmet=[BUG]))
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle()

    assert issue.status.startswith("needs_help") and not issue.pull_request.is_ready
    assert issue.commits == ["US-001: Story 1"]
    assert "Zero crashes" in first_line(issue) and "Closes" not in issue.pull_request.body


@pytest.mark.comments("halt", "ready")
def test_a_review_that_crashes_is_retried_until_a_writer_skips_it(github, agent):
    agent.always("review", "exit 3")
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle()
    assert agent.calls == ["story US-001", *["review"] * 3]
    assert issue.status == "needs_help: not_reviewed" and not issue.pull_request.is_ready

    issue.pull_request.comment("/ralph skip review")
    github.run_until_idle()

    assert issue.pull_request.is_ready and first_line(issue) == "Closes #1." and len(agent.calls) == 4


@pytest.mark.comments("halt", "ready")
def test_code_that_nothing_verified_is_a_draft_until_a_gate_passes(github, agent):
    github.configure(gates="")
    agent.once("story", "echo 'def f(:' > app.py", "echo 'Sorry, I could not finish'")
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle()
    assert issue.status == "needs_help: not_verified" and not issue.pull_request.is_ready
    assert "Nothing was verified" in first_line(issue) and "Closes" not in issue.pull_request.body

    github.configure(gates=GATE)
    issue.comment("/ralph resume")
    github.run_until_idle()

    assert issue.pull_request.is_ready and agent.calls == ["story US-001", "review"]


@pytest.mark.comments("ready")
def test_documentation_alone_needs_no_test(github, agent):
    github.configure(gates="")
    agent.once("story", "echo More >> README.md", says(outcome="done"))
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle()

    assert issue.pull_request.is_ready and "only documentation has changed" in issue.pull_request.body


@pytest.mark.comments("ready", "halt", "ready")
def test_a_persons_push_is_tested_with_no_agent(github, agent):
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle()

    github.push({"broken": "by hand"}, issue.branch)
    github.run_until_idle()
    assert issue.status == "needs_help: head_fails" and not issue.pull_request.is_ready
    assert "The gate test failed" in first_line(issue) and "Only the quality gates" not in issue.pull_request.body

    fixed = github.push({"broken": None}, issue.branch)
    github.run_until_idle()
    assert issue.pull_request.is_ready and agent.calls == ["story US-001", "review"]
    assert f"{fixed[:12]}). Only the quality gates tested it." in issue.pull_request.body


@pytest.mark.comments("ready")
def test_the_review_gets_the_source_and_only_the_names_of_lock_and_generated_files(github, agent):
    agent.once(
        "story",
        "seq -f 'locked %090g' 3000 > a.lock; seq -f 'wide %0200g' 1500 > big.py; echo 'small = 1' > z.py",
        "echo 'made.js linguist-generated' > .gitattributes; echo 'by_a_tool()' > made.js",
        says(outcome="done"),
    )
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle()

    prompt = agent.prompts[agent.calls.index("review")]
    assert "+small = 1" in prompt and "part-N.txt" in prompt and "locked 0" not in prompt and "by_a_tool" not in prompt
    for name in ("a.lock (lock file)", "made.js (generated)"):
        assert name in prompt and name in issue.pull_request.body
    assert "big.py (not read)" in issue.pull_request.body


@pytest.mark.comments("ready", "reverted")
def test_a_reverted_story_is_not_built_again(github, agent):
    agent.once("story", "echo two > two.txt", says(outcome="done", verify="test -e two.txt"), story="US-002")
    issue = github.open_issue()
    github.run_until_idle()
    calls = agent.calls

    revert = github.push({"two.txt": None}, issue.branch)
    github.run_until_idle()

    assert (issue.status, issue.head, agent.calls) == ("ready", revert, calls)
    assert first_line(issue) == "Part of #1. **Missing:** US-002 Story 2 (reverted)."


@pytest.mark.comments("ready", "halt")
def test_a_push_that_is_queued_at_once_is_tested_and_stays_in_the_queue(github, agent):
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle()

    github.push({"broken": "by hand"}, issue.branch)
    issue.pull_request.queue()
    github.run_until_idle()

    assert (issue.status, agent.calls) == ("needs_help: head_fails", ["story US-001", "review"])
    assert issue.pull_request.is_ready and "The gate test failed" in first_line(issue)
