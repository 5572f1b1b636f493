"""The proxy's look-ups, and the variables that send each tool to it."""

import socket

import pytest

from ralph_bot.attempt.confinement.allowlist import Allowlist, Destination
from ralph_bot.attempt.confinement.network import Network
from ralph_bot.attempt.confinement.proxy import Proxy
from ralph_bot.attempt.execution.executor import Access, Role
from ralph_bot.config import Config


def test_a_look_up_that_fails_for_a_moment_is_repeated_and_its_address_is_kept():
    answers = [socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution"), ["127.0.0.1"]]

    def look_up(host):
        if isinstance(answer := answers.pop(0), OSError):
            raise answer
        return answer

    with socket.create_server(("127.0.0.1", 0)) as registry:
        destination = Destination("registry.test", registry.getsockname()[1])
        proxy = Proxy(Allowlist([str(destination)], [], {"registry.test": ["127.0.0.1"]}), {}, look_up=look_up)
        for _ in range(1100):
            with proxy.connect("https", destination)[0] as client, registry.accept()[0] as served:
                assert served.getpeername() == client.getsockname()

    assert (answers, proxy.blocked) == ([], {})


@pytest.mark.parametrize("role", Role)
def test_only_setup_on_trusted_code_may_reach_a_host_that_is_not_listed(role):
    allowlist = Network(Config(), {}, Access(role=role), [], ["node"]).allowlist

    assert allowlist.allows(Destination("registry.npmjs.org", 443))
    assert allowlist.allows(Destination("downloads.test", 443)) == (role is Role.TRUSTED_SETUP)


def test_corepack_and_both_of_mavens_resolvers_are_told_to_use_the_proxy():
    variables = Network(Config(), {}, Access(), [], ["java", "node"]).variables({"HOME": "/home/me"})

    assert variables["NODE_USE_ENV_PROXY"] == "1"
    for resolver in ("connector.http", "transport.apache"):
        assert f"-Daether.{resolver}.useSystemProperties=true" in variables["JAVA_TOOL_OPTIONS"].split()


@pytest.mark.parametrize(("used", "allowed"), [(["node"], []), (["python"], ["registry.npmjs.org"])])
def test_closed_registries_leave_only_one_that_the_agent_needs_and_the_project_does_not_use(used, allowed):
    mirror, access = Destination("mirror.example", 443), Access(ecosystems=("node",))
    allowlist = Network(Config(), {}, access, [mirror], used, has_registries=False).allowlist
    hosts = ("pypi.org", "registry.npmjs.org", mirror.host)
    assert [host for host in hosts if allowlist.allows(Destination(host, 443))] == allowed
