"""The GraphQL endpoint."""

from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from flask import Blueprint, g
from graphql import DocumentNode, GraphQLError, GraphQLSchema, build_schema, execute_sync, parse, validate

from ralph_bot.fake_github import issues, pulls
from ralph_bot.fake_github.graphql_nodes import Nodes
from ralph_bot.fake_github.models import Issue, Refusal, Text, Thread
from ralph_bot.fake_github.payloads import Json
from ralph_bot.fake_github.repository import Repo
from ralph_bot.fake_github.routing import caller, current_site, find_repo

blueprint = Blueprint("graphql", __name__)
_ERROR_TYPES = {403: "FORBIDDEN", 404: "NOT_FOUND"}


@cache
def schema() -> GraphQLSchema:
    return build_schema(files(__package__).joinpath("schema.graphql").read_text())


@lru_cache(128)
def _checked(query: str) -> tuple[DocumentNode, list[GraphQLError]]:
    document = parse(query)
    return document, validate(schema(), document)


@blueprint.post("/api/graphql")
def answer() -> Json:
    viewer, body = caller(), g.exchange.body
    try:
        document, errors = _checked(body["query"])
    except GraphQLError as error:
        return {"errors": [_error(error)]}
    if errors:
        return {"errors": [_error(error) for error in errors]}
    root = {
        "viewer": {"login": viewer.login},
        "repository": _repository,
        "node": _node,
        "nodes": _nodes,
        "addReaction": lambda _, input: _react(input, True),
        "removeReaction": lambda _, input: _react(input, False),
        "addPullRequestReviewThreadReply": _reply,
        "resolveReviewThread": _resolve,
        "convertPullRequestToDraft": _convert_to_draft,
        "markPullRequestReadyForReview": _mark_ready,
    }
    with current_site().lock:
        result = execute_sync(schema(), document, root, variable_values=body.get("variables"))
    return {"data": result.data} | ({"errors": [_error(error) for error in result.errors]} if result.errors else {})


def _error(error: GraphQLError) -> Json:
    cause = error.original_error
    if cause and not isinstance(cause, Refusal | GraphQLError):
        raise cause
    kind = {"type": _ERROR_TYPES.get(cause.status, "UNPROCESSABLE")} if isinstance(cause, Refusal) else {}
    return {**kind, **({"path": error.path} if error.path else {}), "message": error.message}


def _repository(_: object, owner: str, name: str) -> Json:
    try:
        return Nodes(current_site().url, find_repo(owner, name), caller()).repository()
    except Refusal as refusal:
        raise Refusal(404, f"Could not resolve to a Repository with the name '{owner}/{name}'.") from refusal


def _find(node_id: str) -> tuple[Repo, Issue, Any]:
    for repo in current_site().repos.values():
        for issue in repo.issues.values():
            things: list[Text | Thread] = [issue, *issue.comments]
            if pull := issue.pull:
                things += [*pull.reviews, *pull.threads, *(text for thread in pull.threads for text in thread.comments)]
            if found := next((thing for thing in things if f"N_{thing.id}" == node_id), None):
                return repo, issue, found
    raise Refusal(404, f"Could not resolve to a node with the global id of '{node_id}'")


def _node(_: object, id: str) -> Json:
    repo, issue, thing = _find(id)
    nodes = Nodes(current_site().url, repo, caller())
    if isinstance(thing, Thread):
        return nodes.thread(issue, thing)
    return nodes.issue(issue) if thing is issue else nodes.comment(issue, thing)


def _nodes(info: object, ids: list[str]) -> list[Json | Refusal]:
    """A node that fails is null, with an error of its own."""
    if len(ids) > 100:
        raise Refusal(422, "You may not provide more than 100 node ids.")
    found: list[Json | Refusal] = []
    for node_id in ids:
        try:
            found.append(_node(info, node_id))
        except Refusal as refusal:
            found.append(refusal)
    return found


def _react(given: Json, wanted: bool) -> Json:
    repo, issue, text = _find(given["subjectId"])
    issues.may_converse(repo, caller(), issue)
    reaction = (given["content"].lower(), caller().login)
    if wanted != (reaction in text.reactions):
        (text.reactions.append if wanted else text.reactions.remove)(reaction)
    return {}


def _reply(_: object, input: Json) -> Json:
    repo, issue, thread = _find(input["pullRequestReviewThreadId"])
    pulls.reply(repo, caller(), issue, thread, input["body"])
    return {}


def _resolve(_: object, input: Json) -> Json:
    repo, _issue, thread = _find(input["threadId"])
    repo.require(caller(), "contents", "write")
    thread.resolved = True
    return {}


def _convert_to_draft(_: object, input: Json) -> Json:
    repo, issue, _thing = _find(input["pullRequestId"])
    pulls.convert_to_draft(repo, caller(), repo.pull(issue.number)[1])
    return {}


def _mark_ready(_: object, input: Json) -> Json:
    repo, issue, _thing = _find(input["pullRequestId"])
    pulls.mark_ready(repo, caller(), *repo.pull(issue.number))
    return {}
