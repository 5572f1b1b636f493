"""Codex's read-only sandbox. The only `sudo` on the PATH is a script that records its arguments."""

import json

import pytest

from ralph_bot.config import Config
from ralph_bot.loop.model.result import Fault

HOSTED = {"GITHUB_ACTIONS": "true", "RUNNER_ENVIRONMENT": "github-hosted", "RUNNER_OS": "Linux"}
SYSCTL = "-n sysctl -e -w kernel.apparmor_restrict_unprivileged_userns=0 kernel.unprivileged_userns_clone=1"
REFUSED = "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted"
FINISHED = {"type": "turn.completed"}


@pytest.mark.parametrize(
    ("agent", "read_only", "env", "calls"),
    [
        ("codex", True, HOSTED, [SYSCTL, "agent"]),
        ("codex", False, HOSTED, ["agent"]),
        ("claude", True, HOSTED, ["agent"]),
        ("codex", True, HOSTED | {"RUNNER_ENVIRONMENT": "self-hosted"}, ["agent"]),
        ("codex", True, HOSTED | {"RUNNER_OS": "macOS"}, ["agent"]),
        ("codex", True, HOSTED | {"ACT": "true"}, ["agent"]),
        ("codex", True, {}, ["agent"]),
    ],
)
def test_user_namespaces_are_allowed_only_for_the_sandbox_on_a_hosted_runner(machine, agent, read_only, env, calls):
    machine.add("sudo", f'printf "%s\\n" "$*$OPENAI_API_KEY" >> {machine.home}/calls')
    machine.add(agent, f"echo agent >> {machine.home}/calls")
    machine.env |= env | {"OPENAI_API_KEY": "not-for-sudo"}

    machine.run(Config(agent=agent), read_only=read_only)

    assert machine.saw("calls").splitlines() == calls


@pytest.mark.parametrize("sudo", [None, "echo sudo: a password is required; exit 1"])
def test_codex_still_starts_if_sudo_is_missing_or_refuses(machine, sudo):
    if sudo:
        machine.add("sudo", sudo)
    machine.prints("codex", FINISHED)
    machine.env |= HOSTED

    assert machine.run(Config(agent="codex"), read_only=True).failure is None
    assert ("a password is required" if sudo else "`sudo` could not be started") in machine.log[1]


@pytest.mark.parametrize(
    ("output", "exit_code", "read_only", "halts"),
    [
        (f"Process exited with code 1\nOutput:\n{REFUSED}\n", 1, True, True),
        ([{"type": "input_text", "text": json.dumps({"output": REFUSED})}], 1, True, True),
        ("bwrap: setting up uid map: Permission denied", 1, True, True),
        ("cat: notes.md: Permission denied", 1, True, False),
        # A file that quotes the message was read, or the project's own tests printed it.
        (REFUSED, 0, True, False),
        (REFUSED, 1, False, False),
    ],
)
def test_an_answer_given_without_a_working_sandbox_is_not_used(machine, output, exit_code, read_only, halts):
    (session := machine.home / ".codex/sessions/2030/01/01/rollout-t1.jsonl").parent.mkdir(parents=True)
    session.write_text(json.dumps({"type": "response_item", "payload": {"output": output}}))
    command = {"type": "item.completed", "item": {"type": "command_execution", "exit_code": exit_code}}
    machine.prints("codex", {"type": "thread.started", "thread_id": "t1"}, command, FINISHED)

    failure = machine.run(Config(agent="codex"), read_only=read_only).failure

    assert (failure and failure.fault) == (Fault.AGENT_MISSING if halts else None)
