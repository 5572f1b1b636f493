"""Helpers that the REST routes share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import urlencode

from flask import Blueprint, Response, g, jsonify, request

from ralph_bot.fake_github.instance import Instance
from ralph_bot.fake_github.models import Refusal, Token
from ralph_bot.fake_github.payloads import Payloads
from ralph_bot.fake_github.repository import Repo

T = TypeVar("T")
Handler = Callable[..., Any]


def page(items: Sequence[T], render: Callable[[T], Any], key: str = "", **beside: object) -> Response:
    size, number = min(request.args.get("per_page", 30, int), 100), request.args.get("page", 1, int)
    shown = [render(item) for item in items[(number - 1) * size : number * size]]
    response = jsonify({"total_count": len(items), key: shown, **beside} if key else shown)
    if number * size < len(items):
        query = urlencode({**request.args, "page": number + 1})
        response.headers["Link"] = f'<{request.base_url}?{query}>; rel="next"'
    return response


@dataclass(frozen=True)
class Call:
    site: Instance
    repo: Repo
    by: Token
    body: Any
    json: Payloads


def current_site() -> Instance:
    site: Instance = request.environ["fake_github.site"]
    return site


def caller() -> Token:
    token: Token | None = g.exchange.token
    if token is None:
        raise Refusal(401, "Bad credentials")
    return token


def find_repo(owner: str, name: str) -> Repo:
    repo, token = current_site().repos.get(f"{owner}/{name}"), caller()
    if repo is None or (token.repos is not None and repo.name not in token.repos):
        raise Refusal(404, "Not Found")
    return repo


class Routes:
    """Routes under /repos/OWNER/NAME. Each handler gets a Call, and runs under the site's lock."""

    def __init__(self, name: str) -> None:
        self.blueprint = Blueprint(name, __name__, url_prefix="/api/v3/repos/<owner>/<repo_name>")

    def __call__(self, route: str, reads: str = "") -> Callable[[Handler], Handler]:
        method, _, path = route.partition(" ")

        def register(handler: Handler) -> Handler:
            def view(owner: str, repo_name: str, **arguments: object) -> Any:
                site, repo = current_site(), find_repo(owner, repo_name)
                call = Call(site, repo, caller(), g.exchange.body, Payloads(site.url, repo))
                with site.lock:
                    if reads:
                        repo.require(call.by, reads, "read")
                    answer = handler(call, **arguments)
                return ("", 204) if answer is None else answer

            self.blueprint.add_url_rule(path, route.replace(".", "_"), view, methods=[method])
            return handler

        return register
