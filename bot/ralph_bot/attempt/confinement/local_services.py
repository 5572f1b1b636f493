"""Explains a failure to reach a service that runs on this machine, outside the sandbox. It connects to nothing."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

_FAILURE_TO_CONNECT = re.compile(r"(?im)^.*(?:refused|connect).*")
_PORT = re.compile(r"(?:\blocalhost|\b127\.0\.0\.1|::1)(?:[:\]]+|\D{0,20}\bport\W{1,2})([1-9]\d{3,4})\b")
_SOCKET = re.compile(r"/\w[\w./-]*(?:\.sock|PGSQL\.\d+)\b")


def services_named_in(output: str, allowed_ports: Collection[int]) -> tuple[str, ...]:
    """Return the ports and the paths of sockets that the output complains of, and that this machine serves."""
    text, found = "\n".join(_FAILURE_TO_CONNECT.findall(output)), list[str]()
    if ports := set(map(int, _PORT.findall(text))).difference(allowed_ports):
        with suppress(psutil.Error):
            served = {each.laddr.port for each in psutil.net_connections("tcp") if each.laddr and not each.raddr}
            found += map(str, sorted(ports & served))
    with suppress(OSError):
        found += [path for path in sorted(set(_SOCKET.findall(text))) if Path(path).is_socket()]
    return tuple(found)


def how_to_reach(services: Sequence[str]) -> str:
    """Return the rest of a sentence that ends in "cannot reach"."""
    if all(map(str.isdecimal, services)):
        return f"this machine's port {', '.join(services)}. Add that to `allowed_ports`"
    return f"this machine's {', '.join(services)}. Only a gate with `confine = false` can use a socket"
