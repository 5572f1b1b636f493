"""`ralph run` with `parallel_stories`: interruptions, the user's own files, and agents that misuse git."""

import json
import os
import shutil
import signal

import pytest

from tests.rig.agent import says
from tests.rig.laptop import BRANCH
from tests.rig.parallel_laptop import (
    WRITE,
    after,
    after_commit_of,
    arrives,
    independent,
    let_go,
    set_up,
    until,
    wait_for,
)


def interrupt_three_stories(laptop, agent, number):
    """US-1 is committed, US-2 is in its gate, and the agents of US-3 and US-4 are half done."""
    gate = f"[ ! -e US-2.txt ] || {{ {arrives('gate')}; {after('go')}; }}"
    set_up(laptop, 4, files={".gitignore": ".env\n"})
    laptop.commit({".ralph/config.toml": laptop.read(".ralph/config.toml") + f"slow = {json.dumps(gate)}\n"})
    laptop.write({".env": "KEY=mine\n"})
    for story in ("US-3", "US-4"):
        agent.once("story", f"echo half > half-{story}.md", arrives(), after("go"), story=story)
    running = laptop.start("run")
    wait_for(laptop, "gate", "US-3", "US-4")
    os.killpg(running.pid, number)
    return running.result()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interruption_keeps_the_work_of_every_story(laptop, agent, number):
    ran = interrupt_three_stories(laptop, agent, number)
    if number == signal.SIGINT:
        assert (ran.code, laptop.branch, laptop.uncommitted) == (130, BRANCH, [])
    else:
        assert laptop.status()["status"] == "interrupted"
    let_go(laptop)

    output = ran.output + laptop.expect(0, "run")

    assert sorted(call[-1] for call in agent.calls) == list("123344")
    assert (laptop.read("half-US-3.md"), laptop.read("half-US-4.md")) == ("half\n", "half\n")
    assert (len(laptop.subjects), laptop.read(".env")) == (4, "KEY=mine\n")
    assert "US-2: The agent's finished work is kept" in output and "US-4: The unfinished work is kept" in output


def test_saved_work_outlasts_the_clone_and_git_gc_and_the_width_may_change(laptop, agent):
    interrupt_three_stories(laptop, agent, signal.SIGINT)
    laptop.git("gc", "--quiet", "--prune=now")
    shutil.rmtree(laptop.home / ".local/state/ralph")
    let_go(laptop)

    laptop.expect(0, "run", RALPH_PARALLEL_STORIES="1")

    assert (agent.calls.count("story US-2"), laptop.ticks) == (1, [True] * 4)
    assert (laptop.read("half-US-3.md"), laptop.git("for-each-ref", "refs/ralph")) == ("half\n", "")


def test_a_user_who_commits_during_a_run_loses_nothing(laptop, agent):
    set_up(laptop, 2)
    agent.always("story", arrives(), after("go"), WRITE)
    running = laptop.start("run")
    wait_for(laptop, "US-1", "US-2")
    laptop.commit({"mine.md": "mine\n"})
    let_go(laptop)

    assert running.result().code == 0
    assert sorted(laptop.subjects) == ["By hand", "US-1: Story 1", "US-2: Story 2"]
    assert (len(agent.calls), laptop.branch, laptop.uncommitted) == (2, BRANCH, [])


def test_a_user_who_moves_to_another_branch_stays_there_with_their_commit(laptop, agent):
    set_up(laptop, 2)
    agent.always("story", arrives(), after("go"), WRITE)
    running = laptop.start("run")
    wait_for(laptop, "US-1")
    laptop.git("switch", "--create", "mine")
    laptop.commit({"mine.md": "mine\n"})
    let_go(laptop)

    assert running.result().code == 0
    assert (laptop.branch, laptop.subjects, laptop.uncommitted) == ("mine", ["By hand"], [])
    assert laptop.git("rev-list", "--count", f"main..{BRANCH}") == "2"


@pytest.mark.parametrize(
    "misuse",
    [
        f"git checkout -q {BRANCH}; echo BROKEN > bad.txt; git add .; git commit -qm mine; git rm -q bad.txt",
        "git switch -qc feature; git commit -q --allow-empty -m mine; git branch -f main",
    ],
)
def test_an_agent_that_moves_branches_costs_the_other_story_nothing(laptop, agent, misuse):
    set_up(laptop, 2)
    main = laptop.git("rev-parse", "main")
    agent.once("story", after("US-2"), WRITE, story="US-1")
    agent.once("story", misuse, arrives(), after_commit_of("US-1"), WRITE, story="US-2")

    laptop.expect(0, "run")

    assert (laptop.subjects, len(agent.calls)) == (["US-1: Story 1", "US-2: Story 2"], 2)
    assert (laptop.git("rev-parse", "main"), laptop.git("branch", "--list", "feature")) == (main, "")
    assert not laptop.has_broken_code_on_a_branch


def test_an_agent_that_replaces_its_git_folder_still_has_its_files_committed(laptop, agent):
    set_up(laptop, 1)
    agent.once("story", "rm .git; git init -q", WRITE)

    laptop.expect(0, "run")

    assert (laptop.read("US-1.txt"), len(agent.calls)) == ("US-1\n", 1)


def test_an_ignored_plan_is_ticked_and_not_committed(laptop):
    laptop.configure("parallel_stories = 2", "review = false")
    laptop.commit({".gitignore": "prd.json\nprogress.txt\n"})
    laptop.write({"prd.json": independent(2)})

    laptop.expect(0, "run")

    assert (laptop.ticks, laptop.git("ls-files", "prd.json", "progress.txt")) == ([True, True], "")


@pytest.mark.parametrize(
    "ending",
    [after("never"), "exit 1", says(outcome="question", question="Which?")],
    ids=["interrupted", "failed", "asked"],
)
def test_work_that_conflicts_outlasts_an_agent_that_has_only_begun_to_resolve_it(laptop, agent, ending):
    set_up(laptop, 2, files={"old.md": "old\n"})
    agent.once("story", after("US-2"), "echo one > old.md", story="US-1")
    has_first_commit = until(f"git -C $HOME/project show {BRANCH}:old.md | grep -q one")
    agent.once("story", arrives(), has_first_commit, "echo two > old.md; echo chapter > long.md", story="US-2")
    agent.once("story", "echo both > old.md", arrives("again"), ending, story="US-2")
    running = laptop.start("run")
    if ending == after("never"):
        wait_for(laptop, "again")
        os.killpg(running.pid, signal.SIGINT)

    if running.result().code:
        laptop.expect(0, "note", "Carry on.")
        laptop.expect(0, "run")

    assert agent.calls[2:] == ["story US-2", "story US-2"]
    assert "+chapter" in agent.prompts[3] and "+both" in agent.prompts[3]
    assert (laptop.read("old.md"), laptop.read("long.md")) == ("both\n", "chapter\n")


@pytest.mark.parametrize("width", [1, 2])
def test_ctrl_c_while_git_reads_the_agents_files_keeps_them(laptop, agent, width):
    set_up(laptop, 1, width=width, files={".gitattributes": "US-*.txt filter=slow\n"})
    laptop.git("config", "filter.slow.clean", f"{arrives('git')}; {after('go')}; cat")
    running = laptop.start("run")
    wait_for(laptop, "git")

    os.killpg(running.pid, signal.SIGINT)
    let_go(laptop)

    assert running.result().code == 130
    laptop.expect(0, "run")
    assert (agent.calls, laptop.read("US-1.txt")) == (["story US-1"], "US-1\n")
