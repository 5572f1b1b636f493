"""Maps a webhook to the issues to steer. Nothing else in a payload is trusted."""

import re
from typing import Any

from ralph_bot.github.repo_address import WORKFLOW
from ralph_bot.loop.model.state import LABEL
from ralph_bot.loop.model.target import issue_named_by
from ralph_bot.server.tasks import RepoTask
from ralph_bot.text.messages.markers import BODY_START, key_of

_REVIEWS = ("pull_request_review", "pull_request_review_comment", "pull_request_review_thread")
_CHECKS = ("workflow_run", "check_suite", "check_run", "status")
_INSTALLS = ("installation", "installation_repositories")
EVENTS = frozenset(("issues", "issue_comment", "pull_request", "push", *_REVIEWS, *_CHECKS, *_INSTALLS))

_REPO = re.compile(r"[\w-][\w.-]*/(?!\.\.?$)[\w.-]+", re.ASCII)
_RUN_NAME = re.compile(r"#([0-9]{1,9})\b")
_ISSUE_ACTIONS = ("opened", "edited", "reopened", "deleted", "transferred")
_PULL_ACTIONS = ("closed", "reopened", "synchronize", "ready_for_review", "dequeued")


def tasks_for(event: str, payload: dict[str, Any], delivery: str = "") -> list[RepoTask]:
    action = _text(payload, "action")
    cause = f"{event}.{action}"[:80] if action else event
    if event in _INSTALLS:
        added = _list(payload, "repositories" if action in ("created", "unsuspend") else "repositories_added")
        tasks = [RepoTask(_text(repo, "full_name"), None, True, cause, delivery) for repo in added]
    elif event == "push":
        # A sweep finds the ready pull requests that now have conflicts. Other bases wait for the periodic one.
        is_base = _text(payload, "ref") == f"refs/heads/{_text(payload, 'repository', 'default_branch')}"
        tasks = [RepoTask(_text(payload, "repository", "full_name"), None, False, cause, delivery)] if is_base else []
    else:
        repo, numbers = _text(payload, "repository", "full_name"), _numbers(event, action, payload)
        tasks = [RepoTask(repo, n, False, cause, delivery) for n in numbers if type(n) is int and 0 < n < 2**31]
    return [task for task in tasks if _REPO.fullmatch(task.repo)]


def _numbers(event: str, action: str, payload: dict[str, Any]) -> list[object]:
    if event in ("issues", "issue_comment"):
        wakes = _issue_wakes(action, payload) if event == "issues" else _comment_wakes(payload)
        return [_at(payload, "issue", "number")] if wakes else []
    if event == "pull_request" and action in ("labeled", "unlabeled"):
        return [_at(payload, "pull_request", "number")] if _issue_wakes(action, payload) else []
    if event in _REVIEWS or (event == "pull_request" and action in _PULL_ACTIONS):
        head = _at(payload, "pull_request", "head")
        is_own = _at(head, "repo", "id") == _at(payload, "repository", "id")
        words = _text(payload, "review", "body") or _text(payload, "comment", "body")
        is_asked = _is_labelled(payload, "pull_request") or "/ralph" in words.lower()
        issues = _issues_of(_text(head, "ref")) if is_own else []
        return issues or ([_at(payload, "pull_request", "number")] if is_asked else [])
    if event == "status" and _text(payload, "state") != "pending":
        return _issues_of(*(_text(branch, "name") for branch in _list(payload, "branches")))
    if event in _CHECKS and action == "completed":
        subject = _at(payload, event)
        # Its `steer` may have died, or have left the loop waiting for checks or for a pause's end.
        if _text(subject, "path").partition("@")[0] == f".github/workflows/{WORKFLOW}":
            return [int(number) for number in _RUN_NAME.findall(_text(subject, "display_title"))[:1]]
        issues = _issues_of(_text(subject, "head_branch") or _text(subject, "check_suite", "head_branch"))
        # The payload does not say whether a pull request is adopted. A suite ends once, however many jobs it has.
        pulls = _list(subject, "pull_requests")[:5] if event != "check_run" else []
        return issues or [_at(pull, "number") for pull in pulls]
    return []


def _issue_wakes(action: str, payload: dict[str, Any]) -> bool:
    if action in ("labeled", "unlabeled"):
        return _text(payload, "label", "name").lower() == LABEL
    # Any issue may have been blocking a loop.
    return action == "closed" or (action in _ISSUE_ACTIONS and _is_labelled(payload))


def _comment_wakes(payload: dict[str, Any]) -> bool:
    body = _text(payload, "comment", "body")
    if key_of(body) and _text(payload, "sender", "type") == "Bot":
        return False
    return _is_labelled(payload) or BODY_START in _text(payload, "issue", "body") or "/ralph" in body.lower()


def _is_labelled(payload: dict[str, Any], subject: str = "issue") -> bool:
    return any(_text(label, "name").lower() == LABEL for label in _list(payload, subject, "labels"))


def _issues_of(*branches: str) -> list[object]:
    return list(filter(None, map(issue_named_by, branches)))


def _at(value: object, *path: str) -> object:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _text(value: object, *path: str) -> str:
    return found if isinstance(found := _at(value, *path), str) else ""


def _list(value: object, *path: str) -> list[object]:
    return found if isinstance(found := _at(value, *path), list) else []
