"""Pull requests and their reviews."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from flask import g

from ralph_bot.fake_github import issues
from ralph_bot.fake_github.instance import Repo
from ralph_bot.fake_github.models import (
    Issue,
    PullData,
    PullReview,
    Refusal,
    RepoEvent,
    Text,
    Thread,
    Token,
    invalid,
    or_404,
)
from ralph_bot.fake_github.payloads import Json, Payloads
from ralph_bot.fake_github.routing import Routes

route = Routes(__name__)
_CLOSING = re.compile(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+#(\d+)")
_HUNK = re.compile(r"(?m)^@@ -\S+ \+(\d+)(?:,(\d+))? @@")
_STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}
_NO_DRAFTS = "Draft pull requests are not supported in this repository."


@route("POST pulls", Payloads.pull)
def open_pull(repo: Repo, by: Token, head: str, base: str, title: str, body: str = "", draft: bool = False) -> Issue:
    """Open a pull request. A branch written as `owner:name` is in a fork, whose commits are not stored."""
    fork, _, branch = head.rpartition(":")
    if by.permissions is not None:
        repo.require(by, "pull_requests", "write")
    if by.is_actions and not repo.settings.actions_may_open_pulls:
        raise Refusal(403, "GitHub Actions is not permitted to create or approve pull requests.")
    if draft and not repo.settings.has_drafts:
        raise invalid(_NO_DRAFTS)
    base_head = repo.head(base)
    commit = base_head if fork else repo.head(branch)
    if commit is None or base_head is None:
        # For an invalid field GitHub gives only its name.
        raise Refusal(422, "Validation Failed", {"code": "invalid", "field": "head" if base_head else "base"})
    if not fork and repo.storage.objects.merge_base(base_head, commit) == commit:
        raise invalid(f"No commits between {base} and {branch}")
    if repo.pulls_from(branch, fork or None):
        raise invalid(f"A pull request already exists for {branch}.")
    issue = issues.new_issue(repo, by, title, body)
    issue.pull = PullData(branch, base, commit, draft, fork or None)
    repo.announce("opened", by, issue)
    return issue


@route("GET pulls", Payloads.pull, needs="pull_requests")
def list_pulls(repo: Repo, owner: str, state: str = "open", head: str = "") -> list[Issue]:
    return [
        issue
        for issue, pull in reversed(repo.pulls())
        if state in ("all", issue.state) and head in ("", f"{(pull.fork or owner).split('/')[0]}:{pull.branch}")
    ]


def set_draft(repo: Repo, by: Token, issue: Issue, _: Issue, is_draft: bool) -> None:
    repo.require(by, "pull_requests", "write")
    repo.require(by, "contents", "write")
    if is_draft and not repo.settings.has_drafts:
        raise Refusal(422, _NO_DRAFTS)
    pull = or_404(issue.pull)
    was_draft, pull.draft = pull.draft, is_draft
    if was_draft and not is_draft:
        repo.announce("ready_for_review", by, issue)


@route("POST pulls/<int:pull>/requested_reviewers", Payloads.pull, needs="pull_requests")
def request_review(repo: Repo, issue: Issue, pull: PullData, reviewers: list[str]) -> Issue:
    if issue.author in reviewers:
        raise Refusal(422, "Review cannot be requested from pull request author.")
    if not all(login in repo.roles for login in reviewers):
        raise Refusal(422, "Reviews may only be requested from collaborators.")
    pull.reviewers = list(dict.fromkeys([*pull.reviewers, *reviewers]))
    return issue


class Inline(NamedTuple):
    path: str
    line: int
    body: str
    start_line: int | None = None


def review(repo: Repo, by: Token, number: int, event: str, body: str, comments: list[Inline]) -> PullReview:
    issue, pull = repo.pull(number)
    issues.may_converse(repo, by, issue)
    if not (state := _STATES.get(event)):
        raise invalid(f"event must be one of {', '.join(_STATES)}")
    made = PullReview(repo.next_id(), by.login, issues.checked(body), repo.now(), state=state, commit=pull.head)
    for path, line, text, start in comments:
        if (blob := repo.storage.blob(pull.head, path)) is None:
            raise invalid("Path could not be resolved")
        shown = blob[1].decode(errors="replace").splitlines()[:line]
        hunk = "\n".join([f"@@ -0,0 +1,{len(shown)} @@", *(f"+{row}" for row in shown)])
        first = Text(repo.next_id(), by.login, text, repo.now())
        pull.threads.append(Thread(repo.next_id(), path, line, hunk, pull.head, made.id, [first], start_line=start))
    pull.reviews.append(made)
    pull.reviewers = [login for login in pull.reviewers if login != by.login]
    repo.emit(RepoEvent("pull_request_review", "submitted", by, issue, made))
    return made


@route("POST pulls/<int:number>/reviews", Payloads.comment, status=200)
def post_review(repo: Repo, by: Token, number: int, event: str, body: str = "", comments: Sequence[Json] = ()) -> Text:
    pull, inline = repo.pull(number)[1], [_inline(comment) for comment in comments]
    compared = f"{repo.head(pull.base)}...{g.exchange.body.get('commit_id', pull.head)}"
    for path, line, *_ in inline:
        hunks = _HUNK.findall(repo.storage.git("diff", compared, "--", path))
        if not any(0 <= line - int(first) < int(length or 1) for first, length in hunks):
            raise Refusal(422, "Unprocessable Entity", "Line could not be resolved")
    return review(repo, by, number, event, body, inline)


def edit_review(repo: Repo, by: Token, issue: Issue, made: PullReview, body: str) -> None:
    issues.may_converse(repo, by, issue)
    made.body = issues.checked(body)


@route("POST pulls/<int:number>/comments", Payloads.comment)
def post_review_comment(repo: Repo, by: Token, number: int, body: str, in_reply_to: int = 0) -> Text:
    if in_reply_to:
        return reply_to_comment(repo, by, in_reply_to, body)
    review(repo, by, number, "COMMENT", "", [_inline(g.exchange.body)])
    return repo.pull(number)[1].threads[-1].comments[0]


def _inline(comment: Json) -> Inline:
    line = comment.get("line") or comment.get("position", 1)
    return Inline(comment["path"], line, comment["body"], comment.get("start_line"))


@route("GET pulls/<int:pull>/<any(reviews, comments):kind>", Payloads.comment, needs="pull_requests")
def list_reviews(pull: PullData, kind: str) -> Sequence[Text]:
    return pull.reviews if kind == "reviews" else [text for thread in pull.threads for text in thread.comments]


def reply(repo: Repo, by: Token, issue: Issue, thread: Thread, body: str) -> Text:
    """Reply in a thread. GitHub wraps each reply in a review with no text."""
    pull = or_404(issue.pull)
    issues.may_converse(repo, by, issue)
    thread.comments.append(text := Text(repo.next_id(), by.login, issues.checked(body), repo.now()))
    pull.reviews.append(wrapper := PullReview(repo.next_id(), by.login, "", repo.now(), commit=pull.head))
    repo.emit(RepoEvent("pull_request_review", "submitted", by, issue, wrapper))
    repo.emit(RepoEvent("pull_request_review_comment", "created", by, issue, text))
    return text


@route("POST pulls/<int:pull>/comments/<int:comment_id>/replies", Payloads.comment)
def reply_to_comment(repo: Repo, by: Token, comment_id: int, body: str) -> Text:
    issue, thread, _ = repo.find(comment_id)
    return reply(repo, by, issue, or_404(thread), body)


def resolve(repo: Repo, by: Token, _: Issue, thread: Thread) -> None:
    repo.require(by, "contents", "write")
    thread.resolved = True


def conflicts(repo: Repo, pull: PullData) -> bool:
    base = repo.head(pull.base)
    return base is not None and repo.storage.merged_tree(base, pull.head) is None


def lacks_signatures(repo: Repo, pull: PullData) -> bool:
    """Return whether the base requires signed commits, and the pull request has one that is not."""
    if not (repo.settings.base_requires_signatures and pull.base == repo.default_branch):
        return False
    commits = repo.storage.git("rev-list", pull.head, f"^{repo.head(pull.base)}").split()
    return not all(map(repo.storage.objects.is_signed, commits))


def commit_authors(repo: Repo, pull: PullData) -> list[str]:
    if pull.merged_authors is not None:
        return pull.merged_authors
    base = repo.head(pull.base) or pull.head
    return repo.storage.log("--reverse", "--format=%an", f"{base}..{pull.head}").splitlines()


@route("PUT pulls/<int:number>/merge", needs="contents", status=200)
def merge(repo: Repo, by: Token, number: int) -> Json:
    issue, pull = repo.pull(number)
    base = repo.head(pull.base) or ""
    commit = repo.storage.merge(base, pull.head, f"Merge pull request #{number}") if issue.is_open else None
    if pull.draft or commit is None or lacks_signatures(repo, pull):
        raise Refusal(405, "Pull Request is not mergeable")
    issue.is_open, pull.merged, pull.merged_authors = False, True, commit_authors(repo, pull)
    repo.set_branch(by, pull.base, commit)
    repo.close(by, issue)
    if pull.base == repo.default_branch:
        messages = repo.storage.log("--format=%B", f"{base}..{commit}")
        for closed in {int(found) for found in _CLOSING.findall(f"{issue.body}\n{messages}")} & repo.issues.keys():
            issues.edit_issue(repo, by, repo.issues[closed], state="closed")
    return {"sha": commit, "merged": True, "message": "Pull Request successfully merged"}
