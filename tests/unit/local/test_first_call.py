"""`ralph run` on prose, when the first call does the work."""

import sys
from pathlib import Path

from tests.rig.agent import says
from tests.rig.bench import writes
from tests.rig.projects import PYTHON

PROSE = {"idea.md": "Numbers cannot be doubled. Please add a way.\n"}
WITH_PYTHON = f"{Path(sys.executable).parent}:/usr/bin:/bin"


def test_the_work_is_committed_with_its_progress_and_a_second_run_calls_no_agent(laptop, agent):
    laptop.write(PROSE)
    agent.once("plan", "echo Done >> idea.md", PYTHON.code("double", 2), says(outcome="done", title="Add double"))
    for _ in range(2):
        laptop.expect(0, "run", "idea.md")
    assert (agent.calls, laptop.read("idea.md")) == (["plan", "review"], PROSE["idea.md"])
    committed = laptop.git("show", "--format=%s", "--name-only").split("\n")
    assert committed == ["US-001: Add double", "", "double.py", "idea.md", "progress.txt"]


def test_a_second_run_continues_unfinished_work_towards_the_whole_goal(laptop, agent):
    laptop.commit(PROSE)
    agent.once(
        "plan", "echo x > half.txt", says(outcome="more", title="Add half", acceptanceCriteria=["Half is there"])
    )
    laptop.expect(1, "run", "idea.md", "--max-iterations", "1")
    laptop.expect(0, "run", "idea.md")
    assert (agent.calls, laptop.read("half.txt")) == (["plan", "story US-001", "review"], "x\n")
    story = agent.prompts[1].partition("## Your story")[2]
    assert "all that the goal asks for" in story and "Half is there" not in story


def test_work_that_its_title_calls_a_refactoring_gets_the_neutral_verdict(laptop, agent):
    test = PYTHON.test.format(name="double", body="self.assertEqual(double(5), 10)")
    code = {"double.py": "def double(n):\n    return n * 2\n", "tests/test_double.py": test}
    laptop.commit({"idea.md": "Use a sum in double.\n", **code})
    edit = writes("double.py", "def double(n):\n    return n + n\n")
    agent.once("plan", edit, PYTHON.report("double", title="Simplify double"))
    assert "It is a refactoring" in laptop.expect(0, "run", "idea.md", PATH=WITH_PYTHON)
