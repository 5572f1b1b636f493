"""A measured goal in the files that `ralph run` takes."""

import pytest

from tests.rig.agent import says

REMAINING = "Replace it.\n\nRemaining: `grep -lw old *.py`\n"


def test_a_goal_that_was_met_is_measured_again_after_a_commit(laptop, agent):
    agent.always("story", "sed -i s/old/new/ a.py")
    laptop.commit({"a.py": "x\n", "PRD.md": REMAINING})
    assert "met already" in laptop.expect(0, "run")
    laptop.commit({"a.py": "old\n"})
    assert "start 1, now 0" in laptop.expect(0, "run")


@pytest.mark.parametrize(
    ("text", "calls"),
    [(REMAINING, ["story GOAL-1"]), ("Go on.\n\nDone when: `grep new a.py`\n", ["story PROMPT", "story GOAL-1"])],
)
def test_a_bare_prompt_may_have_a_goal(laptop, agent, text, calls):
    agent.once("story", "touch b.py", "echo '<promise>COMPLETE</promise>'", story="PROMPT")
    agent.always("story", "sed -i s/old/new/ a.py")
    laptop.commit({"a.py": "old\n", "PROMPT.md": text})
    laptop.expect(0, "run")
    assert (agent.calls, laptop.read("a.py")) == ([*calls, "review"], "new\n")


def test_prose_beside_done_when_is_planned_again_after_an_edit(laptop, agent):
    agent.once("plan", "touch a.py", says(outcome="done", title="Add a"))
    laptop.commit({"PRD.md": "Add a.\n\nDone when: `ls a.py`\n"})
    laptop.expect(0, "run")
    laptop.commit({"PRD.md": "Add a, and two more.\n\nDone when: `ls a.py`\n"})
    laptop.expect(0, "run")
    assert agent.calls == ["plan", "review", "plan", "story P-1", "story P-2", "review"]
