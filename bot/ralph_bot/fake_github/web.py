"""Serves an Instance on loopback."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import format_datetime
from functools import cache
from pathlib import Path

from flask import Blueprint, Flask, Response, g, jsonify, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import WSGIRequestHandler, make_server

from ralph_bot.fake_github import apps, graphql_api, issues, oidc, pulls, rest_repo, runs, smart_http
from ralph_bot.fake_github.instance import Instance, Interceptor
from ralph_bot.fake_github.models import HttpExchange, Refusal
from ralph_bot.fake_github.routing import current_site


@contextmanager
def serving(folder: Path, *more_routes: Blueprint) -> Iterator[Instance]:
    site = Instance(folder)

    class Handler(WSGIRequestHandler):
        def date_time_string(self, timestamp: float | None = None) -> str:
            return format_datetime(site.now(), usegmt=True)

        def log(self, type: str, message: str, *args: object) -> None:
            pass

        def make_environ(self) -> dict[str, object]:
            return {**super().make_environ(), "fake_github.site": site}

    server = make_server("127.0.0.1", 0, _application(*more_routes), threaded=True, request_handler=Handler)
    site.url = f"http://127.0.0.1:{server.server_port}"
    thread = threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True)
    thread.start()
    try:
        yield site
    finally:
        server.shutdown()
        thread.join()


@cache
def _application(*more_routes: Blueprint) -> Flask:
    """All instances share one application, because compiling its routes takes longer than most tests."""
    app = Flask(__name__)
    for module in (apps, graphql_api, issues, oidc, pulls, rest_repo, runs, smart_http):
        app.register_blueprint(module.route)
    for routes in more_routes:
        app.register_blueprint(routes)
    app.before_request(_receive)
    app.after_request(_send)
    app.register_error_handler(Refusal, _refuse)
    app.register_error_handler(HTTPException, lambda error: _refuse(Refusal(error.code or 500, error.name)))
    app.register_error_handler(KeyError, lambda key: _refuse(Refusal(422, f"Invalid request. {key} wasn't supplied.")))
    return app


def _receive() -> Response | None:
    site, given = current_site(), request.authorization
    secret = (given.password if given.type == "basic" else given.token) if given else None
    body = request.get_json(force=True, silent=True) if request.path.startswith("/api/") else None
    g.exchange = HttpExchange(request.method, request.path, request.args.to_dict(), body, site.identify(secret or ""))
    g.intercepted = response = _intercept(site.before)
    return response


def _send(response: Response) -> Response:
    site, exchange = current_site(), g.exchange
    exchange.status, exchange.answer = response.status_code, response.get_json(silent=True)
    site.traffic.append(exchange)
    return response if g.intercepted else _intercept(site.after) or response


def _intercept(interceptors: list[Interceptor]) -> Response | None:
    return next((response for interceptor in list(interceptors) if (response := interceptor(g.exchange))), None)


def _refuse(refusal: Refusal) -> Response:
    errors = {"errors": refusal.errors} if refusal.errors else {}
    response = jsonify({"message": str(refusal), "documentation_url": "https://docs.github.com/rest", **errors})
    response.status_code = refusal.status
    if refusal.status == 401:
        response.headers["WWW-Authenticate"] = 'Basic realm="GitHub"'
    return response
