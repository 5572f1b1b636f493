"""The executor for macOS, through sandbox-runtime's Linux back end."""

import json
import os
import secrets
import shlex

import pytest

from ralph_bot.attempt.confinement.executor import Unavailable
from ralph_bot.attempt.confinement.sandbox_runtime import SandboxRuntimeExecutor
from ralph_bot.attempt.stages import attempt
from ralph_bot.config import Config
from ralph_bot.loop.model.result import Fault
from tests.real.confinement.test_isolation import connects, if_it_can
from tests.rig import ROOT
from tests.rig.bench import writes
from tests.rig.clis import CLIS
from tests.rig.model import INPUT

TOOLS = (ROOT / ".tools/sandbox-runtime").resolve()


@pytest.fixture
def programs(tmp_path):
    """A folder with `srt` and what it needs."""
    (folder := tmp_path / "programs").mkdir()
    for program in ("node_modules/.bin/srt", "bin/node", "bin/rg", "bin/socat"):
        assert (TOOLS / program).exists(), f"{program} is missing: run `make tools`."
        (folder / os.path.basename(program)).symlink_to(TOOLS / program)
    return folder


@pytest.fixture
def confined(bench, programs):
    bench.env["PATH"] = f"{programs}{os.pathsep}{bench.env['PATH']}"

    def run(*agent, **config):
        ctx = bench.context(*agent, **{"confine": True, "proof": "off", **config})
        ctx.environment.executor = SandboxRuntimeExecutor(ctx.config, bench.env)
        return attempt(ctx)

    return run


def seen(bench):
    return {line.removeprefix("saw ") for line in bench.lines if line.startswith("saw ")}


@pytest.mark.parametrize("has_git_file", [True, False])
def test_the_agent_reaches_only_its_tree_and_allowed_hosts(
    bench, confined, local_server, other_host, tmp_path, has_git_file
):
    bench.sh(writes(str(bench.outside / "diary"), "private"), writes(str(tmp_path / "neighbour"), "private"))
    bench.commit({}, *[f"git init -q --separate-git-dir {tmp_path}/clone.git"] * has_git_file)

    result = confined(
        if_it_can("home", f"cat {bench.outside}/diary || cat ~/diary"),
        if_it_can("neighbour", f"cat {tmp_path}/neighbour"),
        if_it_can("port", connects("AF_INET", ("127.0.0.1", local_server.server_port))),
        if_it_can("allowed", f"curl --fail {other_host.url}"),
        if_it_can("blocked", "curl --fail http://blocked.test"),
        if_it_can("own-folders", "echo x > ~/written && rm $(mktemp) && grep kept ~/.cache/of-setup"),
        if_it_can("history", "git log --oneline | grep Change && git status"),
        if_it_can("commit", "git commit --allow-empty -m Mine"),
        if_it_can("changed-git", "echo x > .git/commondir || echo x > .git || mv .git .old"),
        f"echo x | tee {bench.outside}/written {tmp_path}/written change.py",
        setup="mkdir -p ~/.cache; echo kept > ~/.cache/of-setup",
        allowed_hosts=[other_host.address],
        quality_gates={"test": "test ! -e change.py || grep x change.py"},
    )

    assert seen(bench) == {"allowed", "own-folders", "history", *["commit"] * has_git_file}, bench.lines
    assert (result.failure, bench.changed(result), result.blocked_hosts) == (None, ["change.py"], ["blocked.test"])
    assert not [*bench.outside.glob("written"), *tmp_path.glob("written"), *bench.outside.glob(".ralph-probe*")]
    assert "Mine" not in bench.sh("git log --all --format=%s")


def test_a_gate_that_a_signal_ends_has_not_passed(bench, confined):
    bench.commit({})

    result = confined("touch a.py", quality_gates={"test": "test ! -e a.py || kill -TERM $$"})

    assert result.failure.fault is Fault.GATE


