"""What a local run keeps, counts and says, when it is interrupted or the agent's answer is incomplete."""

import json
import os
import shutil
import signal

import pytest

from tests.rig.laptop import prd, wait_until
from tests.rig.paid_agent import PaidAgent

GATED = 'review = false\nquality_gates.test = "true"\n'


@pytest.fixture
def claude(laptop, agent):
    made = PaidAgent(laptop.home / "paid", agent)
    laptop.env |= made.env
    return made


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_ended_in_the_gates_keeps_the_cost_and_calls_no_second_agent(laptop, agent, claude, number):
    gate = json.dumps(f"[ -e $HOME/calm ] || {{ {laptop.hang()}; }}")
    laptop.commit({"prd.json": prd("Add"), ".ralph/config.toml": f"review = false\nquality_gates.test = {gate}\n"})
    running = laptop.start("run")
    laptop.hung()

    os.killpg(running.pid, number)
    running.result()
    (laptop.home / "calm").touch()

    assert "cost $2.00" in laptop.expect(0, "run")
    assert (len(agent.calls), laptop.ticks) == (1, [True])


def test_an_interrupted_agents_cost_is_counted(laptop, agent, claude):
    laptop.commit({"prd.json": prd("Add"), ".ralph/config.toml": GATED})
    agent.once("story", "echo half > half.txt", laptop.hang())
    running = laptop.start("run")
    laptop.hung()

    os.kill(running.pid, signal.SIGINT)

    assert running.result().code == 130 and "cost $3.00" in laptop.expect(0, "run")


def test_the_daily_cap_counts_the_work_trees_other_plans(laptop, agent, claude):
    laptop.commit({"prd.json": prd("Add"), ".ralph/config.toml": f"{GATED}max_cost_usd_per_day = 2\n"})
    laptop.expect(0, "run")
    laptop.commit({"other.md": "- [ ] Another\n"})

    running = laptop.start("run", "other.md")
    wait_until(lambda: "max_cost_usd_per_day" in running.log.read_text())
    os.kill(running.pid, signal.SIGINT)

    assert (running.result().code, claude.charges) == (130, [2])


def test_an_agent_that_changes_and_says_nothing_is_tried_again(laptop, agent):
    laptop.commit({"prd.json": prd("Add")})
    agent.once("story", "true")
    agent.once("story", "echo stub > stub.txt; echo PASSWORD=x > .env; echo 'I have added a stub. Next I will'")

    output = laptop.expect(0, "run")

    assert "failed: The agent changed nothing and gave no report." in output and "The agent says" not in output
    assert "The agent gave no report for: US-1." in output
    assert "may hold credentials (see `allowed_credential_files`): .env." in output
    assert ".env" not in laptop.git("ls-files")


def test_a_file_that_was_committed_with_other_line_ends_is_not_uncommitted_work(laptop):
    laptop.commit({"prd.json": prd("Add"), "old.txt": "a\r\nb\r\n"})
    laptop.write({".gitattributes": "*.txt text eol=lf\n"})
    laptop.git("add", ".gitattributes")
    laptop.git("commit", "--quiet", "-m", "Attributes")
    os.utime(laptop.path / "old.txt")

    laptop.expect(0, "run")

    assert "old.txt" not in laptop.git("diff", "--name-only", "main", "HEAD")


def assert_pauses_for_the_day(laptop, *arguments):
    running = laptop.start("run", *arguments)
    wait_until(lambda: "max_cost_usd_per_day" in running.log.read_text())
    os.kill(running.pid, signal.SIGINT)
    assert running.result().code == 130


def plan_in_a_new_work_tree(laptop, claude, name):
    tree = laptop.work_tree(name)
    tree.env |= claude.env
    tree.commit({"prd.json": prd(name, branch=f"ralph/{name}")})
    return tree


@pytest.mark.parametrize("has_journal", [True, False])
def test_spending_outlasts_an_archived_plan(laptop, claude, has_journal):
    laptop.commit({"prd.json": prd("Add"), ".ralph/config.toml": f"{GATED}max_cost_usd_per_day = 10\n"})
    claude.costs(10)
    laptop.expect(0, "run")
    if not has_journal:
        shutil.rmtree(laptop.path / ".git/ralph/spending")
    laptop.expect(0, "archive", "first")
    laptop.commit({"prd.json": prd("Another")})

    assert_pauses_for_the_day(laptop)
    assert claude.charges == [10]


@pytest.mark.parametrize("since", ["removed", "it has no journal"])
def test_the_daily_cap_counts_other_work_trees(laptop, claude, since):
    laptop.commit({"prd.json": prd("Add"), ".ralph/config.toml": f"{GATED}max_cost_usd_per_day = 2\n"})
    (other := plan_in_a_new_work_tree(laptop, claude, "other")).expect(0, "run")
    if since == "removed":
        laptop.git("worktree", "remove", "--force", str(other.path))
    else:
        shutil.rmtree(laptop.path / ".git/ralph/spending")

    assert_pauses_for_the_day(laptop)
    assert claude.charges == [2]


def test_a_run_waits_for_money_that_another_work_tree_has_reserved(laptop, agent, claude):
    laptop.commit({"prd.json": prd("Add"), ".ralph/config.toml": f"{GATED}max_cost_usd_per_day = 10\n"})
    other = plan_in_a_new_work_tree(laptop, claude, "other")
    agent.once("story", laptop.hang(), "echo first > first.txt")
    first = laptop.start("run")
    laptop.hung()

    second = other.start("run")
    wait_until(lambda: "another work tree have reserved" in second.log.read_text())
    assert len(agent.calls) == 1
    laptop.release()

    assert (first.result().code, second.result().code, claude.charges) == (0, 0, [2, 2])
