"""Serves plain functions as routes of the REST API."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlencode

from flask import Blueprint, g, jsonify, request
from werkzeug import Response

from ralph_bot.fake_github.instance import Instance, Repo
from ralph_bot.fake_github.models import Refusal, Token
from ralph_bot.fake_github.payloads import Payloads

Handler = TypeVar("Handler", bound=Callable[..., Any])
_STATUSES = {"GET": 200, "PATCH": 200, "POST": 201, "PUT": 204, "DELETE": 204}


class Routes(Blueprint):
    """The routes of one module. A path is under the repository, unless it starts with a slash."""

    def __init__(self, module: str) -> None:
        super().__init__(module.rpartition(".")[2], module)

    def __call__(
        self, rule: str, shown: Callable[..., Any] | None = None, *, needs: str = "", key: str = "", status: int = 0
    ) -> Callable[[Handler], Handler]:
        """Serve a function, under the site's lock. `needs` is a permission, to read for GET and otherwise to write.

        The function's result is answered as the method `shown` of Payloads gives it. A list is paged, under `key`.
        """
        method, _, path = rule.partition(" ")
        path = path if path.startswith("/") else f"/repos/<owner>/<repo_name>/{path}".rstrip("/")

        def register(handler: Handler) -> Handler:
            signature = inspect.signature(handler)

            def view(**in_path: Any) -> Any:
                with current_site().lock:
                    given = _arguments(in_path, needs)
                    result = _call(handler, signature, given)
                    render = partial(shown, Payloads(given["repo"])) if shown else dict
                    if isinstance(result, Response | tuple):
                        return result
                    if (code := status or _STATUSES[method]) == 204:
                        return "", code
                    if isinstance(result, list):
                        return page(result, render, key)
                    return {} if result is None else render(result), code

            self.add_url_rule(f"/api/v3{path}", rule.replace(".", "_"), view, methods=[method])
            return handler

        return register


def _arguments(in_path: dict[str, Any], needs: str) -> dict[str, Any]:
    """Return what a handler can ask for by name: the query, the body's keys, the caller and what the path names."""
    body = g.exchange.body if isinstance(g.exchange.body, dict) else {}
    given = {**request.args, **{key: value for key, value in body.items() if value is not None}, **in_path}
    if "repo_name" not in in_path:
        return given | {"site": current_site()}
    repo = find_repo(in_path["owner"], in_path["repo_name"])
    if needs:
        repo.require(caller(), needs, "read" if request.method == "GET" else "write")
    if "issue" in in_path:
        given["issue"] = repo.issue(in_path["issue"])
    if "pull" in in_path:
        given["issue"], given["pull"] = repo.pull(in_path["pull"])
    if "run" in in_path:
        given["run"] = repo.run(in_path["run"])
    return given | {"repo": repo, "by": caller()}


def _call(handler: Callable[..., Any], signature: inspect.Signature, given: dict[str, Any]) -> Any:
    """A request cannot set a keyword-only parameter."""
    wanted = [each for each in signature.parameters.values() if each.kind is not each.KEYWORD_ONLY]
    if missing := [each.name for each in wanted if each.name not in given and each.default is each.empty]:
        raise Refusal(422, f"Invalid request. {missing[0]!r} wasn't supplied.")
    return handler(**{each.name: given[each.name] for each in wanted if each.name in given})


def page(items: list[Any], render: Callable[[Any], Any], key: str = "", **beside: object) -> Response:
    size, number = min(request.args.get("per_page", 30, int), 100), request.args.get("page", 1, int)
    shown = [render(item) for item in items[(number - 1) * size : number * size]]
    response = jsonify({"total_count": len(items), key: shown, **beside} if key else shown)
    if number * size < len(items):
        query = urlencode({**request.args, "page": number + 1})
        response.headers["Link"] = f'<{request.base_url}?{query}>; rel="next"'
    return response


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
