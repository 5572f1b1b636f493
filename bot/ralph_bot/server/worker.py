"""gunicorn's threaded worker, with the time limit on reading a request that it lacks."""

import socket
import time
from contextlib import suppress
from typing import Any

from gunicorn.workers.gthread import ThreadWorker  # type: ignore[import-untyped]

from ralph_bot.server.routes import MAX_TOKEN_REQUESTS

MAX_CONNECTIONS = 256
READ_SECONDS = 15
# Each connection has a thread, so none waits for another. A token request keeps its thread after it is cut off,
# and one more connection must be accepted before the oldest is cut off.
THREADS = MAX_CONNECTIONS + MAX_TOKEN_REQUESTS + 1
_READ_SECONDS_WHEN_STOPPING = 1


class DeadlineWorker(ThreadWorker):  # type: ignore[misc]
    """Stops reading from a connection that is too old, or is the oldest of too many. Needs `keepalive = 0`."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # Oldest first. Only the main thread changes it.
        self._opened_at: dict[Any, float] = {}

    def enqueue_req(self, conn: Any) -> None:
        if len(self._opened_at) >= MAX_CONNECTIONS:
            self._cut_off(next(iter(self._opened_at)))
        self._opened_at[conn] = time.monotonic()
        # Otherwise gunicorn would set a silent connection aside, and enqueue it again later.
        conn.data_ready = True
        super().enqueue_req(conn)

    def notify(self) -> None:
        """Cut off the overdue connections. gunicorn calls this at least once a second, also while it stops."""
        super().notify()
        earliest = time.monotonic() - (READ_SECONDS if self.alive else _READ_SECONDS_WHEN_STOPPING)
        for conn in [conn for conn, opened_at in self._opened_at.items() if opened_at < earliest]:
            self._cut_off(conn)

    def handle(self, conn: Any) -> bool:
        """Answer the request, and read until the client closes. One that is reset while writing sees no answer.

        gunicorn would wait for the client too, but in the main thread, where no connection is accepted meanwhile.
        """
        super().handle(conn)
        with suppress(OSError):
            conn.sock.shutdown(socket.SHUT_WR)
            while conn in self._opened_at and conn.sock.recv(1 << 16):
                pass
        return False

    def finish_request(self, conn: Any, future: Any) -> None:
        self._cut_off(conn)
        super().finish_request(conn, future)

    def _cut_off(self, conn: Any) -> None:
        """Make reads end instead of waiting. A request that has already arrived is still answered."""
        self._opened_at.pop(conn, None)
        with suppress(OSError):
            conn.sock.shutdown(socket.SHUT_RD)
