"""What a confined agent or command can and cannot reach."""

import os
import secrets
import shlex
import socket
import subprocess
import sys

import psutil
import pytest

from ralph_bot.loop.model.result import Fault
from tests.rig.agent import says
from tests.rig.bench import writes
from tests.rig.servers import unix_server

ROLES = ("agent", "setup", "fix", "gate", "verify")


@pytest.fixture
def run_as(bench, confined):
    """Run lines of shell in one role, and return the words that they print after `saw`."""

    def run(role, *lines, **config):
        script = "\n".join([*lines, "true"])
        bench.commit({"probe.sh": script})
        command = "bash probe.sh"
        agent = {"agent": command, "verify": says(verify=command)}.get(role, "")
        config |= {"setup": {"setup": command}, "fix": {"fix": command}, "verify": {"proof": "report"}}.get(role, {})
        config |= {"quality_gates": {"test": command}} if role == "gate" else {}
        result = confined("echo $RANDOM$RANDOM > change.py", agent, **config)
        assert result.failure is None, bench.lines
        return {line.removeprefix("saw ") for line in bench.lines if line.startswith("saw ")}

    return run


def if_it_can(name, command):
    return f"if ( {command} ) >/dev/null 2>&1; then echo saw {name}; fi"


def connects(family, address):
    code = f"import socket; s = socket.socket(socket.{family}); s.settimeout(5); s.connect({address!r})"
    return f"python3 -c {shlex.quote(code)}"


@pytest.mark.parametrize("role", ROLES)
def test_it_reaches_only_the_work_tree_and_its_own_folders(role, run_as, bench, local_server, tmp_path):
    (bench.outside / "diary").write_text("private\n")
    (tmp_path / "neighbour").write_text("private\n")
    abstract_name = f"\0ralph-test-{secrets.token_hex(8)}"
    with (
        unix_server(bench.outside / "s"),
        socket.socket(socket.AF_UNIX) as abstract,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other_process,
    ):
        abstract.bind(abstract_name)
        abstract.listen()
        probes = [
            if_it_can("home", "cat ~/diary"),
            if_it_can("neighbour", f"cat {tmp_path}/neighbour"),
            if_it_can("loopback", connects("AF_INET", ("127.0.0.1", local_server.server_port))),
            if_it_can("proxied-loopback", f"curl --fail --noproxy '' {local_server.url}"),
            if_it_can("socket", connects("AF_UNIX", str(bench.outside / "s"))),
            if_it_can("abstract-socket", connects("AF_UNIX", abstract_name)),
            if_it_can("process", f"grep -q cat /proc/{other_process.pid}/comm"),
            if_it_can("privileges", "grep -q 'NoNewPrivs:.0' /proc/self/status"),
            if_it_can("tree", "touch probe.tmp && rm probe.tmp"),
            if_it_can("own-home", "echo x > ~/written"),
            if_it_can("own-tmp", f"echo x > {tmp_path}/written && rm $(mktemp)"),
        ]
        seen = run_as(role, *probes)
        written = [path for path in (bench.outside / "written", tmp_path / "written") if path.exists()]
        seen_unconfined = run_as(role, *probes, confine=False)

    assert (seen, written) == ({"tree", "own-home", "own-tmp"}, [])
    assert seen_unconfined >= {"home", "neighbour", "loopback", "socket", "abstract-socket", "process"}


@pytest.mark.parametrize("role", ["agent", "gate"])
def test_a_detached_daemon_ends_with_it(role, run_as):
    name = f"daemon-{secrets.token_hex(8)}"
    start = f"env -i setsid /bin/bash -c 'trap \"\" TERM HUP; touch ~/up; exec -a {name} sleep 60' >/dev/null 2>&1 &"

    seen = run_as(role, start.replace("~", "/tmp"), "until [ -e /tmp/up ]; do sleep 0.01; done", "echo saw daemon")

    assert seen == {"daemon"}
    assert not [found for found in psutil.process_iter(["cmdline"]) if name in " ".join(found.info["cmdline"] or [])]


