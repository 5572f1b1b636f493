"""Ctrl+C and `kill -9`."""

import contextlib
import json
import os
import re
import shutil
import signal
import time

import psutil
import pytest

from ralph_bot.local.heartbeat import ended_at
from tests.rig.laptop import BRANCH, prd, wait_until

HALF = ("echo half > half.txt", "sed -i s/false/true/ prd.json", "echo 'review = 7' > .ralph/config.toml")


def is_gone(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def kill_mid_attempt(laptop, agent, *script):
    laptop.configure("review = false")
    laptop.write({"prd.json": prd("Add")})
    agent.once("story", *script, laptop.hang())
    running = laptop.start("run")
    pid = laptop.hung()
    os.killpg(running.pid, signal.SIGKILL)
    running.result()
    wait_until(lambda: is_gone(pid) and ended_at(laptop.path / ".git/ralph") + 0.05 < time.time())
    laptop.release()


def test_ctrl_c_comes_back_to_the_branch_and_keeps_the_partial_work(laptop, agent):
    laptop.write({"prd.json": prd("Add")})
    config = laptop.read(".ralph/config.toml")
    agent.once("story", *HALF, laptop.hang())
    running = laptop.start("run")
    pid = laptop.hung()

    os.killpg(running.pid, signal.SIGINT)

    assert running.result().code == 130
    assert is_gone(pid)
    assert (laptop.branch, laptop.uncommitted, laptop.ticks) == (BRANCH, ["prd.json"], [False])
    assert laptop.read(".ralph/config.toml") == config
    laptop.expect(0, "run")
    assert laptop.git("show", "HEAD:half.txt") == "half"


def test_work_is_kept_when_a_gate_is_interrupted_while_the_change_is_set_aside(laptop, agent):
    gate = f"[ -e ../calm ] && exit; [ -e half.txt ] && exit 1; {laptop.hang()}"
    laptop.commit({"prd.json": prd("Add"), ".ralph/config.toml": f"[quality_gates]\ntest = {json.dumps(gate)}\n"})
    agent.once("story", "echo half > half.txt")
    running = laptop.start("run", "--agent-command", agent.command)
    laptop.hung()

    os.kill(running.pid, signal.SIGTERM)

    assert running.result().code == 143
    (laptop.home / "calm").touch()
    laptop.expect(0, "run", "--agent-command", agent.command)
    assert laptop.git("show", "HEAD:half.txt") == "half"


def test_after_kill_9_a_moved_ignored_file_and_an_empty_folder_are_still_the_persons(laptop, agent):
    laptop.commit({".gitignore": "/app/.env\n", "app/main.txt": "main\n"})
    laptop.write({"app/.env": "KEY=mine\n"})
    (laptop.path / "uploads").mkdir()
    kill_mid_attempt(laptop, agent, "git mv app web")

    laptop.expect(0, "run")

    assert laptop.git("log", "--all", "--format=%h", "-GKEY=mine") == ""
    assert (laptop.read("web/.env"), (laptop.path / "uploads").is_dir()) == ("KEY=mine\n", True)


def test_after_kill_9_running_again_resumes(laptop, agent):
    stray = "setsid sleep 300 >/dev/null 2>&1 & echo $! > ../stray"
    commit = "git commit -qam mine && git branch -f main"
    kill_mid_attempt(laptop, agent, *HALF, commit, stray, "touch .git/index.lock")
    assert (laptop.status()["status"], laptop.status()["passed"]) == ("interrupted", 0)

    laptop.expect(0, "run")

    assert is_gone(int((laptop.home / "stray").read_text()))
    assert (agent.calls, laptop.subjects) == (["story US-1"] * 2, ["US-1: Add"])
    assert laptop.git("log", "--format=%s", "main") == "By hand"
    assert laptop.git("show", "HEAD:half.txt") == "half"
    assert "review = false" in laptop.read(".ralph/config.toml")


def test_what_a_person_writes_after_a_crash_is_not_taken_for_the_agents(laptop, agent):
    kill_mid_attempt(laptop, agent, "echo half > half.txt")
    laptop.write({"diary.md": "Mine\n", "prd.json": prd("Add", "Remove")})

    output = laptop.expect(2, "run")

    assert "diary.md" in output and "half.txt" not in output
    assert (laptop.branch, laptop.read("diary.md")) == (BRANCH, "Mine\n")
    (laptop.path / "diary.md").unlink()
    laptop.expect(0, "run")
    assert (laptop.ticks, laptop.read("half.txt")) == ([True, True], "half\n")


def test_checking_out_the_branch_after_a_crash_loses_no_uncommitted_plan(laptop, agent):
    kill_mid_attempt(laptop, agent, *HALF)
    laptop.git("checkout", "--force", BRANCH)
    assert not (laptop.path / "prd.json").exists()

    laptop.expect(0, "run")

    assert (agent.calls, laptop.read("half.txt")) == (["story US-1"] * 2, "half\n")


def test_a_persons_commit_after_a_crash_stays(laptop, agent):
    kill_mid_attempt(laptop, agent, "true")
    laptop.git("checkout", BRANCH)
    laptop.commit({"mine.txt": "mine\n"})

    laptop.expect(0, "run")

    assert laptop.subjects == ["By hand", "US-1: Add"]
    assert "review = false" in laptop.read(".ralph/config.toml")


def test_a_commit_that_the_agent_makes_just_after_the_crash_is_still_the_agents(laptop, agent):
    kill_mid_attempt(laptop, agent, "echo half > half.txt")
    name = re.search(r"^GIT_COMMITTER_NAME=(.*)", agent.environments[0], re.MULTILINE)[1]
    laptop.git("add", "half.txt")
    laptop.git("-c", f"committer.name={name}", "commit", "-m", "Late")

    laptop.expect(0, "run")

    assert (laptop.subjects, laptop.read("half.txt")) == (["US-1: Add"], "half\n")


def test_a_person_who_moved_on_after_a_crash_is_left_where_they_are(laptop, agent):
    kill_mid_attempt(laptop, agent, "true")
    laptop.git("switch", "--create", "mine", "main")
    laptop.commit({"mine.txt": "mine\n"})
    laptop.write({"mine.txt": "edited\n"})

    assert "mine.txt" in laptop.expect(2, "run")

    assert (laptop.branch, laptop.read("mine.txt"), laptop.read("prd.json")) == ("mine", "edited\n", prd("Add"))


def test_an_ignored_file_that_a_killed_agent_let_in_is_neither_committed_nor_removed(laptop, agent):
    laptop.commit({".gitignore": ".env*\n"})
    laptop.write({".env": "KEY=mine\n"})
    kill_mid_attempt(laptop, agent, "echo '!.env' >> .gitignore")

    laptop.expect(0, "run")

    assert "KEY=mine" not in laptop.git("log", "--patch", "--all", "refs/worktree/ralph/interrupted")
    assert laptop.read(".env") == "KEY=mine\n"


@pytest.mark.parametrize("edit", ["rm .gitignore", "echo '!.env' >> .gitignore"])
def test_ctrl_c_in_setup_spares_a_file_that_an_earlier_story_stopped_ignoring(laptop, agent, edit):
    setup = f"[ ! -e first.txt ] || {{ {laptop.hang()}; }}"
    laptop.configure(f"setup = {json.dumps(setup)}")
    laptop.commit({"prd.json": prd("Add", "Remove"), ".gitignore": ".env*\n"})
    laptop.write({".env": "KEY=mine\n"})
    agent.once("story", edit, "touch first.txt")
    running = laptop.start("run")
    laptop.hung()

    os.killpg(running.pid, signal.SIGINT)

    assert (running.result().code, laptop.ticks) == (130, [True, False])
    assert laptop.read(".env") == "KEY=mine\n"


@pytest.mark.parametrize("after", ["update-ref --no-deref HEAD", "--ignore-other-worktrees"])
def test_a_kill_while_leaving_or_rejoining_the_branch_costs_the_person_no_file(laptop, agent, after):
    laptop.commit({"prd.json": prd("Add", "Remove"), ".gitignore": ".env\n"})
    laptop.write({".env": "KEY=mine\n"})
    (laptop.path / "uploads").mkdir()
    agent.once("story", "rm .gitignore")
    laptop.expect(1, "run", "--once")
    armed = laptop.home / "armed"
    kill = f'[ -e {armed} ] && kill -9 $PPID && exit\ncase "$*" in *"{after}"*) touch {armed};; esac'
    laptop.write({"../bin/git": f'#!/bin/sh\n{kill}\nexec {shutil.which("git")} "$@"\n'})
    (laptop.home / "bin/git").chmod(0o755)
    assert laptop.ralph("run", PATH=f"{laptop.home}/bin:/usr/bin:/bin").code not in (0, 1, 2)

    laptop.expect(0, "run")

    assert (laptop.read(".env"), (laptop.path / "uploads").is_dir()) == ("KEY=mine\n", True)