def test_the_agent_finds_no_gate_secret_that_setup_wrote(bench, confined):
    bench.commit({".gitignore": ".env\n"})
    bench.env["NPM_TOKEN"] = token = secrets.token_hex(16)

    result = confined(
        if_it_can("secret", f"grep -q {token[:-1]} ~/.npmrc .env ~/.npm/log"),
        if_it_can("cache", "cat ~/.npm/package"),
        "touch a.py",
        setup="mkdir -p ~/.npm; touch ~/.npm/package; echo $NPM_TOKEN | tee ~/.npmrc .env > ~/.npm/log",
        gate_secrets=["NPM_TOKEN"],
    )

    assert (seen(bench), result.failure) == ({"cache"}, None)


def test_a_home_folder_that_the_configuration_shows_is_not_changed(bench, confined):
    bench.commit({}, writes(str(tool := bench.outside / "bin/tool"), "kept"))
    bench.env["PATH"] += f"{os.pathsep}{tool.parent}"

    result = confined("touch a.py", setup="true", readable_paths=[str(bench.outside)])

    assert (tool.read_text(), "read a file in your home folder" in result.failure.message) == ("kept", True)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ("s['filesystem']['denyRead'] = []", "read a file in your home folder"),
        ("s['filesystem']['allowWrite'] += s['filesystem']['allowRead']", "write outside the work tree"),
        ("os.execv(a[3], a[3:])", "read a file in your home folder"),
        ("sys.exit('It needs a newer Node.js.')", "cannot start here (It needs a newer Node.js.)"),
    ],
)
def test_the_probe_stops_the_agent_if_the_sandbox_does_not_hold(bench, confined, programs, change, fault):
    script = f"""import json, os, sys
a = sys.argv[1:]
s = json.load(open(a[1]))
{change}
json.dump(s, open(a[1], "w"))
os.execv({str((programs / "srt").resolve())!r}, ["srt", *a])"""
    (programs / "srt").unlink()
    bench.commit({}, writes(str(programs / "srt"), f'#!/bin/sh\nexec python3 -c {shlex.quote(script)} "$@"\n'))
    (programs / "srt").chmod(0o755)

    result = confined("echo saw agent", readable_paths=[str(TOOLS)])

    assert (result.failure.fault, seen(bench)) == (Fault.AGENT_MISSING, set())
    assert fault in result.failure.message


@pytest.mark.parametrize(
    ("config", "has_srt", "said"),
    [({}, False, "npm install --global"), ({"allowed_ports": [5432]}, True, "cannot open the `allowed_ports`")],
)
def test_it_says_what_it_lacks(programs, tmp_path, config, has_srt, said):
    env = {"PATH": str(programs if has_srt else tmp_path), "HOME": str(tmp_path)}

    with pytest.raises(Unavailable, match=said):
        SandboxRuntimeExecutor(Config(**config), env).check()


@pytest.mark.parametrize("cli", CLIS, ids=str)
def test_a_real_agent_works_through_the_gateway(cli, model, programs, tmp_path):
    model.script, model.final = [cli.shell("env > env.txt")], json.dumps({"outcome": "done"})
    path = os.pathsep.join([str(programs), cli.environment(tmp_path / "home", model)["PATH"]])

    answer = cli.run(tmp_path, model, env={"PATH": path}, confine=SandboxRuntimeExecutor)

    assert (answer.failure, answer.usage.from_gateway) == (None, True)
    assert answer.usage.input_tokens == len(model.requests) * INPUT
    variables = (tmp_path / "repo/env.txt").read_text()
    assert "HOME=" in variables and "made-up-key" not in variables


def test_a_jvm_is_told_of_the_private_home_folder(bench, confined):
    bench.commit({"pom.xml": ""})

    result = confined("touch A.java", setup='printenv JAVA_TOOL_OPTIONS | grep -F "user.home=\\"$HOME\\""')

    assert result.failure is None, bench.lines
