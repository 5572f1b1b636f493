"""`ralph run` with `parallel_stories`: scheduling, integration, questions and limits."""

import json
import subprocess

import pytest

from tests.rig.agent import says
from tests.rig.laptop import BRANCH, prd, wait_until
from tests.rig.parallel_laptop import (
    WRITE,
    after,
    after_commit_of,
    arrives,
    independent,
    let_go,
    set_up,
    wait_for,
)

ASKS = says(outcome="question", question="Which colour?")


def test_stories_run_at_once_in_trees_that_keep_their_setup_and_each_commit_was_verified(laptop, agent):
    setup = 'pwd >> "$HOME/setups"; mkdir deps; echo code > deps/main'
    gate = 'test -e deps/main && echo US-*.txt >> "$HOME/verified"'
    set_up(laptop, 6, f"setup = {json.dumps(setup)}", files={".gitignore": "deps/\n"})
    laptop.commit({".ralph/config.toml": laptop.read(".ralph/config.toml") + f"log = {json.dumps(gate)}\n"})
    agent.always("story", arrives(), after("US-1", "US-2", "US-3"), "echo hello", WRITE)

    output = laptop.expect(0, "run")

    assert sorted(agent.calls) == [f"story US-{n}" for n in range(1, 7)]
    trees = (laptop.home / "setups").read_text().split()
    assert (len(trees), len(set(trees)), str(laptop.path) in trees) == (3, 3, False)
    commits, verified = laptop.git("rev-list", "--parents", "main..").splitlines(), laptop.read("../verified")
    assert [len(line.split()) for line in commits] == [2] * 6
    for line in commits:
        files = [name for name in laptop.git("ls-tree", "--name-only", line.split()[0]).split() if "US-" in name]
        assert " ".join(files) in verified.splitlines()
    assert (laptop.branch, laptop.ticks, laptop.uncommitted) == (BRANCH, [True] * 6, [])
    for part in ("Iteration 3 of 20: US-3", "  | [US-2] hello", "[US-3] Gate: test", "Verifying US-"):
        assert part in output
    assert "failed" not in output


@pytest.mark.parametrize(
    ("first", "second", "problem"),
    [
        ("echo 'needs old' > needs.md", "git rm -q old.md", "old.md is needed"),
        ("echo one > old.md", "echo two > old.md", "## Files in conflict\n\n- old.md"),
    ],
)
def test_two_stories_that_pass_alone_and_not_together_put_nothing_red_on_the_branch(
    laptop, agent, first, second, problem
):
    gate = "[ ! -e needs.md ] || [ -e old.md ] || { echo 'old.md is needed'; exit 1; }"
    set_up(laptop, 2, files={"old.md": "old\n"})
    laptop.commit({".ralph/config.toml": laptop.read(".ralph/config.toml") + f"fits = {json.dumps(gate)}\n"})
    agent.once("story", after("US-2"), first, WRITE, story="US-1")
    agent.once("story", arrives(), after_commit_of("US-1"), second, WRITE, story="US-2")
    agent.once("story", "echo both > old.md", WRITE, story="US-2")

    output = laptop.expect(0, "run")

    assert (laptop.subjects, len(agent.calls)) == (["US-1: Story 1", "US-2: Story 2"], 3)
    assert problem in agent.prompts[2] and "US-2.txt" in agent.prompts[2]
    assert laptop.read("old.md") == "both\n"
    for commit in laptop.git("rev-list", "main..").split():
        laptop.git("switch", "--detach", commit)
        assert subprocess.run(["bash", "-c", gate], cwd=laptop.path).returncode == 0
    assert "US-2 had passed on an older commit" in output


def test_a_plan_without_dependencies_stays_serial_and_says_so(laptop, agent):
    laptop.configure("parallel_stories = 3")
    laptop.write({"prd.json": prd("Add", "Remove")})
    agent.once("story", "cat US-1.txt > US-2.txt", story="US-2")

    output = laptop.expect(0, "run")

    assert "The plan states no dependencies" in output
    assert (agent.calls, laptop.read("US-2.txt")) == (["story US-1", "story US-2", "review"], "US-1\n")
    assert (laptop.ticks, laptop.uncommitted) == ([True, True], [".ralph/config.toml"])


