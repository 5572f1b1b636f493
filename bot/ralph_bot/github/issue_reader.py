"""Reads an issue, its pull request and all their comments: one request, unless there are pages of them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Literal

from ralph_bot.github import queries
from ralph_bot.github.client import COMMENTS, Client, GitHubError, Json
from ralph_bot.github.models import Blob, IssueView, LabelChange, Post, PullView, Revision
from ralph_bot.loop.model.facts import OtherPull, Pull
from ralph_bot.loop.model.pull_text import PullSize
from ralph_bot.loop.model.state import LABEL
from ralph_bot.loop.model.ticket import DiffPosition

MAX_HUNK = 2000


def read_issue(client: Client, number: int, branch: str, as_pull: bool = False) -> IssueView | str | None:
    """Return the issue, with the pull request from `branch`.

    For a pull request return only its branch, which is empty for a fork's, unless `as_pull` asks for all of it.
    """
    where = {**client.address.owner_and_name, "branch": branch}
    try:
        data = _first_page(client, queries.READ_PULL if as_pull else queries.READ_ISSUE, {**where, "number": number})
    except GitHubError as error:
        if error.status == 404 and "Repository" not in str(error):
            return None
        raise
    repository = data["repository"]
    issue = repository["issueOrPullRequest"]
    if issue["__typename"] == "PullRequest" and not as_pull:
        return "" if issue["isCrossRepository"] else str(issue["headRefName"])

    is_adopted = as_pull and not issue["isCrossRepository"] and issue["headRefName"] == branch
    pull = issue if is_adopted else _own_pull(client, repository["pullRequests"], where)
    labels = [label["name"] for label in issue["labels"]["nodes"]]
    events = _events(client, issue) if LABEL in map(str.lower, labels) else []
    labelled = next(filter(_adds_the_label, reversed(events)), None)
    later = events[events.index(labelled) + 1 :] if labelled else []
    if as_pull:
        posts = [] if is_adopted else [replace(post, on_pull=False) for post in _pull_posts(client, issue)]
    else:
        posts = [post_from("comment", node, False) for node in _all(client, issue, "Issue", "comments", "Comments")]
    return replace(
        _blank_issue(data, client.now),
        number=number,
        node=issue["id"],
        is_open=not issue["closed"],
        author=_login(issue["author"]),
        title=issue["title"],
        body=issue["body"] or "",
        created_at=_created(issue),
        edited_at=_time(issue["lastEditedAt"]),
        renames=[
            (event["previousTitle"], Revision(event["currentTitle"], _login(event["actor"]), _created(event)))
            for event in events
            if event["__typename"] == "RenamedTitleEvent"
        ],
        labels=labels,
        labelled=labelled and _label_change(labelled),
        reactions=_reactions(issue),
        blocked_by=[
            f"{other['repository']['nameWithOwner']}#{other['number']}".removeprefix(client.address.repo)
            for other in issue.get("blockedBy", {}).get("nodes", ())
            if other and other["state"] == "OPEN"
        ],
        has_sub_issues=bool(issue.get("subIssuesSummary", {}).get("total")),
        issue_type=(issue.get("issueType") or {}).get("name", ""),
        parent=(issue.get("parent") or {}).get("url", ""),
        pull=pull and _pull_view(pull),
        other_pull=_other_pull(issue) if as_pull else None,
        posts=[*posts, *(_pull_posts(client, pull) if pull else ())],
        label_changes=[_label_change(event) for event in later if "label" in event],
        reopened_by=next((_login(e["actor"]) for e in reversed(later) if e["__typename"] == "ReopenedEvent"), None),
    )


def read_defaults(client: Client) -> IssueView:
    """Return a blank issue, for the default branch and the configuration that come with it."""
    where: dict[str, Json] = client.address.owner_and_name
    return _blank_issue(client.graphql(queries.READ_DEFAULTS, **where), client.now)


def _blank_issue(data: Json, now: datetime) -> IssueView:
    repository, default = data["repository"], data["repository"]["defaultBranchRef"]
    return IssueView(
        viewer=data["viewer"]["login"],
        default_branch=default["name"] if default else "",
        default_head=default["target"]["oid"] if default else None,
        recent_subjects=[c["messageHeadline"] for c in default["target"]["history"]["nodes"]] if default else [],
        pull_template=next((template["body"] or "" for template in repository["pullRequestTemplates"] or ()), ""),
        config_files={
            path: Blob(blob["oid"], None if blob["isTruncated"] or "\ufffd" in (blob["text"] or "") else blob["text"])
            for path, blob in ((".ralph/config.toml", repository["toml"]), ("ralph.json", repository["json"]))
            if blob
        },
        created_at=now,
    )


def body_revisions(client: Client, issue: IssueView) -> list[Revision]:
    """Return the body's revisions, oldest first. Despite its name, `diff` has the whole text after an edit."""
    return revisions_from(list(_all(client, {"id": issue.node}, "Comment", "userContentEdits", "Edits")))


