"""Operations on pull requests."""

import re
from typing import NamedTuple

from ralph_bot.fake_github import issues
from ralph_bot.fake_github.models import Event, Issue, Pull, Refusal, Review, Text, Thread, Token
from ralph_bot.fake_github.repository import Repo

_CLOSING = re.compile(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+#(\d+)")
_STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}


def open_pull(repo: Repo, by: Token, branch: str, base: str, title: str, body: str, draft: bool) -> Issue:
    """Open a pull request. A branch written as `owner:name` is in a fork, whose commits are not stored."""
    fork, _, branch = branch.rpartition(":")
    if by.permissions is not None:
        repo.require(by, "pull_requests", "write")
    if by.is_actions and not repo.settings.actions_may_open_pulls:
        raise Refusal(403, "GitHub Actions is not permitted to create or approve pull requests.")
    if draft and not repo.settings.has_drafts:
        raise Refusal(422, "Validation Failed", "Draft pull requests are not supported in this repository.")
    base_head = repo.head(base)
    head = base_head if fork else repo.head(branch)
    if head is None or base_head is None:
        raise Refusal(422, "Validation Failed", field="base" if base_head is None else "head")
    if not fork and repo.storage.objects.merge_base(base_head, head) == head:
        raise Refusal(422, "Validation Failed", f"No commits between {base} and {branch}")
    if any(issue.is_open and (pull.branch, pull.fork or "") == (branch, fork) for issue, pull in repo.pulls()):
        raise Refusal(422, "Validation Failed", f"A pull request already exists for {branch}.")
    issue = issues.new_issue(repo, by, title, body)
    issue.pull = Pull(branch, base, head, draft, fork or None)
    repo.emit(Event("pull_request", "opened", by, issue))
    return issue


def mark_ready(repo: Repo, by: Token, issue: Issue, pull: Pull) -> None:
    repo.require(by, "pull_requests", "write")
    repo.require(by, "contents", "write")
    if pull.draft:
        pull.draft = False
        repo.emit(Event("pull_request", "ready_for_review", by, issue))


def set_queued(repo: Repo, by: Token, number: int, is_queued: bool) -> None:
    issue, pull = repo.pull(number)
    repo.require(by, "contents", "write")
    pull.is_queued = is_queued
    repo.emit(Event("pull_request", "enqueued" if is_queued else "dequeued", by, issue))


def convert_to_draft(repo: Repo, by: Token, pull: Pull) -> None:
    repo.require(by, "pull_requests", "write")
    repo.require(by, "contents", "write")
    if not repo.settings.has_drafts:
        raise Refusal(422, "Draft pull requests are not supported in this repository.")
    pull.draft = True


def request_review(repo: Repo, by: Token, issue: Issue, pull: Pull, logins: list[str]) -> None:
    repo.require(by, "pull_requests", "write")
    if issue.author in logins:
        raise Refusal(422, "Review cannot be requested from pull request author.")
    if not all(login in repo.roles for login in logins):
        raise Refusal(422, "Reviews may only be requested from collaborators.")
    pull.reviewers = list(dict.fromkeys([*pull.reviewers, *logins]))


class Inline(NamedTuple):
    path: str
    line: int
    body: str
    start_line: int | None = None


def review(repo: Repo, by: Token, number: int, verdict: str, body: str, comments: list[Inline]) -> Review:
    issue, pull = repo.pull(number)
    issues.may_converse(repo, by, issue)
    if verdict not in _STATES:
        raise Refusal(422, "Validation Failed", f"event must be one of {', '.join(_STATES)}")
    made = Review(repo.next_id(), by.login, issues.checked(body), repo.now(), state=_STATES[verdict], commit=pull.head)
    for path, line, text, start_line in comments:
        if (blob := repo.storage.blob(pull.head, path)) is None:
            raise Refusal(422, "Validation Failed", "Path could not be resolved")
        shown = blob[1].decode(errors="replace").splitlines()[:line]
        hunk = "\n".join([f"@@ -0,0 +1,{len(shown)} @@", *(f"+{row}" for row in shown)])
        first = Text(repo.next_id(), by.login, text, repo.now())
        pull.threads.append(
            Thread(repo.next_id(), path, line, hunk, pull.head, made.id, [first], start_line=start_line)
        )
    pull.reviews.append(made)
    pull.reviewers = [login for login in pull.reviewers if login != by.login]
    repo.emit(Event("pull_request_review", "submitted", by, issue, made))
    return made


def reply(repo: Repo, by: Token, issue: Issue, thread: Thread, body: str) -> Text:
    """Reply in a thread. GitHub wraps each reply in a review with no text."""
    assert issue.pull
    issues.may_converse(repo, by, issue)
    thread.comments.append(text := Text(repo.next_id(), by.login, issues.checked(body), repo.now()))
    issue.pull.reviews.append(wrapper := Review(repo.next_id(), by.login, "", repo.now(), commit=issue.pull.head))
    repo.emit(Event("pull_request_review", "submitted", by, issue, wrapper))
    return text


def conflicts(repo: Repo, pull: Pull) -> bool:
    base = repo.head(pull.base)
    return base is not None and repo.storage.merged_tree(base, pull.head) is None


def lacks_signatures(repo: Repo, pull: Pull) -> bool:
    """Return whether the base requires signed commits, and the pull request has one that is not."""
    if not (repo.settings.base_requires_signatures and pull.base == repo.default_branch):
        return False
    commits = repo.storage.git("rev-list", pull.head, f"^{repo.head(pull.base)}").split()
    return not all(map(repo.storage.objects.is_signed, commits))


def commit_authors(repo: Repo, pull: Pull) -> list[str]:
    if pull.merged_authors is not None:
        return pull.merged_authors
    return repo.storage.authors(repo.head(pull.base) or pull.head, pull.head)


def merge(repo: Repo, by: Token, number: int) -> str:
    issue, pull = repo.pull(number)
    repo.require(by, "contents", "write")
    base = repo.head(pull.base) or ""
    commit = repo.storage.merge(base, pull.head, f"Merge pull request #{number}") if issue.is_open else None
    if pull.draft or commit is None or lacks_signatures(repo, pull):
        raise Refusal(405, "Pull Request is not mergeable")
    issue.is_open, pull.merged = False, True
    pull.closed_at, pull.merged_authors = repo.now(), commit_authors(repo, pull)
    repo.set_branch(by, pull.base, commit)
    repo.emit(Event("pull_request", "closed", by, issue))
    if pull.base == repo.default_branch:
        messages = repo.storage.git("log", "--format=%B", f"{base}..{commit}")
        for closed in {int(found) for found in _CLOSING.findall(f"{issue.body}\n{messages}")} & repo.issues.keys():
            issues.edit_issue(repo, by, repo.issues[closed], None, None, "closed")
    return commit
