"""The allowlist and the relayed ports, with real package managers."""

import json
import os
import sys

import pytest

from ralph_bot.attempt.confinement.connections import MAX_CONNECTIONS
from ralph_bot.loop.model.result import Fault
from tests.rig import ROOT
from tests.rig.github import ONE_STORY
from tests.rig.servers import publish_npm_package, publish_wheel


@pytest.mark.parametrize("source", ["variable", "pip.conf", "allowed_hosts"])
def test_a_python_project_installs_from_a_test_registry(source, bench, confined, other_host):
    publish_wheel(other_host, "greeter")
    index, config = f"{other_host.url}/simple", {}
    requirements = f"--trusted-host {other_host.address}\ngreeter\n"
    bench.env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    if source == "variable":
        bench.env["PIP_INDEX_URL"] = index
    elif source == "pip.conf":
        (bench.outside / "pip.conf").write_text(f"[global]\nindex-url = {index}\nextra-index-url =\n")
        bench.env["PIP_CONFIG_FILE"] = str(bench.outside / "pip.conf")
    else:
        requirements, config = f"--index-url {index}\n{requirements}", {"allowed_hosts": [other_host.address]}
    bench.commit({"requirements.txt": requirements})
    python = os.path.realpath(sys.executable)

    # The toolchain is read-only, so pip installs for the user.
    result = confined(
        "echo 'import greeter' > app.py",
        setup=f"{python} -m pip install --break-system-packages -r requirements.txt",
        quality_gates={"test": f"{python} app.py"},
        **config,
    )

    assert (result.failure, result.blocked_hosts) == (None, []), bench.lines
    assert any(".whl" in request for request in other_host.requests)
    assert bench.sh(f"{python} -c 'import greeter' 2>/dev/null || echo absent") == "absent"


def test_a_node_project_installs_from_a_test_registry_and_its_gate_reaches_a_relayed_port(
    bench, confined, other_host, local_server
):
    publish_npm_package(other_host, "greeter")
    settings = f"registry={other_host.url}/\naudit=false\nupdate-notifier=false\n//example.com/:_authToken=private\n"
    (bench.outside / ".npmrc").write_text(settings)
    bench.commit({"package.json": json.dumps({"dependencies": {"greeter": "1.0.0"}}), ".gitignore": "node_modules\n"})
    test = (
        f"require('greeter'); require('http').get('http://localhost:{local_server.server_port}/gate', r => r.resume())"
    )

    result = confined(
        f'echo "{test}" > test.js',
        setup="npm install",
        quality_gates={"test": "node test.js && ! grep private ~/.npmrc"},
        allowed_ports=[local_server.server_port],
    )

    assert (result.failure, result.blocked_hosts) == (None, []), bench.lines
    assert any("GET /greeter.tgz" in request for request in other_host.requests)
    assert [request.split()[1] for request in local_server.requests] == ["/gate"]


@pytest.mark.parametrize("option", ["", "--proxytunnel"])
def test_only_an_allowed_host_is_reached(option, bench, confined, other_host):
    bench.commit({})
    fetch = f"curl --fail --silent {option} {other_host.url} > page.txt"

    blocked = confined(fetch, "true")
    assert (blocked.blocked_hosts, other_host.requests) == ([other_host.address], [])

    allowed = confined(fetch, allowed_hosts=[other_host.address])
    assert (allowed.blocked_hosts, bench.file(allowed, "page.txt")) == ([], b"hello\n")


def test_the_machines_proxy_carries_allowed_requests_and_its_password_stays_outside(bench, confined, local_server):
    bench.env["http_proxy"] = f"http://me:hunter2@{local_server.address}"
    bench.commit({})

    result = confined(
        "curl --silent http://packages.test/a > page.txt; curl --silent http://other.test/b; env > env.txt",
        allowed_hosts=["packages.test"],
    )

    (request,) = local_server.requests
    assert request.startswith("GET http://packages.test/a ")
    assert "Proxy-Authorization: Basic bWU6aHVudGVyMg==" in request
    assert b"hunter2" not in bench.file(result, "env.txt")
    assert result.blocked_hosts == ["other.test"]


def test_a_host_that_the_gate_can_do_without_does_not_excuse_a_failure(bench, confined, other_host):
    bench.commit({})
    gate = f"curl --fail --silent {other_host.url} || echo cannot reach {other_host.address}; test ! -e broken"

    result = confined("touch broken", quality_gates={"test": gate})

    assert (result.failure.fault, result.failure.blocked_hosts) == (Fault.GATE, [])
    assert result.blocked_hosts == [other_host.address]


@pytest.mark.comments("ready")
@pytest.mark.usefixtures("without_review")
@pytest.mark.parametrize("where", ["gate", "setup"])
def test_a_blocked_host_halts_with_the_line_to_add_and_costs_no_attempt(where, github, agent, other_host, tmp_path):
    fetch = f"curl --fail --silent --show-error --proxytunnel {other_host.url}"
    settings = f'confine = true\nwritable_paths = ["{tmp_path / "agent"}"]\n'
    settings += f'setup = "{fetch}"\n' if where == "setup" else ""
    gates = f'[quality_gates]\ntest = "{fetch if where == "gate" else "true"}"\n'
    github.configure(f'{settings}allowed_hosts = ["example.com"]', gates)
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle()

    line = f'allowed_hosts = ["example.com", "{other_host.address}"]'
    assert issue.status == "needs_help: host_blocked"
    assert f"No attempt was used. If you trust that, put `{line}` at the top" in issue.hear()
    assert f"put `{line}`" in issue.status_comment
    assert issue.state.record("US-001").attempts == 0

    github.configure(settings + line, gates)
    issue.comment("/ralph resume")
    github.run_until_idle()

    assert (issue.status, agent.calls) == ("ready", ["story US-001"])
    assert "Blocked hosts" not in issue.status_comment
    assert "its own credential" not in issue.pull_request.body


def test_corepack_downloads_a_package_manager_through_the_proxy(bench, confined, other_host):
    publish_npm_package(other_host, "pnpm")
    version = json.loads(other_host.files["/pnpm"][1])["versions"]["1.0.0"]
    other_host.files["/pnpm/1.0.0"] = "application/json", json.dumps(version).encode()
    # Node 24 has the Corepack that ignores the usual variables.
    bench.env["PATH"] = f"{(ROOT / '.tools/sandbox-runtime/bin').resolve()}{os.pathsep}{bench.env['PATH']}"
    bench.commit({"package.json": json.dumps({"packageManager": "pnpm@1.0.0"})})

    setup = f"COREPACK_NPM_REGISTRY={other_host.url} COREPACK_INTEGRITY_KEYS=0 corepack install"
    result = confined("touch new", setup=setup, allowed_hosts=[other_host.address])

    assert result.failure is None, bench.lines
    assert any(".tgz" in request for request in other_host.requests)


def test_connections_past_the_limit_wait_instead_of_failing(bench, confined, local_server):
    script = f"""import socket
opened = [socket.create_connection(("127.0.0.1", {local_server.server_port})) for _ in range({MAX_CONNECTIONS} + 20)]
for connection in opened:
    with connection, connection.makefile("rb") as reply:
        connection.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
        assert reply.read().startswith(b"HTTP/1.")
"""
    bench.commit({"many.py": script})

    result = confined("touch a.py", quality_gates={"test": "python3 many.py"}, allowed_ports=[local_server.server_port])

    assert (result.failure, len(local_server.requests)) == (None, MAX_CONNECTIONS + 20), bench.lines
