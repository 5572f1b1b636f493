"""Operations on issues and their comments."""

from ralph_bot.fake_github.models import Event, Issue, Refusal, Text, TimelineEvent, Token
from ralph_bot.fake_github.repository import WRITERS, Repo

MAX_BODY = 65_536
# In place of the text of a revision that was deleted from the history.
DELETED = "\0deleted"


def checked(body: str) -> str:
    if len(body) > MAX_BODY:
        raise Refusal(422, "Validation Failed", f"body is too long (maximum is {MAX_BODY} characters)")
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


def open_issue(repo: Repo, by: Token, title: str, body: str, labels: list[str], from_template: bool = False) -> Issue:
    """Open an issue. Only a triager's, a writer's or an issue template's labels are kept."""
    may_converse(repo, by)
    issue = new_issue(repo, by, title, body)
    repo.emit(Event("issues", "opened", by, issue))
    if from_template or by.permissions is not None or repo.roles.get(by.login) in (*WRITERS, "triage"):
        for label in labels:
            _set_label(repo, by, issue, label, True)
    return issue


def set_label(repo: Repo, by: Token, issue: Issue, label: str, present: bool) -> None:
    _may_change(repo, by, issue, "", (*WRITERS, "triage"))
    if not present and label not in issue.labels:
        raise Refusal(404, "Label does not exist")
    _set_label(repo, by, issue, label, present)


def _set_label(repo: Repo, by: Token, issue: Issue, label: str, present: bool) -> None:
    if present != (label in issue.labels):
        issue.labels = [*issue.labels, label] if present else [name for name in issue.labels if name != label]
        entry = TimelineEvent(repo.next_id(), "labeled" if present else "unlabeled", by.login, repo.now(), label)
        issue.timeline.append(entry)
        repo.emit(Event(_event_name(issue), entry.kind, by, issue, label=label))


def edit_issue(repo: Repo, by: Token, issue: Issue, title: str | None, body: str | None, state: str | None) -> None:
    _may_change(repo, by, issue, issue.author)
    edited = False
    if title is not None and title != issue.title:
        issue.timeline.append(TimelineEvent(repo.next_id(), "renamed", by.login, repo.now(), title, issue.title))
        issue.title, edited = title, True
    if body is not None and checked(body) != issue.body:
        _revise(repo, by, issue, body)
        edited = True
    if edited:
        repo.emit(Event(_event_name(issue), "edited", by, issue))
    if state is not None and issue.is_open != (state == "open"):
        if issue.pull and state == "open":
            head = repo.head(issue.pull.branch)
            if issue.pull.merged or head is None:
                raise Refusal(422, "Validation Failed", "state cannot be changed. The branch has been deleted.")
            issue.pull.head = head
        issue.is_open = state == "open"
        if issue.pull:
            issue.pull.closed_at = None if issue.is_open else repo.now()
        if issue.is_open:
            issue.timeline.append(TimelineEvent(repo.next_id(), "reopened", by.login, repo.now(), ""))
        repo.emit(Event(_event_name(issue), "reopened" if issue.is_open else "closed", by, issue))


def _revise(repo: Repo, by: Token, text: Text, body: str) -> None:
    text.edits = [*(text.edits or [(text.body, text.author, text.created_at)]), (body, by.login, repo.now())]
    text.body, text.edited_at, text.editor = body, repo.now(), by.login


def comment(repo: Repo, by: Token, issue: Issue, body: str) -> Text:
    may_converse(repo, by, issue)
    issue.comments.append(text := Text(repo.next_id(), by.login, checked(body), repo.now()))
    repo.emit(Event("issue_comment", "created", by, issue, text))
    return text


def find_comment(repo: Repo, comment_id: int) -> tuple[Issue, list[Text], Text]:
    """Find a comment on an issue or in a review thread, with the list that holds it."""
    for issue in repo.issues.values():
        for comments in (issue.comments, *(thread.comments for thread in (issue.pull.threads if issue.pull else ()))):
            if found := next((text for text in comments if text.id == comment_id), None):
                return issue, comments, found
    raise Refusal(404, "Not Found")


def change_comment(repo: Repo, by: Token, comment_id: int, body: str | None) -> tuple[Issue, Text]:
    """Edit a comment, or delete it if `body` is None."""
    issue, comments, text = find_comment(repo, comment_id)
    _may_change(repo, by, issue, text.author)
    if body is None:
        comments.remove(text)
    else:
        _revise(repo, by, text, checked(body))
    name = "issue_comment" if comments is issue.comments else "pull_request_review_comment"
    repo.emit(Event(name, "deleted" if body is None else "edited", by, issue, text))
    return issue, text


def _event_name(issue: Issue) -> str:
    return "pull_request" if issue.pull else "issues"