def test_a_question_is_shown_at_once_and_a_note_starts_its_story_while_another_runs(laptop, agent):
    set_up(laptop, 2)
    agent.once("story", ASKS, story="US-1")
    agent.once("story", after_commit_of("US-1"), WRITE, story="US-2")
    running = laptop.start("run")
    wait_until(lambda: "question about US-1" in running.log.read_text())

    status, text = laptop.status(), laptop.expect(0, "status")
    assert (status["steps"], status["stories"][0]["question"]) == (
        [{"step": "story", "story": "US-2"}],
        "Which colour?",
    )
    assert "US-1 Story 1 (waits for your reply)\n      Question: Which colour?" in text
    laptop.expect(0, "note", "US-1: Teal.")

    assert running.result().code == 0
    assert "Teal." in agent.prompts[2]
    assert (laptop.subjects[0], running.log.read_text().count("question about US-1")) == ("US-1: Story 1", 1)


def test_at_width_one_a_question_and_a_blocked_story_park_only_themselves(laptop, agent):
    set_up(laptop, 3, width=1)
    agent.once("story", ASKS, story="US-1")
    agent.always("story", '[ "$RALPH_STORY_ID" = US-2 ] && echo "BROKEN $CALL" > "bad$CALL.txt"', WRITE)
    agent.always("split", "echo no")

    output = laptop.expect(1, "run")

    assert laptop.ticks == [False, False, True]
    assert output.index("question about US-1") < output.index("US-2 is blocked") < output.index("US-3 Story 3")
    laptop.expect(0, "note", "Teal.")
    laptop.ralph("run")
    assert laptop.ticks == [True, False, True]


def test_status_shows_each_running_story_and_the_iteration_limit_counts_them(laptop, agent):
    set_up(laptop, 4)
    agent.always("story", arrives(), after("go"), WRITE)
    running = laptop.start("run", "--max-iterations", "2")
    wait_for(laptop, "US-1", "US-2")

    assert "Step: US-1 Story 1\nStep: US-2 Story 2\n\n" in laptop.expect(0, "status")
    let_go(laptop)

    assert running.result().code == 1
    assert (len(agent.calls), laptop.ticks) == (2, [True, True, False, False])


def test_a_failing_setup_stops_the_run(laptop, agent):
    set_up(laptop, 3, 'setup = "exit 3"', files={"app.py": ""})

    assert "The `setup` command failed with status 3" in laptop.expect(1, "run")
    assert (agent.calls, laptop.branch) == ([], BRANCH)


def test_a_folder_for_the_trees_that_cannot_be_made_is_refused_before_anything_changes(laptop):
    set_up(laptop, 2)

    assert "Set XDG_STATE_HOME" in laptop.expect(2, "run", XDG_STATE_HOME=str(laptop.path / "README.md"))
    assert laptop.branch == "main"


def test_an_active_environment_in_the_checkout_is_not_used_in_a_tree(laptop, agent):
    laptop.configure("parallel_stories = 2", "review = false")
    laptop.commit({"prd.json": independent(1)})
    agent.once("story", 'echo "$VIRTUAL_ENV $PATH $PYTHONPATH" | sed "s|$PWD|TREE|g" > seen.md')
    venv = laptop.path / ".venv"

    laptop.expect(0, "run", VIRTUAL_ENV=str(venv), PATH=f"{venv}/bin:/usr/bin:/bin", PYTHONPATH=f"{laptop.path}:/lib")

    active, path, imports = laptop.read("seen.md").split()
    assert (active, path, imports.split(":")[1:]) == ("TREE/.venv", "TREE/.venv/bin:/usr/bin:/bin", ["TREE", "/lib"])
