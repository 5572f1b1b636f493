"""Asks one question about many commits, pull requests or branches, with one request for every 50."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from enum import StrEnum

from ralph_bot.github import queries
from ralph_bot.github.client import Client, GitHubError, Json, batched, unless_rate_limited
from ralph_bot.loop.report.totals import PullFacts, PullsByKey

# GitHub gives a query 10 seconds.
BATCH = 50


class Mergeability(StrEnum):
    MERGEABLE = "MERGEABLE"
    CONFLICTING = "CONFLICTING"
    # GitHub forgets the answer whenever the base moves. Asking makes it work the answer out again.
    UNKNOWN = "UNKNOWN"
    NOT_OPEN = "NOT_OPEN"


def unfinished_checks(client: Client, commits: Sequence[str]) -> dict[str, set[str]]:
    """Return, for each commit, the names of the checks and workflows that are running or await approval."""
    found: dict[str, set[str]] = {}
    for batch in batched(commits, BATCH):
        # A batch that fails is left out, so its loops are then read one by one.
        with unless_rate_limited():
            nodes = _read(client, "Batch", [(queries.COMMIT_CHECKS, commit) for commit in batch])
            found |= {commit: set(_unfinished(node)) for commit, node in zip(batch, nodes, strict=True) if node}
    return found


def mergeability(client: Client, branches: Mapping[int, str]) -> dict[int, tuple[int, Mergeability]]:
    """Given each loop's branch, return the number of its open pull request, or 0, and whether that can be merged."""
    found: dict[int, tuple[int, Mergeability]] = {}
    for issues in batched(list(branches), BATCH):
        pages = _read(client, "Mergeability", [(queries.MERGEABLE, branches[issue]) for issue in issues])
        found |= {issue: _of_loop(issue, page["nodes"]) for issue, page in zip(issues, pages, strict=True)}
    return found


def read_pulls(client: Client, keys: Sequence[str | int], size: int = BATCH) -> PullsByKey:
    """Read what became of pull requests. A key is a branch of this repository, or a pull request's number."""
    found: dict[str | int, Sequence[PullFacts]] = {}
    for batch in batched(keys, size):
        asked = [(queries.BRANCH_OUTCOMES if isinstance(key, str) else queries.PULL_OUTCOME, key) for key in batch]
        try:
            nodes = _read(client, "PullHistory", asked, needs="pull-requests: read")
        except GitHubError as error:
            if error.status != 404 or "Repository" in str(error):
                raise
            # GitHub hides the pull requests of a banned account, and one missing number fails the whole query.
            found |= read_pulls(client, batch, (len(batch) + 1) // 2) if len(batch) > 1 else {}
        else:
            found |= {key: _outcomes(node) for key, node in zip(batch, nodes, strict=True) if node}
    return found


def _read(client: Client, name: str, asked: Sequence[queries.Asked], needs: str = "") -> list[Json]:
    document, keys = queries.batch(name, asked)
    variables: dict[str, Json] = keys | client.address.owner_and_name
    found = client.graphql(document, needs=needs, **variables)["repository"]
    return [found[alias] for alias in keys]


def _unfinished(commit: Json) -> Iterator[str]:
    for check in commit["statusCheckRollup"]["contexts"]["nodes"] if commit["statusCheckRollup"] else ():
        if check["__typename"] == "CheckRun" and check["status"] != "COMPLETED":
            yield check["name"]
        elif check["__typename"] == "StatusContext" and check["state"] == "PENDING":
            yield check["context"]
    for suite in commit["checkSuites"]["nodes"] if commit["checkSuites"] else ():
        if suite["workflowRun"] and (suite["status"] != "COMPLETED" or suite["conclusion"] == "ACTION_REQUIRED"):
            yield suite["workflowRun"]["workflow"]["name"]


def _of_loop(issue: int, pulls: list[Json]) -> tuple[int, Mergeability]:
    """A fork can have a branch of the same name. Its pull request counts only if it is the loop's issue itself."""
    for pull in pulls:
        if pull["state"] == "OPEN" and (pull["number"] == issue or not pull["isCrossRepository"]):
            return pull["number"], Mergeability(pull["mergeable"])
    return 0, Mergeability.NOT_OPEN


def _outcomes(found: Json) -> list[PullFacts]:
    if "nodes" in found:
        return [_facts(node) for node in found["nodes"] if node and not node["isCrossRepository"]]
    return [_facts(found)]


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
