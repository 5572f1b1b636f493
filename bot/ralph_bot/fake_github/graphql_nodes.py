"""The stored data as GraphQL objects. A callable value is a field that is computed when it is requested."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from markdown_it import MarkdownIt

from ralph_bot.fake_github import issues, pulls, runs
from ralph_bot.fake_github.instance import Repo
from ralph_bot.fake_github.models import (
    Issue,
    PullData,
    PullReview,
    Refusal,
    Text,
    Thread,
    TimelineEvent,
    Token,
    WorkflowRun,
)
from ralph_bot.fake_github.payloads import Json, Payloads, stamp

T = TypeVar("T")
_EVENTS = {
    "labeled": "LabeledEvent",
    "unlabeled": "UnlabeledEvent",
    "renamed": "RenamedTitleEvent",
    "reopened": "ReopenedEvent",
    "sub_issue_added": "SubIssueAddedEvent",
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
        self._may_read("contents")
        found = self.repo.storage.git.attempt("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        if found.code:
            return None
        return self._blob(path, found.text) if path else self._commit(found.text)

    def _commit(self, commit: str) -> Json:
        def history(_: object, first: int, path: str = "") -> Json:
            """An author's login is the first part of their email address."""
            lines = self.repo.storage.log(f"-{first}", "--format=%al %s", commit, "--", *filter(None, [path]))
            found = (line.partition(" ") for line in lines.split("\n"))
            return {"nodes": [{"messageHeadline": text, "author": {"user": actor(by)}} for by, _, text in found]}

        return {
            "__typename": "Commit",
            "oid": commit,
            "message": lambda _: self.repo.storage.log("-1", "--format=%B", commit),
            "history": history,
            "statusCheckRollup": partial(self._rollup, commit),
            "checkSuites": partial(self._suites, commit),
        }

    def _may_read(self, *permissions: str) -> None:
        for permission in permissions:
            self.repo.require(self.viewer, permission, "read")

    def _rollup(self, commit: str, _: object) -> Json | None:
        self._may_read("checks", "statuses")
        jobs, statuses = runs.checks_on(self.repo, commit), runs.statuses_on(self.repo, commit)
        found = [{"__typename": "CheckRun", "name": job.name, "status": job.status.upper()} for job in jobs]
        found += [{"__typename": "StatusContext", "context": s.context, "state": s.state.upper()} for s in statuses]
        return {"contexts": connection(found, dict)} if found else None

    def _suites(self, commit: str, info: object, first: int) -> Json:
        self._may_read("checks", "actions")
        return connection([run for run in self.repo.runs if run.commit == commit], _suite)(info, first)

    def _blob(self, path: str, commit: str = "") -> Json | None:
        self._may_read("contents")
        head = commit or self.repo.head()
        if not (blob := head and self.repo.storage.blob(head, path)):
            return None
        text = None if b"\0" in blob[1] else blob[1].decode(errors="replace")
        return {"__typename": "Blob", "oid": blob[0], "text": text, "isTruncated": False}

    def _pulls(self, info: object, **arguments: Any) -> Json:
        self._may_read("pull_requests")
        found = [issue for issue, pull in reversed(self.repo.pulls()) if pull.branch == arguments["headRefName"]]
        return connection(found, self.issue)(info, **arguments)

    def _text(self, kind: str, text: Text, url: str) -> Json:
        mine = {content for content, login in text.reactions if login == self.viewer.login}
        edits = [
            {"editor": actor(login), "editedAt": stamp(at)}
            | ({"deletedAt": stamp(self.repo.now())} if body == issues.DELETED else {"diff": body})
            for body, login, at in reversed(text.edits)
        ]
        return {
            "__typename": kind,
            "userContentEdits": connection(edits, dict),
            "bodyHTML": lambda _: self.repo.sign_links(MarkdownIt().render(text.body)),
            "id": f"N_{text.id}",
            "fullDatabaseId": str(text.id),
            "body": text.body,
            "url": url,
            "author": actor(text.author),
            "editor": actor(text.editor) if text.editor else None,
            **dict.fromkeys(("createdAt", "publishedAt", "submittedAt"), stamp(text.created_at)),
            "lastEditedAt": stamp(text.edited_at),
            "reactionGroups": [{"content": key.upper(), "viewerHasReacted": key in mine} for key in ("eyes", "rocket")],
        }

    def comment(self, issue: Issue, thread: Thread | None, text: Text) -> Json:
        self._may_read("pull_requests" if issue.pull else "issues")
        url = Payloads(self.repo).page_of(issue, thread, text)
        if isinstance(text, PullReview):
            return self._text("PullRequestReview", text, url) | {"state": text.state}
        if thread:
            return self._text("PullRequestReviewComment", text, url) | {"state": "SUBMITTED", "diffHunk": thread.hunk}
        return self._text("IssueComment", text, url)

    def issue(self, issue: Issue) -> Json:
        self._may_read("pull_requests" if issue.pull else "issues")
        common = {
            **self._text("PullRequest" if issue.pull else "Issue", issue, Payloads(self.repo).page_of(issue)),
            "title": issue.title,
            "number": issue.number,
            "state": "MERGED" if issue.pull and issue.pull.merged else issue.state.upper(),
            "comments": connection(issue.comments, partial(self.comment, issue, None)),
            "closed": not issue.is_open,
            "labels": connection(issue.labels, lambda name: {"name": name}),
            "timelineItems": partial(_timeline, self, issue),
        }
        if issue.pull:
            return common | self._pull(issue, issue.pull)
        parents = [other for other in self.repo.issues.values() if issue.number in other.sub_issues]
        return common | {
            "repository": lambda _: self.repository(),
            "subIssuesSummary": {"total": len(issue.sub_issues)},
            "blockedBy": connection(issue.blocked_by, lambda number: self.issue(self.repo.issue(number))),
            "stateReason": None if issue.is_open else "COMPLETED",
            "issueType": {"name": issue.issue_type} if issue.issue_type else None,
            "parent": lambda _: self.issue(parents[0]) if parents else None,
        }

    def _pull(self, issue: Issue, pull: PullData) -> Json:
        size = partial(self.repo.storage.size, self.repo.head(pull.base) or pull.head, pull.head)
        return {
            "changedFiles": lambda _: size()[0],
            "additions": lambda _: size()[1],
            "deletions": lambda _: size()[2],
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
            "reviews": connection(pull.reviews, partial(self.comment, issue, None)),
            "reviewThreads": connection(pull.threads, partial(self.thread, issue)),
        }

    def _pull_commits(self, info: object, pull: PullData, last: int) -> Json:
        authors = pulls.commit_authors(self.repo, pull)
        page = connection(authors, lambda name: {"commit": {"author": {"name": name}}})(info, last=last)
        return page | {"totalCount": len(authors)}

    def _mergeable(self, issue: Issue, pull: PullData) -> str:
        pair = (self.repo.head(pull.base) or "", pull.head)
        if pair not in self.repo.test_merges or not issue.is_open:
            self.repo.test_merges.add(pair)
            return "UNKNOWN"
        return "CONFLICTING" if pulls.conflicts(self.repo, pull) else "MERGEABLE"

    def _merge_state(self, pull: PullData) -> str:
        base = self.repo.head(pull.base) or ""
        if pull.draft:
            return "DRAFT"
        is_behind = self.repo.settings.must_be_current and self.repo.storage.objects.merge_base(base, pull.head) != base
        return "BEHIND" if is_behind else "BLOCKED" if pulls.lacks_signatures(self.repo, pull) else "CLEAN"

    def thread(self, issue: Issue, thread: Thread) -> Json:
        is_current = issue.pull is not None and issue.pull.head == thread.commit
        return {
            "__typename": "PullRequestReviewThread",
            "id": f"N_{thread.id}",
            "isResolved": thread.resolved,
            "path": thread.path,
            "line": thread.line if is_current else None,
            "originalLine": thread.line,
            "startLine": thread.start_line if is_current else None,
            "originalStartLine": thread.start_line,
            "comments": connection(thread.comments, partial(self.comment, issue, thread)),
        }


def _suite(run: WorkflowRun) -> Json:
    conclusion = run.conclusion and run.conclusion.upper()
    return {"status": run.status.upper(), "conclusion": conclusion, "workflowRun": {"workflow": {"name": run.name}}}


def _timeline(nodes: Nodes, issue: Issue, info: object, **arguments: Any) -> Json:
    wanted = [name.title().replace("_", "") for name in arguments["itemTypes"]]
    events = [event for event in issue.timeline if _EVENTS[event.kind] in wanted]
    return connection(events, partial(_timeline_event, nodes))(info, **arguments)


def _timeline_event(nodes: Nodes, entry: TimelineEvent) -> Json:
    return {
        "__typename": _EVENTS[entry.kind],
        "id": f"N_{entry.id}",
        "actor": actor(entry.actor),
        "createdAt": stamp(entry.at),
        "label": {"name": entry.value},
        "previousTitle": entry.previous,
        "currentTitle": entry.value,
        "subIssue": lambda _: nodes.issue(nodes.repo.issue(int(entry.value))),
    }