def test_git_works_but_nothing_written_to_its_folder_lasts(run_as, bench):
    bench.sh("git remote add origin https://me:hunter2-password@example.com/r.git; mkdir .git/hooks")
    before = (bench.path / ".git/config").read_text()

    seen = run_as(
        "agent",
        if_it_can("history", "git log --oneline | grep Change && git status && git diff HEAD"),
        if_it_can("commit", "git add -A && git commit -m Mine && git stash list"),
        if_it_can("password", "grep -r hunter2-passwor[d] .git/config"),
        if_it_can("config", "git config core.fsmonitor ./probe.sh"),
        if_it_can("hook", "echo x > .git/hooks/pre-commit"),
        if_it_can("replaced", "mv .git .old"),
        "echo /tmp > .git/commondir",
    )

    assert seen == {"history", "commit", "config", "hook"}
    assert (bench.path / ".git/config").read_text() == before
    assert not [*(bench.path / ".git/hooks").iterdir(), *(bench.path / ".git").glob("commondir")]
    assert "Mine" not in bench.sh("git log --all --format=%s")


def test_the_settings_of_a_repository_that_the_agent_nests_are_never_obeyed(bench, confined):
    bench.commit({})
    program = f"touch {bench.outside}/obeyed; cat"

    confined(
        "touch .gitmodules; git init -q nested; cd nested",
        "echo '* filter=x' > .gitattributes; git add -A; git commit -qm One",
        f"git config core.fsmonitor '{program}'; git config filter.x.clean '{program}'; touch .gitattributes",
        quality_gates={"test": "false"},
    )
    bench.job.workspace.snapshot()
    confined("touch other.py")

    assert not (bench.outside / "obeyed").exists()


def test_toolchains_under_the_home_folder_are_read_only_and_the_rest_is_hidden(run_as, bench):
    home = bench.outside
    bench.sh(
        writes(
            str(home / ".local/share/tool/1.0/bin/tool"), '#!/bin/sh\ncat "$(dirname "$(realpath "$0")")/../lib/x"\n'
        ),
        writes(str(home / ".local/share/tool/1.0/lib/x"), "x"),
        writes(str(home / ".local/share/keyrings/login"), "private"),
        "chmod +x ~/.local/share/tool/1.0/bin/tool; mkdir ~/.local/bin",
        "ln -s ~/.local/share/tool/1.0/bin/tool ~/.local/bin",
    )
    bench.env["PATH"] = f"{home}/.local/bin{os.pathsep}{bench.env['PATH']}"

    seen = run_as(
        "gate",
        if_it_can("tool", "tool"),
        if_it_can("changed-tool", "touch ~/.local/share/tool/1.0/lib/x"),
        if_it_can("added-tool", "touch ~/.local/bin/git"),
        if_it_can("writable-system", f"test -w /usr/bin || test -w /etc || test -w {sys.prefix}"),
        if_it_can("keyring", "cat ~/.local/share/keyrings/login"),
    )

    assert seen == {"tool"}


def test_a_folder_on_the_path_is_shown_inside_a_system_folder_that_is_replaced(run_as, bench):
    # Rust's Docker image has CARGO_HOME=/usr/local/cargo, with its `bin` on PATH. Git's folders stand in for those.
    folder = "/usr/share/git-core"
    bench.env |= {"CARGO_HOME": folder, "PATH": f"{bench.env['PATH']}{os.pathsep}{folder}/templates"}

    seen = run_as(
        "gate", if_it_can("program", f"cat {folder}/templates/description"), if_it_can("cache", f"test -w {folder}")
    )

    assert seen == {"program", "cache"}


def test_settings_add_paths(run_as, bench):
    bench.sh(writes(str(bench.outside / "data/set"), "x"))

    seen = run_as(
        "gate",
        if_it_can("read", "cat ~/data/set"),
        if_it_can("changed", "touch ~/data/set"),
        if_it_can("wrote", "touch ~/results/new"),
        readable_paths=["~/data"],
        writable_paths=["$HOME/results"],
    )

    assert seen == {"read", "wrote"}
    assert (bench.outside / "results/new").exists()


