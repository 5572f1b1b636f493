"""Runs the routes and the service under gunicorn."""

import os
import socket
import time
from contextlib import suppress
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication  # type: ignore[import-untyped]
from gunicorn.glogging import Logger  # type: ignore[import-untyped]
from gunicorn.workers.gthread import ThreadWorker  # type: ignore[import-untyped]

from ralph_bot import __version__
from ralph_bot.errors import RalphError
from ralph_bot.github.app import App
from ralph_bot.server import logs
from ralph_bot.server.oidc import Exchange
from ralph_bot.server.routes import MAX_TOKEN_REQUESTS, create_app
from ralph_bot.server.service import Service
from ralph_bot.server.settings import Settings

# Container engines kill ten seconds after SIGTERM.
_TIMEOUT, _GRACE = 6, 9
MAX_CONNECTIONS = 256
READ_SECONDS = 15
# Each connection has a thread, so none waits for another. A token request keeps its thread after it is cut off,
# and one more connection must be accepted before the oldest is cut off.
THREADS = MAX_CONNECTIONS + MAX_TOKEN_REQUESTS + 1
_READ_SECONDS_WHEN_STOPPING = 1


def serve(settings: Settings, host: str, port: int) -> None:
    app = settings.app()
    # The socket is opened here, because gunicorn would retry a used port for seconds and not name the fix.
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        why = (error.strerror or str(error)).partition(" (while")[0]
        raise RalphError(f"Cannot listen on {host} port {port}: {why}. Pass another --host or --port.") from error
    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    logs.write_json_lines()
    logs.info("listening", url=url, version=__version__, github=settings.github_api_url)
    _Server(settings, app, listener.detach()).run()


class _Log(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        super().setup(cfg)
        self.error_log.handlers.clear()
        self.error_log.propagate = True


class _Server(BaseApplication):  # type: ignore[misc]
    """Uses one process, so that there is one pool and one set of metrics. To scale, run replicas."""

    def __init__(self, settings: Settings, app: App, descriptor: int) -> None:
        self._settings, self._app, self._descriptor = settings, app, descriptor
        self._service: Service | None = None
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{self._descriptor}",
            "workers": 1,
            "worker_class": DeadlineWorker,
            "threads": THREADS,
            "worker_connections": THREADS,
            # With one request for each connection, a client that never reads cannot block a thread in a write.
            "keepalive": 0,
            "graceful_timeout": _GRACE,
            "logger_class": _Log,
            "loglevel": "warning",
            "worker_exit": self._stop,
            "worker_tmp_dir": "/dev/shm" if os.access("/dev/shm", os.W_OK) else None,
            "control_socket_disable": True,
        }
        for name in options.keys() & self.cfg.settings.keys():
            self.cfg.set(name, options[name])

    def load(self) -> Flask:
        """Create the application in the worker, because threads do not survive the fork."""
        self._service = Service(self._settings, self._app)
        self._service.start()
        return create_app(self._settings, self._service, Exchange(self._settings, self._app))

    def _stop(self, arbiter: object, worker: object) -> None:
        if self._service:
            self._service.stop(_TIMEOUT)


class DeadlineWorker(ThreadWorker):  # type: ignore[misc]
    """Adds the time limit on reading a request that gunicorn lacks. Needs `keepalive = 0`.

    It stops reading from a connection that is too old, or is the oldest of too many.
    """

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
