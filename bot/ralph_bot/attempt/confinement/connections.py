"""Serves the connections that a confined process makes to its own localhost."""

import selectors
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from typing import Any, Generic, TypeVar

from ralph_bot.attempt.execution.executor import Handler

MAX_CONNECTIONS = 256
CONNECT_TIMEOUT = 30
_Owner = TypeVar("_Owner")


@contextmanager
def in_thread(work: Callable[[socket.socket], None], kind: int = socket.SOCK_STREAM) -> Iterator[socket.socket]:
    """Give one end of a channel to `work`, and yield the other. At the end, shut the channel and wait for `work`."""
    its_end, other_end = socket.socketpair(socket.AF_UNIX, kind)
    thread = threading.Thread(target=work, args=(its_end,), daemon=True)
    with its_end, other_end:
        thread.start()
        try:
            yield other_end
        finally:
            other_end.shutdown(socket.SHUT_RDWR)
            thread.join()


def serve(listeners: Mapping[socket.socket, Handler], channel: socket.socket) -> None:
    """Give each connection to its listener's handler, until the channel is shut or has a message. Then close all."""
    connections: set[socket.socket] = set()

    def handle(handler: Handler, connection: socket.socket) -> None:
        try:
            with connection, suppress(OSError):
                # On macOS it inherits the listener's mode.
                connection.setblocking(True)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                handler(connection)
        finally:
            connections.discard(connection)

    with selectors.DefaultSelector() as selector:
        for source in (*listeners, channel):
            source.set_inheritable(False)
            source.setblocking(False)
            selector.register(source, selectors.EVENT_READ, source)
        while channel not in (ready := [key.data for key, _ in selector.select()]):
            for listener in ready:
                if len(connections) >= MAX_CONNECTIONS:
                    # The connection waits in the kernel's queue until another has ended.
                    time.sleep(0.01)
                    continue
                with suppress(OSError):
                    connections.add(connection := listener.accept()[0])
                    threading.Thread(target=handle, args=(listeners[listener], connection), daemon=True).start()
    for listener in listeners:
        listener.close()
    for connection in list(connections):
        _hang_up(connection)


class HttpConnection(BaseHTTPRequestHandler, Generic[_Owner]):
    """Serves one connection for one of Ralph's servers. It has finished when the constructor returns."""

    def __init__(self, owner: _Owner, connection: socket.socket) -> None:
        self.owner = owner
        super().__init__(connection, ("", 0), None)  # type: ignore[arg-type]

    def stated_length(self) -> int | None:
        length = self.headers.get("Content-Length", "0")
        return int(length) if length.isdecimal() and "Transfer-Encoding" not in self.headers else None

    def log_message(self, *arguments: Any) -> None:
        pass


def relay_to_port(port: int, client: socket.socket) -> None:
    with socket.create_connection(("localhost", port), CONNECT_TIMEOUT) as server:
        join(client, server)


def join(client: socket.socket, server: socket.socket) -> None:
    """Copy bytes both ways until both sides have finished."""
    server.settimeout(None)
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    replies = threading.Thread(target=_copy, args=(server, client), daemon=True)
    replies.start()
    _copy(client, server)
    # A client that has finished sending may still be reading. A server that stays silent must not hold the thread.
    replies.join(600)
    _hang_up(server)


def _copy(source: socket.socket, target: socket.socket) -> None:
    try:
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
    except OSError:
        _hang_up(source)
        _hang_up(target)


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
