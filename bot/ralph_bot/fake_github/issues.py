"""Issues, with their comments, labels and reactions."""

from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter

from flask import request

from ralph_bot.fake_github.instance import WRITERS, Repo
from ralph_bot.fake_github.models import Issue, Refusal, RepoEvent, Text, TimelineEvent, Token, invalid, or_404
from ralph_bot.fake_github.payloads import Payloads
from ralph_bot.fake_github.routing import Routes

route = Routes(__name__)
MAX_BODY = 65_536
# In place of the text of a revision that was deleted from the history.
DELETED = "\0deleted"
_TRIAGERS = (*WRITERS, "triage")


def checked(body: str) -> str:
    if len(body) > MAX_BODY:
        raise invalid(f"body is too long (maximum is {MAX_BODY} characters)")
    return body


def may_converse(repo: Repo, by: Token, issue: Issue | None = None) -> None:
    """Check that the caller may comment and react. Any person may, and a bot needs the permission."""
    if by.permissions is not None:
        repo.require(by, "pull_requests" if issue and issue.pull else "issues", "write")


def _may_change(repo: Repo, by: Token, issue: Issue, author: str, roles: tuple[str, ...] = WRITERS) -> None:
    may_converse(repo, by, issue)
    if by.permissions is None and by.login != author and repo.roles.get(by.login) not in roles:
        raise Refusal(403, "Must have admin rights to Repository.")


def new_issue(repo: Repo, by: Token, title: str, body: str) -> Issue:
    number = max(repo.issues, default=0) + 1
    issue = repo.issues[number] = Issue(repo.next_id(), by.login, checked(body), repo.now(), number=number, title=title)
    return issue


@route("POST issues", Payloads.issue)
def open_issue(
    repo: Repo, by: Token, title: str, body: str = "", labels: Sequence[str] = (), *, from_template: bool = False
) -> Issue:
    """Open an issue. Only a triager's, a writer's or an issue template's labels are kept."""
    may_converse(repo, by)
    issue = new_issue(repo, by, title, body)
    repo.announce("opened", by, issue)
    if from_template or by.permissions is not None or repo.roles.get(by.login) in _TRIAGERS:
        for label in labels:
            _set_label(repo, by, issue, label, True)
    return issue


@route("GET issues", Payloads.issue, needs="issues")
def list_issues(repo: Repo, state: str = "open", labels: str = "", direction: str = "desc") -> list[Issue]:
    wanted = set(filter(None, labels.split(",")))
    found = [issue for issue in repo.issues.values() if wanted <= set(issue.labels) and state in ("all", issue.state)]
    return found if direction == "asc" else found[::-1]


@route("GET issues/<int:issue>", Payloads.issue, needs="issues")
@route("GET pulls/<int:pull>", Payloads.pull, needs="pull_requests")
def get_issue(issue: Issue) -> Issue:
    return issue


@route("GET issues/<int:issue>/sub_issues", Payloads.issue, needs="issues")
def list_sub_issues(repo: Repo, issue: Issue) -> list[Issue]:
    return [repo.issue(child) for child in issue.sub_issues]


@route("PATCH issues/<int:issue>", Payloads.issue)
@route("PATCH pulls/<int:pull>", Payloads.pull, needs="pull_requests")
def edit_issue(
    repo: Repo, by: Token, issue: Issue, title: str | None = None, body: str | None = None, state: str | None = None
) -> Issue:
    _may_change(repo, by, issue, issue.author)
    before = issue.title, issue.body
    if title is not None and title != issue.title:
        issue.timeline.append(TimelineEvent(repo.next_id(), "renamed", by.login, repo.now(), title, issue.title))
        issue.title = title
    if body is not None and body != issue.body:
        _revise(repo, by, issue, body)
    if (issue.title, issue.body) != before:
        repo.announce("edited", by, issue)
    if state == "closed" and issue.is_open:
        repo.close(by, issue)
    elif state == "open" and not issue.is_open:
        _reopen(repo, by, issue)
    return issue


def _reopen(repo: Repo, by: Token, issue: Issue) -> None:
    if pull := issue.pull:
        if pull.merged or (head := repo.head(pull.branch)) is None:
            raise invalid("state cannot be changed. The branch has been deleted.")
        pull.head, pull.closed_at = head, None
    issue.is_open = True
    issue.timeline.append(TimelineEvent(repo.next_id(), "reopened", by.login, repo.now(), ""))
    repo.announce("reopened", by, issue)


