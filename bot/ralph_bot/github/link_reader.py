"""Reads linked issues, pull requests, commits and files, many in one request."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from ralph_bot.github import queries
from ralph_bot.github.client import Client, Json, Uncertain, batched, ignoring, unless_rate_limited
from ralph_bot.github.issue_reader import post_from, revisions_from
from ralph_bot.github.models import Post, Revision
from ralph_bot.github.references import CommitLink, IssueLink, RepoLink
from ralph_bot.loop.model.links import Omission

# GitHub gives a query 10 seconds.
BATCH = 25
MAX_HISTORIES = 100


@dataclass(frozen=True)
class LinkedIssue:
    number: int
    is_pull: bool
    # "open", "closed" or "merged".
    state: str
    completed: bool
    title: str
    # The latest renames, oldest first, each with the title that it replaced.
    renames: list[tuple[str, datetime]]
    has_earlier_renames: bool
    description: Post
    comments: list[Post]
    has_more_comments: bool


# A commit is its message, and a file is its text.
Linked = LinkedIssue | str | Omission


def read_links(client: Client, links: Sequence[RepoLink]) -> dict[RepoLink, Linked]:
    found: dict[RepoLink, Linked] = dict.fromkeys(links, Omission.UNAVAILABLE)
    for batch in batched(links, BATCH):
        document, keys = queries.batch("Batch", [_query(link) for link in batch])
        with unless_rate_limited():
            data, errors = client.graphql_in_part(document, **client.address.owner_and_name, **keys)
            missing = Omission.NOT_FOUND if errors <= {"NOT_FOUND"} else Omission.UNAVAILABLE
            nodes = map((data["repository"] or {}).get, keys)
            found |= {link: _parsed(node) if node else missing for link, node in zip(batch, nodes, strict=True)}
    return found


def read_issues(client: Client, numbers: Iterable[int]) -> dict[int, LinkedIssue]:
    """Return the issues and pull requests that exist, by number."""
    found = read_links(client, [IssueLink("", number) for number in dict.fromkeys(numbers)]).values()
    if Omission.UNAVAILABLE in found:
        raise Uncertain("GitHub did not return the issues that this one names.")
    return {each.number: each for each in found if isinstance(each, LinkedIssue)}


def open_among(client: Client, names: Collection[str]) -> set[str]:
    """Take names such as `#5` and `owner/name#5`. As with GitHub's own links, one that is hidden is not open."""
    here = read_issues(client, (int(name[1:]) for name in names if name.startswith("#")))
    found = {f"#{number}" for number, issue in here.items() if issue.state == "open"}
    for repo, _, number in (name.partition("#") for name in names if not name.startswith("#")):
        with ignoring(301, 403):
            if (issue := client.find(f"/repos/{repo}/issues/{number}")) and issue["state"] == "open":
                found.add(f"{repo}#{number}")
    return found


def read_histories(client: Client, posts: Sequence[Post]) -> dict[str, list[Revision]]:
    """Return the latest revisions of each post by its node, oldest first. One that cannot be read is left out."""
    nodes = []
    if ids := [post.node for post in posts[:MAX_HISTORIES]]:
        with unless_rate_limited():
            nodes = client.graphql_in_part(queries.HISTORIES, ids=ids)[0]["nodes"]
    edited = [node for node in nodes if node and node["userContentEdits"]]
    return {node["id"]: revisions_from(node["userContentEdits"]["nodes"]) for node in edited}


def _query(link: RepoLink) -> queries.Asked:
    if isinstance(link, IssueLink):
        return queries.LINKED_COMMENT if link.comment else queries.LINKED_ISSUE, link.number
    return queries.LINKED_OBJECT, link.sha if isinstance(link, CommitLink) else f"{link.revision}:{link.path}"


def _parsed(node: Json) -> Linked:
    if node["__typename"] not in ("Issue", "PullRequest"):
        return node.get("message") or node.get("text") or Omission.NOT_FOUND
    is_pull = node["__typename"] == "PullRequest"
    comments = [post_from("comment", each, is_pull) for each in node["comments"]["nodes"]]
    reviews = (node.get("reviews") or {}).get("nodes", ())
    replies = [
        each for thread in node.get("reviewThreads", {}).get("nodes", ()) for each in thread["comments"]["nodes"]
    ]
    comments += [post_from("review", each, True) for each in reviews if each["state"] != "PENDING"]
    comments += [post_from("thread", each, True) for each in replies if each["state"] != "PENDING"]
    renames = node["timelineItems"]
    return LinkedIssue(
        number=node["number"],
        is_pull=is_pull,
        state=node["pullState" if is_pull else "state"].lower(),
        completed=node.get("stateReason") == "COMPLETED",
        title=node["title"],
        renames=[(each["previousTitle"], datetime.fromisoformat(each["createdAt"])) for each in renames["nodes"]],
        has_earlier_renames=renames["pageInfo"]["hasPreviousPage"],
        description=post_from("comment", {**node, "fullDatabaseId": 0, "reactionGroups": None}, is_pull),
        comments=comments,
        has_more_comments=node["comments"]["pageInfo"]["hasNextPage"],
    )
