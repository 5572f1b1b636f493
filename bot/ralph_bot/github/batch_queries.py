"""Batched queries for pending checks and blocking issues."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from ralph_bot.github import queries
from ralph_bot.github.client import Client, GitHubError, Json, RateLimited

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
