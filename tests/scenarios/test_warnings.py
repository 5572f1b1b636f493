"""The review judges the warnings, and all of its findings go to one call."""

import pytest

from tests.rig.agent import says
from tests.rig.bench import writes
from tests.rig.github import ONE_STORY
from tests.rig.projects import PYTHON

WEAK = PYTHON.code("double", 2), PYTHON.tests("double", None), PYTHON.report("double")
SURVIVES = "The story's tests still pass if `double` in `double.py` only returns `1` or `2`."
pytestmark = pytest.mark.comments("ready")


def test_a_warning_gets_no_call_and_needs_attention_unless_the_review_dismisses_it(github, agent):
    agent.once("story", *WEAK, "echo x > double.py.bak")
    agent.once("review", says(summary="Fine.", unmet=[], dismissed=[{"warning": "W2", "reason": "It is a sample."}]))
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle(sweeps=1)

    assert (agent.calls, issue.status) == (["story US-001", "review"], "ready")
    assert f"W1, about US-001: {SURVIVES}" in agent.prompts[1]
    visible, _, collapsed = issue.pull_request.body.partition("<details>")
    assert f"1. US-001: {SURVIVES}" in visible and "double.py.bak" not in visible
    assert "| ⚠️ proven, with 1 warning: `test_double` | 1, no mapping to tests |" in visible
    assert "1 warning that the reviewing agent dismissed" in collapsed
    assert "`double.py.bak`. *Dismissed:* It is a sample." in collapsed


def test_a_bug_that_the_reviewer_reproduces_is_fixed_and_shown_before_and_after(github, agent):
    agent.once("story", *PYTHON.story("double", 2, decisions=["Multiplied, as adding is slower."]))
    findings = [
        {"title": "Text is repeated", "reproduce": "python -S -c 'from double import *; assert double(\"2\") == 4'"},
        {"title": "Zero crashes", "reproduce": "python -S -c 'from double import *; double(0)'"},
    ]
    agent.once("review", says(summary="Two doubts.", unmet=findings))
    test = PYTHON.test.format(name="double", body="self.assertEqual(double('2'), 4)")
    fix = writes("double.py", "def double(n):\n    return int(n) * 2\n"), writes("tests/test_text.py", test)
    agent.once("story", *fix, PYTHON.report("text"))
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle(sweeps=1)

    assert agent.calls == ["story US-001", "review", "story R-1", "review"]
    assert "This command reproduces it" in agent.prompts[2]
    body = issue.pull_request.body
    visible = body.partition("<details>")[0]
    order = ["## Summary", "Zero crashes (not reproduced)", "| Story |", "AssertionError: '22' != 4", "After it:", "OK"]
    assert sorted(order, key=body.index) == order
    assert "**R-1** Text is repeated (reproduced)" in body
    assert all(text in body and text not in visible for text in ("adding is slower", "-m unittest", "AssertionError"))
