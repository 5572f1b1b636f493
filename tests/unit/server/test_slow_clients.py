"""Clients that never finish do not keep a real `ralph serve` from answering others."""

import os
import socket
from contextlib import ExitStack, suppress

import pytest
import requests

from ralph_bot.fake_github import apps
from ralph_bot.fake_github.app_server import AppServer
from tests.rig.server import deliver, errors, wait_for

# More than the server has threads.
CLIENTS = 300
POST = b"POST /webhook HTTP/1.1\r\nHost: ralph\r\n"
UNFINISHED = {
    "nothing": b"",
    "headers": POST + b"X-Slow: ",
    "body": POST + b"Content-Length: 100000\r\n\r\n{",
    "chunks": POST + b"Transfer-Encoding: chunked\r\n\r\nffff\r\n{",
    "too large": POST + b"Content-Length: 99999999\r\n\r\n{",
    "never closes": b"GET /healthz HTTP/1.0\r\n\r\n",
}


@pytest.fixture
def server(site, tmp_path):
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    with AppServer(site, apps.register(site), env, tmp_path / "server.log") as started:
        yield started


@pytest.fixture
def connect(server):
    def send(data):
        address = ("127.0.0.1", int(server.url.rpartition(":")[2]))
        client = stack.enter_context(socket.create_connection(address, timeout=60))
        client.sendall(data)
        return client

    with ExitStack() as stack:
        yield send


def is_waiting(client):
    """Return whether the server has neither answered nor closed the connection."""
    client.setblocking(False)
    try:
        client.recv(1, socket.MSG_PEEK)
    except BlockingIOError:
        return True
    except ConnectionResetError:
        pass
    return False


@pytest.mark.parametrize("start", UNFINISHED.values(), ids=UNFINISHED)
def test_others_are_answered_without_waiting_for_slow_clients(server, connect, start):
    first = [connect(start) for _ in range(CLIENTS)]
    newest = connect(UNFINISHED["headers"])

    assert requests.get(f"{server.url}/healthz", timeout=60).status_code == 200
    assert deliver(server, "ping", {"zen": "a" * 1_000_000}).status_code == 200
    # So the answers did not have to wait for the time limit.
    assert is_waiting(newest)
    wait_for(lambda: not is_waiting(first[0]))
    assert errors(server) == []


def test_a_request_has_a_time_limit_however_steadily_it_arrives(server, connect):
    clients = [connect(UNFINISHED[name]) for name in ("headers", "body", "chunks")]

    def send_more():
        for client in filter(is_waiting, clients):
            with suppress(OSError):
                client.send(b"a")

    wait_for(lambda: not any(map(is_waiting, clients)), send_more)

    assert [client.recv(12) for client in clients[1:]] == [b"HTTP/1.1 408"] * 2
    assert server.metric("ralph_deliveries_total", outcome="incomplete") == 2


def test_slow_clients_do_not_prevent_a_clean_stop(server, connect):
    for start in UNFINISHED.values():
        connect(start)
    assert deliver(server, "ping", {}).status_code == 200

    assert server.stop() == 0
    assert [entry["message"] for entry in server.entries()][-1] == "stopped"
