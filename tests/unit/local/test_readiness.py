"""`ralph run` exits 0 only if the last commit is ready, and leaves a person's reverts alone."""

import json

from tests.rig.agent import says
from tests.rig.laptop import prd


def test_a_bug_that_stands_exits_1(laptop, agent):
    laptop.write({"prd.json": prd("Add")})
    agent.once("review", says(unmet=[{"title": "Zero crashes", "reproduce": "test -e fixed"}]))

    assert "Not fixed: Zero crashes (reproduced)" in laptop.expect(1, "run")

    agent.once("story", "touch fixed", says(outcome="done"))
    laptop.expect(0, "run")


def test_a_review_with_no_verdict_exits_1_until_it_is_skipped(laptop, agent):
    laptop.write({"prd.json": prd("Add")})
    agent.always("review", "echo Looks good")
    assert "Not ready. The review gave no verdict" in laptop.expect(1, "run")

    laptop.expect(0, "note", "/ralph skip review")
    laptop.expect(0, "run")

    assert agent.calls == ["story US-1", *["review"] * 3]


def test_code_that_nothing_verified_exits_1(laptop, agent):
    laptop.commit({".ralph/config.toml": f"agent_command = {json.dumps(agent.command)}\n", "prd.json": prd("Add")})
    agent.once("story", "echo 'def f(:' > app.py", "echo 'Sorry, I could not finish'")

    output = laptop.expect(1, "run")

    assert "Not ready. Nothing was verified" in output and "[quality_gates]" in output
    assert laptop.status()["status"] == "needs_help"


def test_a_persons_commit_between_runs_is_tested_with_no_agent(laptop, agent):
    laptop.write({"prd.json": prd("Add")})
    laptop.expect(0, "run")

    laptop.commit({"mine.txt": "BROKEN\n"})
    assert "the widget is cracked" in laptop.expect(1, "run")
    laptop.commit({"mine.txt": "fine\n"})
    laptop.expect(0, "run")

    assert agent.calls == ["story US-1", "review"]


def test_a_revert_stays_although_it_unticks_the_story(laptop, agent):
    laptop.write({"prd.json": prd("Add", "Remove")})
    laptop.expect(0, "run")
    laptop.git("revert", "--no-edit", "HEAD")
    head = laptop.git("rev-parse", "HEAD")

    for _ in range(2):
        assert "You reverted US-2" in laptop.expect(0, "run")
    assert (laptop.git("rev-parse", "HEAD"), laptop.ticks) == (head, [True, False])
    assert agent.calls.count("story US-2") == 1

    laptop.expect(0, "note", "/ralph retry US-2")
    laptop.expect(0, "run")
    assert laptop.ticks == [True, True] and laptop.read("US-2.txt")


def test_a_later_story_may_not_bring_back_a_file_that_a_person_deleted(laptop, agent):
    laptop.write({"prd.json": prd("Add", "Remove")})
    agent.once("story", "seq 9 > one.txt; echo x > extra.txt", says(outcome="done"))
    laptop.expect(1, "run", "--once")
    laptop.git("rm", "--quiet", "extra.txt")
    laptop.commit({})
    agent.once("story", "echo x > two.txt; echo y > extra.txt", says(outcome="done"))
    agent.once("story", "rm extra.txt", says(outcome="done"))

    assert "A person has deleted extra.txt" in laptop.expect(0, "run")

    assert "## Removed by a person\n\nextra.txt" in agent.prompts[1]
    assert laptop.git("ls-files", "extra.txt", "two.txt") == "two.txt"
