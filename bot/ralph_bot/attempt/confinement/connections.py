"""Accepts the connections that a confined process makes to its own localhost."""

import os
import selectors
import socket
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from types import TracebackType
from typing import Self

from ralph_bot.attempt.execution.access import Handler

MAX_CONNECTIONS = 256
CONNECT_TIMEOUT = 30
# The most that Linux passes in one message.
_MAX_SOCKETS = 253


class Connections:
    """Gets the listening sockets from the launcher, which has opened them inside the sandbox."""

    def __init__(self, handlers: Mapping[int, Handler]) -> None:
        self._handlers = handlers
        self._channel, self.launcher_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._open: set[socket.socket] = set()
        self._thread = threading.Thread(target=self._accept_all, daemon=True)
        self.has_started = False
        # The number of the error with which the program failed to start.
        self.error = 0

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.launcher_end.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        for connection in list(self._open):
            hang_up(connection)
        self._channel.close()
        self.launcher_end.close()

    def _accept_all(self) -> None:
        message, descriptors, _, _ = socket.recv_fds(self._channel, 100, _MAX_SOCKETS)
        self.has_started = bool(message)
        listeners = [socket.socket(fileno=descriptor) for descriptor in descriptors]
        with selectors.DefaultSelector() as selector:
            for source in (*listeners, self._channel):
                os.set_inheritable(source.fileno(), False)
                source.setblocking(False)
                selector.register(source, selectors.EVENT_READ, source)
            while self._channel not in (ready := [key.data for key, _ in selector.select()]):
                for listener in ready:
                    with suppress(OSError):
                        self._accept(listener)
        self.error = int(self._channel.recv(100) or 0)
        for listener in listeners:
            listener.close()

    def _accept(self, listener: socket.socket) -> None:
        if len(self._open) >= MAX_CONNECTIONS:
            # The connection waits in the kernel's queue until another has ended.
            time.sleep(0.01)
            return
        connection, _ = listener.accept()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._open.add(connection)
        handler = self._handlers[listener.getsockname()[1]]
        threading.Thread(target=self._serve, args=(handler, connection), daemon=True).start()

    def _serve(self, handler: Handler, connection: socket.socket) -> None:
        try:
            with connection, suppress(OSError):
                handler(connection)
        finally:
            self._open.discard(connection)


def relay_to_port(port: int) -> Handler:
    def relay(client: socket.socket) -> None:
        with socket.create_connection(("localhost", port), CONNECT_TIMEOUT) as server:
            join(client, server)

    return relay


def join(client: socket.socket, server: socket.socket) -> None:
    """Copy bytes both ways until both sides have finished."""
    server.settimeout(None)
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    replies = threading.Thread(target=_copy, args=(server, client), daemon=True)
    replies.start()
    _copy(client, server)
    # A client that has finished sending may still be reading. A server that stays silent must not hold the thread.
    replies.join(600)
    hang_up(server)


def _copy(source: socket.socket, target: socket.socket) -> None:
    try:
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
    except OSError:
        hang_up(source)
        hang_up(target)


def hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
