"""The HTTP proxy that applies the allowlist. It does not look inside TLS."""

import base64
import re
import socket
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from http.client import HTTPException, HTTPResponse
from typing import NoReturn
from urllib.parse import SplitResult, unquote, urlsplit, urlunsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from ralph_bot.attempt.confinement.allowlist import Allowlist, Destination
from ralph_bot.attempt.confinement.connections import CONNECT_TIMEOUT, HttpConnection, join
from ralph_bot.config.hosts import is_localhost, join_host, split_host
from ralph_bot.loop.model.result import MAX_BLOCKED_HOSTS

# Most clients print the status line, and few print the body.
REFUSAL = "Blocked by Ralph's allowlist"
_ADDRESS_SECONDS = 300
# The seconds before each new try, after a look-up or a connection has failed.
_PAUSES = (0.1, 0.4, 1)
_NOT_FORWARDED = ("host", "connection", "keep-alive", "proxy-connection", "proxy-authorization")
# How clients that do not name the host report a proxy's refusal.
_SIGN_OF_A_REFUSAL = re.compile(
    rf"(?i){REFUSAL}|\b(?:error|status|code|response|tunnel|proxy)\b.{{0,40}}\b403\b|403 Forbidden|\bfetch failed"
)
_SIGN_OF_AN_OUTAGE = re.compile(r"(?i)\b502\b|Bad Gateway|tunnel|\bfetch failed")


class _NotAllowed(Exception):
    pass


def hosts_that_explain(output: str, blocked: Collection[str]) -> list[str]:
    """Return the blocked hosts that a failed command complains of. Tools also try hosts that they can do without."""
    named = [host for host in blocked if split_host(host)[0] in output.lower()]
    return named or (list(blocked) if _SIGN_OF_A_REFUSAL.search(output) else [])


def outage_that_explains(output: str, unreachable: Mapping[str, str]) -> str:
    """Return the hosts that the proxy could not reach, with the reasons, if a failed command complains of that."""
    hosts = (f"{host} ({reason})" for host, reason in sorted(unreachable.items()))
    return ", ".join(hosts) if _SIGN_OF_AN_OUTAGE.search(output) else ""