def sub_issue_additions(client: Client, issue: IssueView, since: datetime) -> dict[tuple[str, int], str] | None:
    """Return who has added each sub-issue since then, by its repository and number. None means too many to read."""
    page = client.graphql(queries.ADDED_SUB_ISSUES, id=issue.node)["node"]["timelineItems"]
    events = [event for event in page["nodes"] if _created(event) >= since]
    if page["pageInfo"]["hasPreviousPage"] and events == page["nodes"]:
        return None
    added = [(event["subIssue"], _login(event["actor"])) for event in events if event["subIssue"]]
    return {(child["repository"]["nameWithOwner"], child["number"]): actor for child, actor in added}


def revisions_from(nodes: list[Json]) -> list[Revision]:
    # Newest first in practice, which is all that orders two edits within one second.
    edits = nodes[::-1]
    return [
        Revision("" if edit["deletedAt"] else edit["diff"] or "", _login(edit["editor"]), _created(edit, "editedAt"))
        for edit in sorted(edits, key=lambda edit: edit["editedAt"])
    ]


def _other_pull(pull: Json) -> OtherPull:
    pushed_at = _time((pull["headRepository"] or {}).get("pushedAt"))
    return OtherPull(pull["headRefName"], pull["baseRefName"], pull["headRefOid"], pull["isCrossRepository"], pushed_at)


def _first_page(client: Client, document: str, variables: dict[str, Json]) -> Json:
    try:
        return client.graphql(document, needs=COMMENTS, **variables)
    except GitHubError as error:
        if not re.search(r"blockedBy|subIssuesSummary|issueType|'parent'", str(error)):
            raise
        return client.graphql(document.replace(queries.NEWER_FIELDS, ""), needs=COMMENTS, **variables)


def _own_pull(client: Client, page: Json, where: dict[str, Json]) -> Json:
    """Choose the pull request from the branch: an open one, or else the newest. A fork's does not count."""
    while True:
        own = [pull for pull in page["nodes"] if not pull["isCrossRepository"]]
        if own or not page["pageInfo"]["hasNextPage"]:
            return min(own, key=lambda pull: pull["state"] != "OPEN", default=None)
        more = client.graphql(queries.MORE_PULLS, **where, after=page["pageInfo"]["endCursor"])
        page = more["repository"]["pullRequests"]


def _label_change(event: Json) -> LabelChange:
    label, is_added = event["label"]["name"].lower(), event["__typename"] == "LabeledEvent"
    return LabelChange(event["id"], label, is_added, _login(event["actor"]), _created(event))


def _adds_the_label(event: Json) -> bool:
    return bool(event["__typename"] == "LabeledEvent" and event["label"]["name"].lower() == LABEL)


def _events(client: Client, issue: Json) -> list[Json]:
    """Read events back to the latest `ralph` label, which status labels can push off the first page."""
    field = "events" if "events" in issue else "timelineItems"
    page = issue[field]
    events = list(page["nodes"])
    while page["pageInfo"]["hasPreviousPage"] and not any(map(_adds_the_label, events)):
        earlier = client.graphql(queries.EARLIER_EVENTS, id=issue["id"], before=page["pageInfo"]["startCursor"])
        page = earlier["node"][field]
        events[:0] = page["nodes"]
    return events


