"""Reads what became of many pull requests, with one request for 50 branches or numbers."""

from collections.abc import Sequence
from datetime import datetime

from ralph_bot.github.batch_queries import BATCH
from ralph_bot.github.client import Client, GitHubError, Json
from ralph_bot.loop.report.pulls import PullFacts, PullsByKey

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
        answer = client.graphql(_document(batch), needs="pull-requests: read", **variables)["repository"]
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


def _document(batch: dict[str, str | int]) -> str:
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