def _revise(repo: Repo, by: Token, text: Text, body: str) -> None:
    text.edits = [*(text.edits or [(text.body, text.author, text.created_at)]), (checked(body), by.login, repo.now())]
    text.body, text.edited_at, text.editor = body, repo.now(), by.login


@route("GET issues/<int:issue>/labels", Payloads.label, needs="issues")
def list_labels(issue: Issue) -> list[str]:
    return issue.labels


@route("POST issues/<int:issue>/labels", Payloads.label)
def add_labels(repo: Repo, by: Token, issue: Issue, labels: list[str]) -> list[str]:
    for label in labels:
        set_label(repo, by, issue, label, True)
    return issue.labels


@route("DELETE issues/<int:issue>/labels/<label>", Payloads.label, status=200)
def set_label(repo: Repo, by: Token, issue: Issue, label: str, present: bool = False) -> list[str]:
    _may_change(repo, by, issue, "", _TRIAGERS)
    if not present and label not in issue.labels:
        raise Refusal(404, "Label does not exist")
    _set_label(repo, by, issue, label, present)
    return issue.labels


def _set_label(repo: Repo, by: Token, issue: Issue, label: str, present: bool) -> None:
    if present != (label in issue.labels):
        issue.labels = [*issue.labels, label] if present else [name for name in issue.labels if name != label]
        entry = TimelineEvent(repo.next_id(), "labeled" if present else "unlabeled", by.login, repo.now(), label)
        issue.timeline.append(entry)
        repo.announce(entry.kind, by, issue, label)


@route("POST issues/<int:issue>/comments", Payloads.comment)
def comment(repo: Repo, by: Token, issue: Issue, body: str) -> Text:
    may_converse(repo, by, issue)
    issue.comments.append(text := Text(repo.next_id(), by.login, checked(body), repo.now()))
    repo.emit(RepoEvent("issue_comment", "created", by, issue, text))
    return text


@route("GET issues/<int:issue>/comments", Payloads.comment, needs="issues")
def list_comments(issue: Issue) -> list[Text]:
    return issue.comments


@route("GET issues/comments", Payloads.comment, needs="issues")
def list_all_comments(repo: Repo, sort: str = "created", direction: str = "asc") -> list[Text]:
    start = request.args.get("since", repo.created_at, datetime.fromisoformat)
    found = [text for issue in repo.issues.values() for text in issue.comments if text.updated_at >= start]
    return sorted(
        found, key=attrgetter("updated_at" if sort == "updated" else "created_at"), reverse=direction == "desc"
    )


@route("GET issues/comments/<int:comment_id>", Payloads.comment, needs="issues")
def get_comment(repo: Repo, comment_id: int) -> Text:
    text: Text = repo.find(comment_id)[2]
    return text


@route("PATCH issues/comments/<int:comment_id>", Payloads.comment)
def change_comment(repo: Repo, by: Token, comment_id: int, body: str | None) -> Text:
    """Edit a comment on an issue or in a review thread, or delete it if `body` is None."""
    issue, thread, _ = repo.find(comment_id)
    comments = (thread or issue).comments
    text = or_404(next((text for text in comments if text.id == comment_id), None))
    _may_change(repo, by, issue, text.author)
    if body is None:
        comments.remove(text)
    else:
        _revise(repo, by, text, body)
    name = "pull_request_review_comment" if thread else "issue_comment"
    repo.emit(RepoEvent(name, "deleted" if body is None else "edited", by, issue, text))
    return text


@route("DELETE <any(issues, pulls):_>/comments/<int:comment_id>")
def delete_comment(repo: Repo, by: Token, comment_id: int) -> None:
    change_comment(repo, by, comment_id, None)


def react(repo: Repo, by: Token, issue: Issue, text: Text, content: str, wanted: bool) -> None:
    may_converse(repo, by, issue)
    reaction = (content.lower(), by.login)
    if wanted != (reaction in text.reactions):
        (text.reactions.append if wanted else text.reactions.remove)(reaction)


@route("GET issues/<int:issue>/reactions", Payloads.reaction, needs="issues")
@route("GET <any(issues, pulls):_>/comments/<int:comment_id>/reactions", Payloads.reaction, needs="issues")
def list_reactions(repo: Repo, issue: Issue | None = None, comment_id: int = 0) -> list[tuple[str, str]]:
    return (issue or get_comment(repo, comment_id)).reactions
