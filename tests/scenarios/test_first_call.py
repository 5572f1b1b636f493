"""The first call on an ordinary issue does the work, and a review follows."""

import pytest

from tests.rig.agent import plans, says
from tests.rig.bench import writes
from tests.rig.projects import PYTHON

PROSE = "Numbers cannot be doubled. Please add a way."
MAPPING = [{"criterion": 1, "tests": ["test_double"]}]
BUILDS = PYTHON.story("double", 2, title="Add double", acceptanceCriteria=["double(5) is 10"], criteria=MAPPING)
pytestmark = pytest.mark.comments("ready")


def bug(title, check):
    return {"title": title, "reproduce": f"python -S -c 'from double import *; assert {check}'  # {title}"}


def test_a_clean_issue_takes_two_calls_and_the_reviewer_leaves_nothing_behind(github, agent):
    agent.once("plan", *BUILDS)
    agent.once("review", "echo tried > double.py; echo x > scratch.txt", says(summary="It doubles.", unmet=[]))
    issue = github.open_issue(PROSE)

    github.run_until_idle(sweeps=1)

    assert (agent.calls, issue.status, issue.commits) == (["plan", "review"], "ready", ["US-001: Add double"])
    assert "| ✅ proven: `test_double` | 1 of 1 tested |" in issue.pull_request.body
    assert "Needs your attention" not in issue.pull_request.body
    assert (issue.file("double.py"), issue.file("scratch.txt")) == ("def double(n):\n    return n * 2\n", None)


def test_three_findings_take_four_calls_and_the_second_review_sees_only_the_fix(github, agent):
    agent.once("plan", *BUILDS)
    findings = [bug("Text", 'double("2") == 4'), bug("Nothing", "double(None) == 0"), {"title": "Say so in NOTES.md"}]
    agent.once("review", says(summary="It doubles.", unmet=findings))
    fix = writes("double.py", "def double(n):\n    return int(n or 0) * 2\n")
    agent.once("story", fix, "echo Doubles > NOTES.md", says(outcome="done"))
    issue = github.open_issue(PROSE)

    github.run_until_idle(sweeps=1)

    assert (agent.calls, issue.status) == (["plan", "review", "story R-1", "review"], "ready")
    assert all(finding["title"] in agent.prompts[2] for finding in findings)
    diff = agent.prompts[3].partition("## The diff of the fix")[2]
    assert "int(n or 0)" in diff and "test_double" not in diff
    assert issue.pull_request.body.count("(reproduced)") == 2


def test_a_fix_is_committed_only_when_every_bug_is_gone(github, agent):
    agent.once("plan", *BUILDS)
    agent.once("review", says(unmet=[bug("Text", 'double("2") == 4'), bug("Nothing", "double(None) == 0")]))
    for body in ("int(n) * 2", "int(n or 0) * 2"):
        agent.once("story", writes("double.py", f"def double(n):\n    return {body}\n"), says(outcome="done"))
    issue = github.open_issue(PROSE)

    github.run_until_idle(sweeps=1)

    assert agent.calls == ["plan", "review", "story R-1", "story R-1", "review"]
    assert issue.commits == ["US-001: Add double", "R-1: Fix the review's 2 findings"]


def test_the_edits_of_a_call_that_returns_stories_are_discarded_and_its_learnings_are_passed_on(github, agent):
    agent.once("plan", "echo x > tried.txt", plans("Only", learnings=["The cause is in parse()."]))
    issue = github.open_issue(PROSE)

    github.run_until_idle(sweeps=1)

    assert (agent.calls, issue.file("tried.txt")) == (["plan", "story P-1", "review"], None)
    assert "The cause is in parse()." in agent.prompts[1]


def test_work_that_fails_a_gate_goes_on_as_a_story_with_its_files(github, agent):
    github.configure(gates='[quality_gates]\ntest = "test ! -e broken"')
    agent.once("plan", "touch broken", *BUILDS)
    agent.once("story", "rm broken", PYTHON.report("double"))
    issue = github.open_issue(PROSE)

    github.run_until_idle(sweeps=1)

    assert (agent.calls, issue.commits) == (["plan", "story US-001", "review"], ["US-001: Add double"])
    assert "double(5) is 10" in agent.prompts[1] and issue.file("double.py")


def test_gates_that_the_first_call_proposes_judge_its_own_work(github, agent):
    github.configure(gates="")
    proposed = {"setup": "touch /dev/null", "gates": {"tidy": "test ! -e broken"}}
    agent.once("plan", "touch broken", *PYTHON.story("double", 2, proposed=proposed))
    agent.once("story", "rm broken", PYTHON.report("double"))
    issue = github.open_issue(PROSE)

    github.run_until_idle(sweeps=1)

    assert agent.calls == ["plan", "story US-001", "review"] and "✅ tidy" in issue.pull_request.body


def test_a_custom_planning_prompt_keeps_the_call_from_building(github, agent):
    github.push({".ralph/prompts/plan.md": "Plan it our way."})
    agent.once("plan", *BUILDS)
    issue = github.open_issue(PROSE)

    github.run_until_idle(sweeps=1)

    assert agent.calls[:3] == ["plan", "plan", "story P-1"] and issue.file("double.py") is None
    assert agent.prompts[0].startswith("Plan it our way.") and "If you did the work" not in agent.prompts[0]


@pytest.mark.comments("halt")
def test_one_wrong_finding_does_not_hold_back_the_fixes_of_the_others(github, agent):
    agent.once("plan", *BUILDS)
    agent.once("review", says(unmet=[bug("Text", 'double("2") == 4'), bug("Wrong", "double(5) == 11")]))
    agent.always("story", writes("double.py", "def double(n):\n    return int(n) * 2\n"), says(outcome="done"))
    issue = github.open_issue(PROSE)

    github.run_until_idle(sweeps=1)

    assert agent.calls == ["plan", "review", "story R-1", "story R-1", "review"]
    assert "int(n)" in issue.file("double.py") and issue.pull_request.raw.pull.draft
    unfixed = [line for line in issue.pull_request.body.splitlines() if "it is not fixed" in line]
    assert unfixed and all("Wrong" in line and "Text" not in line for line in unfixed)


def test_work_whose_invalid_report_lists_no_stories_is_kept(github, agent):
    agent.once("plan", *BUILDS[:2], """echo '{"outcome": "done", "title": "Add double", "userStories": [],}'""")
    issue = github.open_issue(PROSE)

    github.run_until_idle(sweeps=1)

    assert (agent.calls, issue.commits) == (["plan", "review"], ["US-001: Add double"])