def _all(client: Client, owner: Json, owner_type: str, connection: str, fragment: str) -> Iterator[Json]:
    """Yield the nodes of a connection: those that its owner came with, if any, and then the rest."""
    page = owner.get(connection, {"nodes": (), "pageInfo": {"hasNextPage": True, "endCursor": None}})
    yield from page["nodes"]
    while page["pageInfo"]["hasNextPage"]:
        document = queries.more(owner_type, connection, fragment)
        page = client.graphql(document, id=owner["id"], after=page["pageInfo"]["endCursor"])["node"]["page"]
        yield from page["nodes"]


def _pull_view(pull: Json) -> PullView:
    lacks_review = pull["reviewDecision"] in ("REVIEW_REQUIRED", "CHANGES_REQUESTED")
    facts = Pull(
        number=pull["number"],
        state=pull["state"].lower(),
        head=pull["headRefOid"],
        draft=pull["isDraft"],
        conflicts={"CONFLICTING": True, "MERGEABLE": False}.get(pull["mergeable"]),
        behind=pull["mergeStateStatus"] == "BEHIND",
        blocked=pull["mergeStateStatus"] == "BLOCKED" and not (pull["isDraft"] or lacks_review),
        in_merge_queue=pull["isInMergeQueue"],
        size=PullSize(
            head=pull["headRefOid"], files=pull["changedFiles"], added=pull["additions"], removed=pull["deletions"]
        ),
    )
    reopened_by = next((_login(event["actor"]) for event in pull["timelineItems"]["nodes"]), None)
    labels = [label["name"] for label in pull["labels"]["nodes"]]
    return PullView(facts, pull["id"], pull["body"] or "", _login(pull["author"]), reopened_by, pull["title"], labels)


def _pull_posts(client: Client, pull: Json) -> Iterator[Post]:
    for node in _all(client, pull, "PullRequest", "comments", "Comments"):
        yield post_from("comment", node, True)
    for node in _all(client, pull, "PullRequest", "reviews", "Reviews"):
        if node["state"] != "PENDING":
            yield post_from("review", node, True)
    for thread in _all(client, pull, "PullRequest", "reviewThreads", "Threads"):
        for node in _all(client, thread, "PullRequestReviewThread", "comments", "Replies"):
            if node["state"] != "PENDING":
                line = thread["line"] or thread["originalLine"]
                first_line = thread["startLine" if thread["line"] else "originalStartLine"]
                hunk = node["diffHunk"][-MAX_HUNK:]
                position = DiffPosition(thread=thread["id"], path=thread["path"], line=line, hunk=hunk)
                post = post_from("thread", node, True)
                yield replace(post, position=position, resolved=thread["isResolved"], first_line=first_line)


def post_from(kind: Literal["comment", "review", "thread"], node: Json, on_pull: bool) -> Post:
    return Post(
        kind=kind,
        id=int(node["fullDatabaseId"]),
        node=node["id"],
        author=_login(node["author"]),
        body=node["body"] or "",
        url=node["url"],
        # Nobody else sees a review or its comments until it is submitted, so nobody can have vouched for them before.
        created_at=_time(node.get("submittedAt") or node.get("publishedAt")) or _created(node),
        edited_at=_time(node["lastEditedAt"]),
        reactions=_reactions(node),
        on_pull=on_pull,
        requests_changes=node.get("state") == "CHANGES_REQUESTED",
        editor=_login(node["editor"]),
    )


def _login(actor: Json) -> str:
    """Return an actor's login, with the `[bot]` suffix that GraphQL drops. A deleted account has none."""
    if not actor:
        return ""
    return f"{actor['login'].removesuffix('[bot]')}[bot]" if actor["__typename"] == "Bot" else str(actor["login"])


def _reactions(node: Json) -> frozenset[str]:
    return frozenset(group["content"] for group in node["reactionGroups"] or () if group["viewerHasReacted"])


def _created(node: Json, field: str = "createdAt") -> datetime:
    return datetime.fromisoformat(node[field])


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
