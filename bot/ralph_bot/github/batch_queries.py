"""Batched queries for pending checks and blocking issues."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from typing import TypeVar

from ralph_bot.github import queries
from ralph_bot.github.client import Client, GitHubError, Json, RateLimited
from ralph_bot.loop.report.pulls import PullFacts, PullsByKey

Key = TypeVar("Key", int, str)
# GitHub gives a query 10 seconds.
BATCH = 50


def unfinished_checks(client: Client, commits: Sequence[str]) -> dict[str, set[str]]:
    """Return, for each commit, the names of the checks and workflows that are running or await approval."""
    return {commit: set(_unfinished(node)) for commit, node in _batched(client, queries.COMMIT_CHECKS, commits)}


def still_blocked(client: Client, issues: Sequence[int]) -> set[int]:
    return {
        number
        for number, node in _batched(client, queries.ISSUE_BLOCKERS, issues)
        if any(other and other["state"] == "OPEN" for other in node.get("blockedBy", {}).get("nodes", ()))
    }


def _batched(client: Client, query: queries.BatchQuery, keys: Sequence[Key]) -> Iterator[tuple[Key, Json]]:
    """Query the keys in batches. A batch that fails is left out, so its loops are then read one by one."""
    for start in range(0, len(keys), BATCH):
        batch = {f"k{index}": key for index, key in enumerate(keys[start : start + BATCH])}
        variables: dict[str, Json] = {**client.address.owner_and_name, **batch}
        try:
            found = client.graphql(query.document(batch), **variables)["repository"]
        except RateLimited:
            raise
        except GitHubError:
            continue
        yield from ((key, found[alias]) for alias, key in batch.items() if found[alias])


def _unfinished(commit: Json) -> Iterator[str]:
    for check in commit["statusCheckRollup"]["contexts"]["nodes"] if commit["statusCheckRollup"] else ():
        if check["__typename"] == "CheckRun" and check["status"] != "COMPLETED":
            yield check["name"]
        elif check["__typename"] == "StatusContext" and check["state"] == "PENDING":
            yield check["context"]
    for suite in commit["checkSuites"]["nodes"] if commit["checkSuites"] else ():
        if suite["workflowRun"] and (suite["status"] != "COMPLETED" or suite["conclusion"] == "ACTION_REQUIRED"):
            yield suite["workflowRun"]["workflow"]["name"]


class Mergeability(StrEnum):
    MERGEABLE = "MERGEABLE"
    CONFLICTING = "CONFLICTING"
    # GitHub forgets the answer whenever the base moves. Asking makes it work the answer out again.
    UNKNOWN = "UNKNOWN"
    NOT_OPEN = "NOT_OPEN"


def mergeability(client: Client, branches: Mapping[int, str]) -> dict[int, tuple[int, Mergeability]]:
    """Given each loop's branch, return the number of its open pull request, or 0, and whether that can be merged."""
    issues = list(branches)
    found: dict[int, tuple[int, Mergeability]] = {}
    for start in range(0, len(issues), BATCH):
        batch = {f"k{index}": issue for index, issue in enumerate(issues[start : start + BATCH])}
        variables: dict[str, Json] = {**client.address.owner_and_name, **{k: branches[n] for k, n in batch.items()}}
        answer = client.graphql(_document(list(batch)), **variables)["repository"]
        found |= {issue: _of_loop(issue, answer[alias]["nodes"]) for alias, issue in batch.items()}
    return found


def _document(aliases: list[str]) -> str:
    variables = " ".join(f"${alias}: String!" for alias in aliases)
    fields = " ".join(
        f"{alias}: pullRequests(headRefName: ${alias}, first: 5, orderBy: {{field: CREATED_AT, direction: DESC}}) "
        "{ nodes { number state isCrossRepository mergeable } }"
        for alias in aliases
    )
    repository = f"repository(owner: $owner, name: $name) {{ {fields} }}"
    return f"query Mergeability($owner: String!, $name: String!, {variables}) {{ {repository} }}"


def _of_loop(issue: int, pulls: list[Json]) -> tuple[int, Mergeability]:
    """A fork can have a branch of the same name. Its pull request counts only if it is the loop's issue itself."""
    for pull in pulls:
        if pull["state"] == "OPEN" and (pull["number"] == issue or not pull["isCrossRepository"]):
            return pull["number"], Mergeability(pull["mergeable"])
    return 0, Mergeability.NOT_OPEN


_OUTCOME = (
    "fragment Outcome on PullRequest { number state isCrossRepository createdAt closedAt"
    " commits(last: 100) { totalCount nodes { commit { author { name } } } } }"
)
_NEWEST = "first: 10, orderBy: {field: CREATED_AT, direction: DESC}"


def read_pulls(client: Client, keys: Sequence[str | int]) -> PullsByKey:
    """A key is a branch of this repository, or a pull request's number."""
    found: dict[str | int, list[PullFacts]] = {}
    for start in range(0, len(keys), BATCH):
        found |= _read_batch(client, keys[start : start + BATCH])
    return found


def _read_batch(client: Client, keys: Sequence[str | int]) -> dict[str | int, list[PullFacts]]:
    batch = {f"k{index}": key for index, key in enumerate(keys)}
    variables: dict[str, Json] = {**client.address.owner_and_name, **batch}
    try:
        answer = client.graphql(_history_document(batch), needs="pull-requests: read", **variables)["repository"]
    except GitHubError as error:
        if error.status != 404 or "Repository" in str(error):
            raise
        # GitHub hides the pull requests of a banned account, and one missing number fails the whole query.
        half = len(keys) // 2
        return _read_batch(client, keys[:half]) | _read_batch(client, keys[half:]) if half else {}
    return {
        key: [_facts(node) for node in answer[alias]["nodes"] if node and not node["isCrossRepository"]]
        if isinstance(key, str)
        else [_facts(answer[alias])]
        for alias, key in batch.items()
        if answer[alias]
    }


def _history_document(batch: dict[str, str | int]) -> str:
    parameters = " ".join(f"${alias}: {'String' if isinstance(key, str) else 'Int'}!" for alias, key in batch.items())
    fields = " ".join(
        f"{alias}: pullRequests(headRefName: ${alias}, {_NEWEST}) {{ nodes {{ ...Outcome }} }}"
        if isinstance(key, str)
        else f"{alias}: issueOrPullRequest(number: ${alias}) {{ ...Outcome }}"
        for alias, key in batch.items()
    )
    repository = f"repository(owner: $owner, name: $name) {{ {fields} }}"
    return f"query PullHistory($owner: String!, $name: String!, {parameters}) {{ {repository} }} {_OUTCOME}"


def _facts(node: Json) -> PullFacts:
    authors = [(each["commit"]["author"] or {}).get("name") or "" for each in node["commits"]["nodes"] if each]
    has_human_commit = not all(author.endswith("[bot]") for author in authors)
    is_known = has_human_commit or node["commits"]["totalCount"] <= len(authors)
    return PullFacts(
        number=node["number"],
        state=node["state"].lower(),
        opened_at=datetime.fromisoformat(node["createdAt"]),
        closed_at=datetime.fromisoformat(node["closedAt"]) if node["closedAt"] else None,
        has_human_commit=has_human_commit if is_known else None,
    )
