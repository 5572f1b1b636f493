"""The stored data as GraphQL objects. A callable value is a field that is computed when it is requested."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from ralph_bot.fake_github import attachments, graphql_checks, issues, pulls
from ralph_bot.fake_github.models import Issue, Pull, Refusal, Review, Text, Thread, TimelineEvent, Token
from ralph_bot.fake_github.payloads import Json, Payloads, stamp
from ralph_bot.fake_github.repository import Repo

T = TypeVar("T")
_EVENTS = {
    "labeled": "LabeledEvent",
    "unlabeled": "UnlabeledEvent",
    "renamed": "RenamedTitleEvent",
    "reopened": "ReopenedEvent",
}
_TEMPLATES = (".github/pull_request_template.md", ".github/PULL_REQUEST_TEMPLATE.md", "pull_request_template.md")


def connection(items: Sequence[T], render: Callable[[T], Json]) -> Callable[..., Json]:
    def page(_: object, first: int = 0, last: int = 0, after: str = "", before: str = "", **filters: object) -> Json:
        if not 0 < (first or last) <= 100:
            raise Refusal(422, "A connection needs `first` or `last`, from 1 to 100.")
        start, end = int(after or 0), int(before or len(items))
        start, end = (start, min(end, start + first)) if first else (max(start, end - last), end)
        info = {"hasPreviousPage": start > 0, "hasNextPage": end < len(items)}
        cursors = {"startCursor": str(start), "endCursor": str(end)}
        return {"pageInfo": info | cursors, "nodes": [render(item) for item in items[start:end]]}

    return page


def actor(login: str) -> Json:
    return {"__typename": "Bot" if login.endswith("[bot]") else "User", "login": login.removesuffix("[bot]")}


@dataclass(frozen=True)
class Nodes:
    site_url: str
    repo: Repo
    viewer: Token

    def repository(self) -> Json:
        repo, head = self.repo, self.repo.head()
        return {
            "nameWithOwner": repo.name,
            "defaultBranchRef": head and {"name": repo.default_branch, "target": self._commit(head)},
            "pullRequestTemplates": lambda _: [
                {"body": blob["text"]} for path in _TEMPLATES if (blob := self._blob(path))
            ],
            "object": lambda _, expression="", oid="": self._commit(oid) if oid else self._object(expression),
            "issueOrPullRequest": lambda _, number: self.issue(repo.issue(number)),
            "pullRequests": self._pulls,
        }

    def _object(self, expression: str) -> Json | None:
        """An expression that names nothing gives null, and no error."""
        revision, _, path = expression.partition(":")
        if revision == "HEAD":
            return self._blob(path)
        self.repo.require(self.viewer, "contents", "read")
        found = self.repo.storage.git.attempt("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        if found.code:
            return None
        return self._blob(path, found.text) if path else self._commit(found.text)

    def _commit(self, commit: str) -> Json:
        def history(_: object, first: int) -> Json:
            return {"nodes": [{"messageHeadline": line} for line in self.repo.storage.subjects(commit, first)]}

        def rollup(_: object) -> Json | None:
            found = graphql_checks.contexts(self.repo, self.viewer, commit)
            return {"contexts": connection(found, dict)} if found else None

        def suites(info: object, first: int) -> Json:
            return connection(graphql_checks.suites(self.repo, self.viewer, commit), dict)(info, first)

        fields = {"history": history, "statusCheckRollup": rollup, "checkSuites": suites}
        message = {"message": lambda _: self.repo.storage.git("log", "-1", "--format=%B", commit)}
        return {"__typename": "Commit", "oid": commit, **fields, **message}

    def _blob(self, path: str, commit: str = "") -> Json | None:
        self.repo.require(self.viewer, "contents", "read")
        head = commit or self.repo.head()
        if not (blob := head and self.repo.storage.blob(head, path)):
            return None
        text = None if b"\0" in blob[1] else blob[1].decode(errors="replace")
        return {"__typename": "Blob", "oid": blob[0], "text": text, "isTruncated": False}

    def _pulls(self, info: object, **arguments: Any) -> Json:
        self.repo.require(self.viewer, "pull_requests", "read")
        found = [issue for issue, pull in reversed(self.repo.pulls()) if pull.branch == arguments["headRefName"]]
        return connection(found, self.issue)(info, **arguments)

    def _text(self, kind: str, text: Text, url: str = "") -> Json:
        mine = {content for content, login in text.reactions if login == self.viewer.login}
        edits = [
            {"editor": actor(login), "editedAt": stamp(at)}
            | ({"deletedAt": stamp(self.repo.now())} if body == issues.DELETED else {"diff": body})
            for body, login, at in reversed(text.edits)
        ]
        return {
            "__typename": kind,
            "userContentEdits": connection(edits, lambda edit: edit),
            "bodyHTML": lambda _: attachments.body_html(self.site_url, self.repo, text.body),
            "id": f"N_{text.id}",
            "fullDatabaseId": str(text.id),
            "body": text.body,
            "url": url,
            "author": actor(text.author),
            "editor": actor(text.editor) if text.editor else None,
            "createdAt": stamp(text.created_at),
            "publishedAt": stamp(text.created_at),
            "lastEditedAt": stamp(text.edited_at),
            "reactionGroups": [{"content": key.upper(), "viewerHasReacted": key in mine} for key in ("eyes", "rocket")],
        }

    def comment(self, issue: Issue, text: Text) -> Json:
        self.repo.require(self.viewer, "pull_requests" if issue.pull else "issues", "read")
        on_the_diff = "PullRequestReview" if isinstance(text, Review) else "PullRequestReviewComment"
        return self._text("IssueComment" if text in issue.comments else on_the_diff, text)

    def issue(self, issue: Issue) -> Json:
        self.repo.require(self.viewer, "pull_requests" if issue.pull else "issues", "read")
        url = Payloads(self.site_url, self.repo).page_of(issue)
        common = {
            **self._text("PullRequest" if issue.pull else "Issue", issue, url),
            "title": issue.title,
            "number": issue.number,
            "state": "MERGED" if issue.pull and issue.pull.merged else "OPEN" if issue.is_open else "CLOSED",
            "comments": connection(
                issue.comments, lambda text: self._text("IssueComment", text, f"{url}#issuecomment-{text.id}")
            ),
            "closed": not issue.is_open,
            "labels": connection(issue.labels, lambda name: {"name": name}),
            "timelineItems": partial(_timeline, issue),
        }
        if issue.pull:
            return common | self._pull(issue, issue.pull, url)
        parents = [other for other in self.repo.issues.values() if issue.number in other.sub_issues]
        return common | {
            "repository": lambda _: self.repository(),
            "subIssuesSummary": {"total": len(issue.sub_issues)},
            "blockedBy": connection(issue.blocked_by, lambda number: self.issue(self.repo.issue(number))),
            "stateReason": None if issue.is_open else "COMPLETED",
            "issueType": {"name": issue.issue_type} if issue.issue_type else None,
            "parent": lambda _: self.issue(parents[0]) if parents else None,
        }

    def _pull(self, issue: Issue, pull: Pull, url: str) -> Json:
        return {
            "isDraft": pull.draft,
            "closedAt": stamp(pull.closed_at),
            "commits": lambda info, last: self._pull_commits(info, pull, last),
            "isCrossRepository": pull.fork is not None,
            "headRefName": pull.branch,
            "headRefOid": pull.head,
            "mergeable": lambda _: self._mergeable(issue, pull),
            "mergeStateStatus": lambda _: self._merge_state(pull),
            "isInMergeQueue": pull.is_queued and issue.is_open,
            "baseRefName": pull.base,
            "headRepository": {"pushedAt": stamp(pull.fork_pushed_at or issue.created_at)},
            "reviews": connection(
                pull.reviews,
                lambda review: (
                    self._text("PullRequestReview", review, f"{url}#pullrequestreview-{review.id}")
                    | {"state": review.state, "submittedAt": stamp(review.created_at)}
                ),
            ),
            "reviewThreads": connection(pull.threads, lambda thread: self.thread(issue, thread)),
        }

    def _pull_commits(self, info: object, pull: Pull, last: int) -> Json:
        authors = pulls.commit_authors(self.repo, pull)
        page = connection(authors, lambda name: {"commit": {"author": {"name": name}}})(info, last=last)
        return page | {"totalCount": len(authors)}

    def _mergeable(self, issue: Issue, pull: Pull) -> str:
        pair = (self.repo.head(pull.base) or "", pull.head)
        if pair not in self.repo.test_merges or not issue.is_open:
            self.repo.test_merges.add(pair)
            return "UNKNOWN"
        return "CONFLICTING" if pulls.conflicts(self.repo, pull) else "MERGEABLE"

    def _merge_state(self, pull: Pull) -> str:
        base = self.repo.head(pull.base) or ""
        if pull.draft:
            return "DRAFT"
        is_behind = self.repo.settings.must_be_current and self.repo.storage.objects.merge_base(base, pull.head) != base
        return "BEHIND" if is_behind else "BLOCKED" if pulls.lacks_signatures(self.repo, pull) else "CLEAN"

    def thread(self, issue: Issue, thread: Thread) -> Json:
        url = Payloads(self.site_url, self.repo).page_of(issue)
        is_current = issue.pull is not None and issue.pull.head == thread.commit
        shared = {"state": "SUBMITTED", "diffHunk": thread.hunk}
        return {
            "__typename": "PullRequestReviewThread",
            "id": f"N_{thread.id}",
            "isResolved": thread.resolved,
            "path": thread.path,
            "line": thread.line if is_current else None,
            "originalLine": thread.line,
            "startLine": thread.start_line if is_current else None,
            "originalStartLine": thread.start_line,
            "comments": connection(
                thread.comments,
                lambda text: self._text("PullRequestReviewComment", text, f"{url}#discussion_r{text.id}") | shared,
            ),
        }


def _timeline(issue: Issue, info: object, **arguments: Any) -> Json:
    wanted = [name.title().replace("_", "") for name in arguments["itemTypes"]]
    return connection([e for e in issue.timeline if _EVENTS[e.kind] in wanted], _timeline_event)(info, **arguments)


def _timeline_event(entry: TimelineEvent) -> Json:
    return {
        "__typename": _EVENTS[entry.kind],
        "id": f"N_{entry.id}",
        "actor": actor(entry.actor),
        "createdAt": stamp(entry.at),
        "label": {"name": entry.value},
        "previousTitle": entry.previous,
        "currentTitle": entry.value,
    }
