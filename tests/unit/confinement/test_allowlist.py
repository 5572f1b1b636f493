"""Which names and addresses are allowed. Nothing here opens a connection."""

from dataclasses import replace

import pytest

from ralph_bot.attempt.confinement.allowlist import Allowlist, Destination
from ralph_bot.attempt.confinement.proxy import hosts_that_explain, machine_proxy
from ralph_bot.attempt.confinement.registries import ecosystems_of, find_mirrors, registries_of

ALLOWLIST = Allowlist(
    built_in=["registry.test"],
    configured=["mirror.test", "*.corp.test", "build.test:8443", "10.1.2.3", "pinned.test"],
    pinned={"pinned.test": ["127.0.0.9"], "this-machine.test": ["127.0.0.9"]},
    own_addresses=["10.9.9.9"],
)
PUBLIC = ["8.8.8.8", "2606:4700::1111"]
PRIVATE = ["10.0.0.1", "172.16.0.1", "192.168.1.1", "100.64.0.1", "fd12::1"]
NEVER = [
    *("127.0.0.1", "127.8.8.8", "::1", "0.0.0.0", "::", "169.254.169.254", "fe80::1", "fe80::1%eth0", "fec0::1"),
    *("224.0.0.1", "ff02::1", "255.255.255.255", "168.63.129.16", "100.100.100.200", "fd00:ec2::254", "10.9.9.9"),
    *("::ffff:127.0.0.1", "::ffff:10.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::", "::7f00:1", "not an address"),
]


def addresses_allowed_for(host, allowlist=ALLOWLIST):
    everything = [*PUBLIC, *PRIVATE, *NEVER, "10.1.2.3", "127.0.0.9"]
    return [address for address in everything if allowlist.allows_address(Destination.parse(host, 443), address)]


@pytest.mark.parametrize(
    ("host", "addresses"),
    [
        ("registry.test", PUBLIC),
        ("anything.corp.test", PUBLIC),
        ("mirror.test", [*PUBLIC, *PRIVATE, "10.1.2.3"]),
        ("pinned.test", [*PUBLIC, *PRIVATE, "10.1.2.3", "127.0.0.9"]),
        ("10.1.2.3", ["10.1.2.3"]),
        ("other.test", []),
        ("8.8.8.8", []),
    ],
)
def test_only_a_host_that_is_configured_by_name_may_have_a_private_address(host, addresses):
    assert addresses_allowed_for(host) == addresses


@pytest.mark.parametrize(
    ("host", "addresses"),
    [
        ("other.test", PUBLIC),
        ("other.test:8443", PUBLIC),
        ("this-machine.test", PUBLIC),
        ("localhost", []),
        ("mirror.test", [*PUBLIC, *PRIVATE, "10.1.2.3"]),
    ],
)
def test_trusted_setup_reaches_any_host_but_only_at_a_public_address(host, addresses):
    assert addresses_allowed_for(host, replace(ALLOWLIST, any_public_host=True)) == addresses


@pytest.mark.parametrize(
    ("text", "is_allowed"),
    [
        ("REGISTRY.test.:443", True),
        ("http://registry.test:80/simple", True),
        ("registry.test:22", False),
        ("files.registry.test", False),
        ("registry.test.other.test", False),
        ("http://registry.test@other.test/", False),
        ("a.b.corp.test", True),
        ("corp.test", False),
        ("notcorp.test", False),
        ("build.test:8443", True),
        ("build.test", False),
    ],
)
def test_a_name_matches_as_a_whole_and_with_its_port(text, is_allowed):
    assert ALLOWLIST.allows(Destination.parse(text, 443)) is is_allowed


@pytest.mark.parametrize("text", ["", "*.corp.test", "a b.test", "a.test:99999", "`x`.test", "[::1", "a" * 300])
def test_a_request_that_names_no_host_is_refused(text):
    with pytest.raises(ValueError):
        Destination.parse(text, 443)


def test_a_project_gets_the_registries_of_its_own_ecosystems():
    assert ecosystems_of(["web/package.json", "README.md"], ["uv run pytest"]) == ["python", "node"]
    assert registries_of(ecosystems_of(["go.mod"], ["make test"])) == ["proxy.golang.org", "sum.golang.org"]
    assert {"python", "node", "rust"} < set(ecosystems_of(["README.md"], []))


def test_mirrors_come_from_variables_and_files_and_their_credentials_are_left_out(tmp_path):
    npmrc = "registry=https://me:hunter2@npm.test/\r\n//npm.test/:_authToken=hunter2\r\n//b.test/:_authToken=${T}\r\n"
    (tmp_path / ".npmrc").write_text(f"{npmrc}# registry=https://old.test\r\n", encoding="utf-8-sig")
    env = {"PIP_INDEX_URL": "http://pip.test:8080/simple", "GOPROXY": "https://go.test,direct", "X": "https://x.test"}

    mirrors = find_mirrors(env, tmp_path)

    found = [str(each) for each in mirrors.destinations if each.host.endswith(".test")]
    assert found == ["pip.test:8080", "go.test", "npm.test"]
    assert mirrors.files[tmp_path / ".npmrc"] == "registry=https://npm.test/\n//b.test/:_authToken=${T}\n"


@pytest.mark.parametrize(
    ("host", "proxy"), [("a.test", "http://proxy.test:3128"), ("git.corp.test", None), ("localhost", None)]
)
def test_the_machines_proxy_is_used_where_the_machine_would_use_it(host, proxy):
    env = {"HTTPS_PROXY": "proxy.test:3128", "no_proxy": ".corp.test"}

    assert machine_proxy(env, "https", Destination(host, 443)) == proxy


@pytest.mark.parametrize(
    ("output", "hosts"),
    [
        ("Could not download https://CDN.test/browser.zip", ["cdn.test"]),
        ("curl: (56) CONNECT tunnel failed, response 403", ["cdn.test", "telemetry.test"]),
        ("FAILED test_cart.py:403 - assert 1 == 2", []),
    ],
)
def test_a_blocked_host_explains_only_a_failure_that_mentions_it_or_a_refusal(output, hosts):
    assert hosts_that_explain(output, ["cdn.test", "telemetry.test"]) == hosts
