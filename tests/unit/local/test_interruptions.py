"""Ctrl+C and `kill -9`."""

import contextlib
import json
import os
import shutil
import signal

import psutil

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
    wait_until(lambda: is_gone(pid))
    laptop.release()


def test_ctrl_c_keeps_the_partial_work(laptop, agent):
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


def test_work_is_kept_when_a_gate_is_interrupted_on_the_code_without_it(laptop, agent):
    gate = f"[ -e $HOME/calm ] && exit; [ -e half.txt ] && exit 1; {laptop.hang()}"
    laptop.commit({"prd.json": prd("Add"), ".ralph/config.toml": f"[quality_gates]\ntest = {json.dumps(gate)}\n"})
    agent.once("story", "echo half > half.txt")
    running = laptop.start("run", "--agent-command", agent.command)
    laptop.hung()

    os.kill(running.pid, signal.SIGTERM)

    assert running.result().code == 143
    (laptop.home / "calm").touch()
    laptop.expect(0, "run", "--agent-command", agent.command)
    assert laptop.git("show", "HEAD:half.txt") == "half"


def test_after_kill_9_running_again_resumes(laptop, agent):
    stray = "setsid sleep 300 >/dev/null 2>&1 & echo $! > $HOME/stray"
    commit = "git commit -qam mine && git branch -f main"
    kill_mid_attempt(laptop, agent, *HALF, commit, stray, "touch $(git rev-parse --git-path index.lock)")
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

    laptop.expect(0, "run")

    assert (laptop.ticks, laptop.read("half.txt"), laptop.read("diary.md")) == ([True, True], "half\n", "Mine\n")
    assert laptop.uncommitted == [".ralph/config.toml", "diary.md"]


def test_a_persons_commit_after_a_crash_stays(laptop, agent):
    kill_mid_attempt(laptop, agent, "true")
    laptop.git("checkout", BRANCH)
    laptop.commit({"mine.txt": "mine\n"})

    laptop.expect(0, "run")

    assert laptop.subjects == ["By hand", "US-1: Add"]
    assert "review = false" in laptop.read(".ralph/config.toml")


def test_a_copied_file_that_a_killed_agent_let_in_is_not_saved(laptop, agent):
    laptop.commit({".gitignore": "local.cfg\n"})
    laptop.write({"local.cfg": "KEY=mine\n"})
    laptop.env["RALPH_COPY_FILES"] = '["local.cfg"]'
    kill_mid_attempt(laptop, agent, "echo '!local.cfg' >> .gitignore; wc -l < local.cfg > lines.txt")

    laptop.expect(0, "run", "--dry-run")

    saved = laptop.git("log", "--patch", "--all")
    assert "+1" in saved and "KEY=mine" not in saved


def test_a_kill_during_a_fast_forward_leaves_the_checkout_whole(laptop, agent):
    laptop.configure("review = false")
    laptop.commit({"prd.json": prd("Add", "Remove")})
    pause = (
        f'case "$*" in *"read-tree -m -u"*) [ -e $HOME/paused ] || {{ touch $HOME/paused; {laptop.hang()}; }};; esac'
    )
    laptop.write({"../bin/git": f'#!/bin/sh\n{pause}\nexec {shutil.which("git")} "$@"\n'})
    (laptop.home / "bin/git").chmod(0o755)
    laptop.env["PATH"] = f"{laptop.home}/bin:/usr/bin:/bin"
    running = laptop.start("run")
    laptop.hung()

    os.killpg(running.pid, signal.SIGKILL)
    running.result()
    laptop.release()
    wait_until(lambda: not (laptop.path / ".git/index.lock").exists())

    assert (laptop.subjects, laptop.ticks, laptop.uncommitted) == (["US-1: Add"], [True, False], [])
    laptop.expect(0, "run")
    assert (agent.calls, laptop.read("progress.txt").count("US-1: done")) == (["story US-1", "story US-2"], 1)