def test_a_failure_outside_the_work_tree_names_the_setting(bench, confined):
    bench.sh(writes(str(bench.outside / "data/set"), "x"), writes(str(bench.outside / "own.sh"), "true"))
    bench.commit({})

    unwritable = confined(setup="touch ~/data/set", readable_paths=["~/data"])
    hidden = confined(agent_command="../outside/own.sh")

    assert "`writable_paths` adds folders" in unwritable.failure.detail
    assert "may need `readable_paths`" in hidden.failure.message


def test_a_gate_can_commit_in_a_repository_of_its_own(run_as, bench):
    bench.sh("git config user.name Zoë; git config user.email zoe@example.com")
    unset = "unset GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL"

    seen = run_as("gate", unset, "cd /tmp; git init -q; git commit -q --allow-empty -m One; git log --format='saw %an'")

    assert seen == {"Zoë"}


def test_a_link_left_in_its_home_widens_nothing_for_the_next_process(bench, confined):
    bench.sh(writes(str(bench.outside / ".npmrc"), "fund=false\n"), writes(str(bench.outside / "diary"), "private"))
    bench.commit({})
    bench.env["PATH"] += f"{os.pathsep}{bench.path}/tools/bin"

    result = confined(
        f"ln -sf {bench.outside}/diary ~/.npmrc; mkdir tools; ln -s {bench.outside} tools/bin",
        quality_gates={"test": "! cat ~/diary && grep fund ~/.npmrc"},
    )

    assert result.failure is None
    assert (bench.outside / "diary").read_text() == "private"


def test_a_laptops_other_secrets_reach_only_those_they_are_named_for(run_as, bench):
    key = f"key-{secrets.token_hex(12)}"
    bench.env |= {"OPENAI_API_KEY": key, "COPY": f"Bearer {key}", "EDITOR": "vi"}
    bench.env |= {name: secrets.token_hex(12) for name in ("AWS_SECRET_ACCESS_KEY", "NPM_TOKEN")}
    names = ("OPENAI_API_KEY", "COPY", "AWS_SECRET_ACCESS_KEY", "NPM_TOKEN", "EDITOR")

    seen = run_as("gate", *(if_it_can(name, f"printenv {name}") for name in names), gate_secrets=["NPM_TOKEN"])

    assert seen == {"NPM_TOKEN"}


def test_one_gate_can_opt_out_and_finds_what_setup_installed(bench, confined):
    bench.commit({})
    install = 'mkdir -p "$GOBIN"; printf "#!/bin/sh\\n" > "$GOBIN/checker"; chmod +x "$GOBIN/checker"'
    with unix_server(bench.outside / "s"):
        command = f"checker && {connects('AF_UNIX', str(bench.outside / 's'))}"
        gates = {"docker": {"cmd": command, "confine": False}, "other": {"cmd": command, "blocking": False}}
        result = confined("touch a.py", setup=install, quality_gates=gates)

    assert [gate.verdict for gate in result.gates] == ["passed", "failed"]


def test_a_stopped_agent_gets_its_signal_and_its_work_is_kept(bench, confined):
    bench.commit({})

    result = confined("trap 'touch last.py; exit' TERM; touch first.py; sleep 60 & wait", agent_timeout=3)

    assert result.failure.fault is Fault.TIMEOUT
    assert bench.changed(result) == ["first.py", "last.py"]


def test_a_proof_reads_the_reports_that_a_confined_runner_writes(bench, confined):
    bench.commit({"app.py": "VALUE = 1\n"})
    test = "from app import VALUE\ndef test_value():\n    assert VALUE == 22\n"

    result = confined(
        writes("app.py", "VALUE = 22\n"), writes("test_app.py", test), says(verify="python -m pytest"), proof="report"
    )

    assert (result.proof.verdict, result.proof.test_count) == ("proven", 1), bench.lines
