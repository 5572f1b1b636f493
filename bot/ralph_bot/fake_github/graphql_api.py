"""The GraphQL endpoint."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache, partial
from importlib.resources import files
from typing import Any

from flask import g
from graphql import DocumentNode, GraphQLError, GraphQLSchema, build_schema, execute_sync, parse, validate

from ralph_bot.fake_github import issues, pulls
from ralph_bot.fake_github.graphql_nodes import Nodes
from ralph_bot.fake_github.instance import Repo
from ralph_bot.fake_github.models import Issue, Refusal, Thread
from ralph_bot.fake_github.payloads import Json
from ralph_bot.fake_github.routing import Routes, caller, current_site, find_repo

route = Routes(__name__)
_ERROR_TYPES = {403: "FORBIDDEN", 404: "NOT_FOUND"}
# The key of its input that names a node, and what is done to that node.
_MUTATIONS: dict[str, tuple[str, Callable[..., object]]] = {
    "addReaction": ("subjectId", partial(issues.react, wanted=True)),
    "removeReaction": ("subjectId", partial(issues.react, wanted=False)),
    "addPullRequestReviewThreadReply": ("pullRequestReviewThreadId", pulls.reply),
    "updatePullRequestReview": ("pullRequestReviewId", pulls.edit_review),
    "resolveReviewThread": ("threadId", pulls.resolve),
    "convertPullRequestToDraft": ("pullRequestId", partial(pulls.set_draft, is_draft=True)),
    "markPullRequestReadyForReview": ("pullRequestId", partial(pulls.set_draft, is_draft=False)),
}


@cache
def _schema() -> GraphQLSchema:
    return build_schema(files(__package__).joinpath("schema.graphql").read_text())


@lru_cache(128)
def _checked(query: str) -> tuple[DocumentNode, list[GraphQLError]]:
    try:
        return (document := parse(query)), validate(_schema(), document)
    except GraphQLError as error:
        return DocumentNode(), [error]


@route.post("/api/graphql")
def answer() -> Json:
    root = {"viewer": {"login": caller().login}, "repository": _repository, "node": _node, "nodes": _nodes}
    root |= {name: partial(_mutate, *how) for name, how in _MUTATIONS.items()}
    document, errors = _checked((g.exchange.body or {})["query"])
    if errors:
        return {"errors": [_error(error) for error in errors]}
    with current_site().lock:
        result = execute_sync(_schema(), document, root, variable_values=g.exchange.body.get("variables"))
    return {"data": result.data} | ({"errors": [_error(error) for error in result.errors]} if result.errors else {})


def _error(error: GraphQLError) -> Json:
    cause = error.original_error
    if cause and not isinstance(cause, Refusal | GraphQLError):
        raise cause
    kind = {"type": _ERROR_TYPES.get(cause.status, "UNPROCESSABLE")} if isinstance(cause, Refusal) else {}
    return {**kind, **({"path": error.path} if error.path else {}), "message": error.message}


def _repository(_: object, owner: str, name: str) -> Json:
    with suppress(Refusal):
        return Nodes(find_repo(owner, name), caller()).repository()
    raise Refusal(404, f"Could not resolve to a Repository with the name '{owner}/{name}'.")


def _find(node_id: str) -> tuple[Repo, Issue, Any]:
    for repo in current_site().repos.values():
        with suppress(Refusal, ValueError):
            issue, _, item = repo.find(int(node_id.removeprefix("N_")))
            return repo, issue, item
    raise Refusal(404, f"Could not resolve to a node with the global id of '{node_id}'")


def _node(_: object, id: str) -> Json | Refusal:
    """A node that fails is null, with an error of its own."""
    try:
        repo, issue, item = _find(id)
        nodes = Nodes(repo, caller())
        if isinstance(item, Thread):
            return nodes.thread(issue, item)
        return nodes.issue(issue) if item is issue else nodes.comment(issue, repo.find(item.id)[1], item)
    except Refusal as refusal:
        return refusal


def _nodes(info: object, ids: list[str]) -> list[Json | Refusal]:
    if len(ids) > 100:
        raise Refusal(422, "You may not provide more than 100 node ids.")
    return [_node(info, node_id) for node_id in ids]


def _mutate(subject: str, change: Callable[..., object], _: object, input: Json) -> Json:
    repo, issue, item = _find(input.pop(subject))
    change(repo, caller(), issue, item, **input)
    return {}
