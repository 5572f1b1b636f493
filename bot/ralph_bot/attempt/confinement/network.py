"""A confined process's network: the allowlist, the relayed ports, and the variables that point to the proxy."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import psutil

from ralph_bot.attempt.confinement.allowlist import Allowlist, Destination
from ralph_bot.attempt.confinement.connections import relay_to_port
from ralph_bot.attempt.confinement.proxy import Proxy, ProxyConnection
from ralph_bot.attempt.confinement.registries import registries_of
from ralph_bot.attempt.execution.executor import Access, Handler, Role
from ralph_bot.config import Config
from ralph_bot.config.hosts import PROXY_PORT, is_localhost, join_host, relayed_port

_PROXY_URL = f"http://127.0.0.1:{PROXY_PORT}"
_PROXY_VARIABLES = (
    *("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY", "npm_config_proxy", "npm_config_https_proxy"),
    *("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"),
)
_MACHINE_PROXY_VARIABLES = (*map(str.lower, _PROXY_VARIABLES), "all_proxy", "pip_proxy", "npm_config_noproxy")
# A JVM ignores the variables, and Maven ignores the JVM's properties unless it is told otherwise.
_JVM_OPTIONS = (
    *(f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={PROXY_PORT}" for scheme in ("http", "https")),
    "-Daether.connector.http.useSystemProperties=true",
    # Its name from Maven 3.10 on.
    "-Daether.transport.apache.useSystemProperties=true",
)


class Network:
    def __init__(
        self,
        config: Config,
        env: Mapping[str, str],
        access: Access,
        mirrors: list[Destination],
        used: Sequence[str],
        has_registries: bool = True,
    ) -> None:
        """`env` is Ralph's own environment, and `used` names the project's ecosystems."""
        self._uses_java = "java" in used
        ecosystems = {*used, *access.ecosystems}
        if not has_registries:
            # An agent may still install parts of itself from a registry that the project does not use.
            mirrors, ecosystems = [], ecosystems - set(used)
        named = [*mirrors, *(Destination.parse(host, 443) for host in access.hosts if not host.startswith("*"))]
        remote = [join_host(found.host, found.port) for found in named if not is_localhost(found.host)]
        built_in = [*registries_of(ecosystems), *(h for h in access.hosts if h.startswith("*"))]
        configured, is_trusted = [*config.allowed_hosts, *remote], access.role is Role.TRUSTED_SETUP
        self.allowlist = Allowlist(built_in, configured, _pinned_names(), _own_addresses(), any_public_host=is_trusted)
        self.proxy = Proxy(self.allowlist, env, access.unreported_hosts)
        self.handlers: dict[int, Handler] = {port: partial(relay_to_port, port) for port in _local_ports(config, named)}
        self.handlers |= {**access.services, PROXY_PORT: partial(ProxyConnection, self.proxy)}

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return the variables with Ralph's proxy in place of the machine's, whose address may hold a password."""
        changed = {name: value for name, value in env.items() if name.lower() not in _MACHINE_PROXY_VARIABLES}
        changed |= dict.fromkeys(_PROXY_VARIABLES, _PROXY_URL)
        changed |= dict.fromkeys(("no_proxy", "NO_PROXY"), "localhost,127.0.0.1,::1")
        # Node's own clients, and so Corepack, ignore the variables without this one.
        changed["NODE_USE_ENV_PROXY"] = "1"
        if self._uses_java:
            # A JVM takes its home folder from the account, where Maven and Gradle could not write, and not from HOME.
            options = (env.get("JAVA_TOOL_OPTIONS", ""), f'-Duser.home="{env["HOME"]}"', *_JVM_OPTIONS)
            changed["JAVA_TOOL_OPTIONS"] = " ".join(options).strip()
        return changed


def _local_ports(config: Config, destinations: Iterable[Destination]) -> Iterator[int]:
    yield from config.allowed_ports
    for destination in destinations:
        if is_localhost(destination.host):
            with suppress(ValueError):
                yield relayed_port(destination.port)


@cache
def _pinned_names() -> dict[str, list[str]]:
    pinned: dict[str, list[str]] = {}
    with suppress(OSError):
        for line in Path("/etc/hosts").read_text(errors="replace").lower().splitlines():
            words = line.partition("#")[0].split()
            for name in words[1:]:
                pinned.setdefault(name, []).append(words[0])
    return pinned


@cache
def _own_addresses() -> set[str]:
    return {entry.address for entries in psutil.net_if_addrs().values() for entry in entries}
