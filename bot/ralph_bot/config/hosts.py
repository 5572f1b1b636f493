"""The syntax of `allowed_hosts`, `allowed_ports`, `readable_paths` and `writable_paths`."""

import re
from collections.abc import Iterable
from ipaddress import ip_address
from urllib.parse import urlsplit

# Inside the sandbox, Ralph's own servers listen on these. They lie above the range from which Linux picks ports.
PROXY_PORT, GATEWAY_PORT = 61080, 61081
WEB_PORTS = (443, 80)
HOST_NAME = re.compile(r"(?=.{1,253}$)[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*")
_FORMS = "Write a name such as `example.com`, `*.example.com` or `example.com:8443`, one in each item"


def split_host(text: str) -> tuple[str, int | None]:
    """Return the host, in lower case and without brackets, and the port if there is one. Raises ValueError."""
    parts = urlsplit(text if "://" in text else f"//{text}")
    return (parts.hostname or "").removesuffix(".").encode("idna").decode(), parts.port


def join_host(host: str, port: int | None) -> str:
    return (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")


def is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return "%" not in host


def matches_any(host: str, port: int | None, patterns: Iterable[str]) -> bool:
    """Return whether one of these items of `allowed_hosts` covers the host. No port stands for the web's two."""
    return any(
        (allowed == host or (allowed.startswith("*.") and host.endswith(allowed[1:])))
        and (port or WEB_PORTS[0]) in ((allowed_port,) if allowed_port else WEB_PORTS)
        for allowed, allowed_port in map(split_host, patterns)
    )


def is_localhost(host: str) -> bool:
    return host in ("localhost", "127.0.0.1", "::1")


def host_pattern(text: str) -> str:
    """Return an item of `allowed_hosts` in its plain form. A whole URL stands for its host."""
    text = text.strip()
    try:
        host, port = split_host(text)
    except ValueError:
        raise ValueError(_FORMS) from None
    if is_localhost(host):
        raise ValueError(f"For a service on this machine, write `allowed_ports = [{port or 5432}]`")
    name = host.removeprefix("*.")
    if is_address(host) and re.search(r"/\d+$", text) and "://" not in text:
        raise ValueError("A range of addresses is not supported. List each address")
    if not (is_address(host) or HOST_NAME.fullmatch(name)) or (name != host and "." not in name) or port == 0:
        raise ValueError(_FORMS)
    return join_host(host, port)


def relayed_port(port: int) -> int:
    if not 1024 <= port <= 65535:
        raise ValueError("Only ports from 1024 to 65535 can be relayed. Publish the service on one of those")
    if port in (PROXY_PORT, GATEWAY_PORT):
        raise ValueError("Ralph uses that port itself. Publish the service on another")
    return port


def outside_path(text: str) -> str:
    text = text.strip()
    text = re.sub(r"^\$(?:HOME|\{HOME\})(?=/|$)", "~", text)
    if not re.match(r"/|~(?:/|$)", text) or "\0" in text:
        raise ValueError("Give a path that starts with `/` or `~/`. The work tree needs no entry")
    if not text.strip("/~"):
        raise ValueError("That would undo the confinement. Name the folders that are needed")
    return text
