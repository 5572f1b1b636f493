"""Machines that cannot confine. `bwrap`, `sudo` and `apt-get` on the PATH are scripts that the test has written."""

import shutil

import pytest

from ralph_bot.attempt.confinement.bubblewrap import prepare_runner
from tests.rig import demo
from tests.rig.github import ONE_STORY
from tests.rig.laptop import prd

HOSTED = {"RUNNER_ENVIRONMENT": "github-hosted", "RUNNER_OS": "Linux"}
APPARMOR = "echo 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted' >&2; exit 1"
DOCKER = "echo 'bwrap: No permissions to create new namespace' >&2; exit 1"


@pytest.fixture
def programs(tmp_path):
    (folder := tmp_path / "programs").mkdir()
    return folder


def add(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


@pytest.mark.parametrize(
    ("bwrap", "choice"),
    [(None, "sudo apt-get install bubblewrap"), (APPARMOR, "a profile that allows `userns`"), (DOCKER, "seccomp")],
)
def test_ralph_run_stops_before_anything_starts_and_gives_the_choices(laptop, agent, programs, bwrap, choice):
    for name in ("git", "bash"):
        (programs / name).symlink_to(shutil.which(name))
    if bwrap:
        add(programs, "bwrap", bwrap)
    laptop.configure("setup = 'echo > ~/setup-ran'", "review = false")
    del laptop.env["RALPH_CONFINE"]
    laptop.commit({"prd.json": prd("One")})

    said = " ".join(laptop.expect(2, "run", PATH=str(programs)).split())

    assert choice in said and "RALPH_CONFINE=false" in said
    assert (agent.calls, (laptop.home / "setup-ran").exists(), laptop.branch) == ([], False, "main")
    laptop.expect(0, "run", RALPH_CONFINE="false")


@pytest.mark.comments("ready")
@pytest.mark.usefixtures("without_review")
def test_by_default_a_loop_halts_before_the_agent_and_continues_when_confinement_is_turned_off(github, agent, programs):
    add(programs, "bwrap", DOCKER)
    github.runner.env["PATH"] = f"{programs}:/usr/bin:/bin"
    del github.runner.env["RALPH_CONFINE"]
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle()

    assert (issue.status, agent.calls, issue.state.iterations) == ("needs_help: agent_unusable", [], 0)
    assert "bubblewrap cannot start here" in (said := issue.hear()) and "which gives the agent its key" in said
    github.configure("confine = false")
    issue.comment("/ralph resume")
    github.run_until_idle()
    assert issue.status == "ready"


@pytest.mark.parametrize(
    ("bwrap", "env", "calls"),
    [
        ("true", HOSTED, []),
        (APPARMOR, HOSTED, ["sysctl"]),
        (APPARMOR, HOSTED | {"RUNNER_ENVIRONMENT": "self-hosted"}, []),
        (APPARMOR, HOSTED | {"ACT": "true"}, []),
        (None, HOSTED, ["install", "update", "install"]),
    ],
)
def test_the_job_installs_bubblewrap_and_changes_a_setting_only_on_a_hosted_runner(programs, bwrap, env, calls):
    (log := programs / "calls").touch()
    add(programs, "sudo", f'echo "$* $ANTHROPIC_API_KEY" >> {log}; exit 1')
    add(programs, "apt-get", "exit 1")
    if bwrap:
        add(programs, "bwrap", bwrap)

    prepare_runner(env | {"PATH": str(programs), "ANTHROPIC_API_KEY": "key"}, print)

    assert [word for word in log.read_text().split() if word in ("sysctl", "install", "update", "key")] == calls


@pytest.fixture
def without_bubblewrap(programs):
    return demo.without_bubblewrap(programs)


@pytest.mark.parametrize("arguments", [("run",), ("plan", "idea.md", "--agent", "auto"), ("prd", "A clock")])
def test_by_default_no_command_starts_an_agent_that_it_cannot_confine(laptop, agent, without_bubblewrap, arguments):
    laptop.commit({"prd.json": prd("One"), "idea.md": "# A clock\n\nShow the time.\n"})

    said = " ".join(laptop.expect(2, *arguments, **without_bubblewrap).split())

    assert "sudo apt-get install bubblewrap" in said and "`confine = false`" in said
    assert agent.calls == []


@pytest.mark.slow
@pytest.mark.parametrize("has_own_project", [False, True])
def test_the_demo_starts_no_other_agent_that_it_cannot_confine(tmp_path, without_bubblewrap, has_own_project):
    options = demo.own_project(tmp_path) if has_own_project else []

    ran = demo.demo(tmp_path, *options, "--agent-command", "touch ~/ran", **without_bubblewrap)

    assert (ran.returncode, (tmp_path / "ran").exists()) == (2, False)
    assert "RALPH_CONFINE=false" in ran.stderr
