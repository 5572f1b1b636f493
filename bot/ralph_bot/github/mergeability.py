"""Asks whether the pull requests of many branches have conflicts, with one request for every 50."""

from collections.abc import Mapping
from enum import StrEnum

from ralph_bot.github.batch_queries import BATCH
from ralph_bot.github.client import Client, Json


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