def machine_proxy(env: Mapping[str, str], scheme: str, destination: Destination) -> str | None:
    """Return the proxy through which this machine reaches the destination, if any."""

    def setting(name: str) -> str:
        return env.get(name) or env.get(name.upper()) or ""

    proxy = setting(f"{scheme}_proxy") or setting("all_proxy")
    address = join_host(destination.host, destination.port)
    if not proxy or is_localhost(destination.host) or proxy_bypass_environment(address, {"no": setting("no_proxy")}):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _look_up(host: str) -> list[str]:
    return [str(entry[4][0]) for entry in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


class Proxy:
    def __init__(
        self,
        allowlist: Allowlist,
        env: Mapping[str, str],
        unreported: Collection[str] = (),
        look_up: Callable[[str], list[str]] = _look_up,
    ) -> None:
        self._allowlist, self._env, self._unreported, self._look_up = allowlist, env, unreported, look_up
        self._addresses: dict[str, tuple[float, list[str]]] = {}
        self.blocked: dict[str, None] = {}
        # The allowed hosts that it could not reach, each with the reason.
        self.unreachable: dict[str, str] = {}

    def connect(self, scheme: str, destination: Destination) -> tuple[socket.socket, SplitResult | None]:
        """Connect to the destination, or else to the machine's proxy, which is then returned too."""
        for pause in _PAUSES:
            try:
                return self._connect(scheme, destination)
            except TimeoutError:
                raise
            except OSError:
                time.sleep(pause)
        return self._connect(scheme, destination)

    def _connect(self, scheme: str, destination: Destination) -> tuple[socket.socket, SplitResult | None]:
        if not self._allowlist.allows(destination):
            self._block(destination)
        if not (chained := machine_proxy(self._env, scheme, destination)):
            return _connect_to_any(self._checked_addresses(destination), destination.port), None
        if not self._allowlist.lists(destination):
            # Where only the machine's proxy can resolve public names, a failure says nothing.
            with suppress(socket.gaierror):
                self._checked_addresses(destination)
        if (proxy := urlsplit(chained)).scheme != "http":
            raise OSError("The machine's proxy must have an http:// address.")
        return socket.create_connection((proxy.hostname, proxy.port or 80), CONNECT_TIMEOUT), proxy

    def _checked_addresses(self, destination: Destination) -> list[str]:
        """The name is resolved only here, so it cannot lead elsewhere after the check."""
        expiry, addresses = self._addresses.get(destination.host, (0, []))
        if expiry < time.monotonic():
            addresses = self._look_up(destination.host)
            self._addresses[destination.host] = time.monotonic() + _ADDRESS_SECONDS, addresses
        allowed = [address for address in addresses if self._allowlist.allows_address(destination, address)]
        return allowed or self._block(destination)

    def _block(self, destination: Destination) -> NoReturn:
        if len(self.blocked) < MAX_BLOCKED_HOSTS and not destination.matches(self._unreported):
            self.blocked[str(destination)] = None
        raise _NotAllowed


def _connect_to_any(addresses: list[str], port: int) -> socket.socket:
    for address in addresses[:-1]:
        with suppress(OSError):
            return socket.create_connection((address, port), CONNECT_TIMEOUT)
    return socket.create_connection((addresses[-1], port), CONNECT_TIMEOUT)


class ProxyConnection(HttpConnection[Proxy]):
    """Reads the head of one request, and then only copies bytes."""

    # A buffer could take bytes that belong to the body or to the tunnel.
    rbufsize = 0

    def _forward(self) -> None:
        is_tunnel = self.command == "CONNECT"
        try:
            if not (is_tunnel or self.path.startswith("http://")):
                raise ValueError
            destination = Destination.parse(self.path, 443 if is_tunnel else 80)
            server, chained = self.owner.connect("https" if is_tunnel else "http", destination)
        except ValueError:
            self._refuse(400, "Bad Request", "This proxy takes CONNECT, or a whole http:// address.")
        except _NotAllowed:
            self._refuse(403, REFUSAL, f'{REFUSAL}. A maintainer can add "{destination}" to `allowed_hosts`.')
        except OSError as error:
            self._fail(destination, error.strerror or str(error))
        else:
            with server:
                (self._tunnel if is_tunnel else self._pass_on)(server, destination, chained)

    do_CONNECT = do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _forward

    def _tunnel(self, server: socket.socket, destination: Destination, chained: SplitResult | None) -> None:
        if chained:
            address = join_host(destination.host, destination.port)
            server.sendall(_head(f"CONNECT {address} HTTP/1.1", f"Host: {address}", *_login(chained)))
            if (status := _status_from(server)) != 200:
                self._fail(destination, f"The machine's proxy answered {status}")
                return
        self.wfile.write(_head("HTTP/1.1 200 Connection established"))
        join(self.connection, server)

    def _pass_on(self, server: socket.socket, destination: Destination, chained: SplitResult | None) -> None:
        url = urlsplit(self.path)
        host = join_host(destination.host, None if destination.port == 80 else destination.port)
        target = urlunsplit(("http" if chained else "", host if chained else "", url.path or "/", url.query, ""))
        headers = [f"{name}: {value}" for name, value in self.headers.items() if name.lower() not in _NOT_FORWARDED]
        headers += [f"Host: {host}", "Connection: close", *(_login(chained) if chained else [])]
        if (left := self.stated_length()) is None:
            self._refuse(411, "Length Required", "Over plain HTTP, a request needs a Content-Length.")
            return
        server.settimeout(600)
        server.sendall(_head(f"{self.command} {target} HTTP/1.1", *headers))
        # Nothing past the body is passed on, because a second request could name another host.
        while left and (data := self.connection.recv(min(left, 1 << 16))):
            server.sendall(data)
            left -= len(data)
        while data := server.recv(1 << 16):
            self.connection.sendall(data)

    def _fail(self, destination: Destination, reason: str) -> None:
        self.owner.unreachable[str(destination)] = reason
        self._refuse(502, "Bad Gateway", f"{destination} is allowed, but Ralph's proxy cannot reach it: {reason}")

    def _refuse(self, status: int, reason: str, text: str) -> None:
        body = f"{text}\n".encode()
        head = _head(f"HTTP/1.1 {status} {reason}", f"Content-Length: {len(body)}", "Connection: close")
        self.wfile.write(head + body)


def _head(*lines: str) -> bytes:
    return "\r\n".join([*lines, "", ""]).encode("latin-1")


def _login(proxy: SplitResult) -> list[str]:
    login = f"{unquote(proxy.username or '')}:{unquote(proxy.password or '')}"
    return [f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}"] if proxy.username else []


def _status_from(server: socket.socket) -> int:
    with HTTPResponse(server, method="CONNECT") as response, suppress(HTTPException):
        response.begin()
        return response.status
    return 0
