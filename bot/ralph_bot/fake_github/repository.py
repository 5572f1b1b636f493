"""One repository: its permissions, its refs and the events that it sends."""

import threading
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from ralph_bot.fake_github import models
from ralph_bot.fake_github.models import Event, Issue, Pull, Refusal, Run, Settings, Token, or_404
from ralph_bot.fake_github.storage import Storage
from ralph_bot.github.repo_address import RELAY_WORKFLOW, SWEEP_WORKFLOW, WORKFLOW

WRITERS = ("admin", "maintain", "write")


class Repo:
    def __init__(
        self, name: str, path: Path, default_branch: str, now: Callable[[], datetime], next_id: Callable[[], int]
    ) -> None:
        self.name, self.default_branch, self.now, self.next_id = name, default_branch, now, next_id
        self.id = next_id()
        self.created_at = now()
        self.storage = Storage(path, default_branch)
        self.refs: dict[str, str] = {}
        self.push_lock = threading.Lock()
        self.settings = Settings()
        # admin, maintain, write, triage or read, by login.
        self.roles: dict[str, str] = {}
        self.labels: set[str] = set()
        self.secrets: dict[str, str] = {}
        self.issues: dict[int, Issue] = {}
        # Whether each workflow is enabled, by file name.
        self.workflows = {WORKFLOW: True, RELAY_WORKFLOW: True, SWEEP_WORKFLOW: True}
        self.runs: list[Run] = []
        self.check_runs: list[models.CheckRun] = []
        self.statuses: list[models.CommitStatus] = []
        self.artifacts: list[models.Artifact] = []
        # Attachments, by an image's GUID or a file's number.
        self.uploads: dict[str, bytes] = {}
        self.listeners: list[Callable[[Event], None]] = []
        # Pairs of base and head whose mergeability someone has asked for. The first answer is "unknown".
        self.test_merges: set[tuple[str, str]] = set()

    def allows(self, token: Token, permission: str, level: str) -> bool:
        if token.permissions is None:
            return level == "read" or self.roles.get(token.login) in WRITERS
        granted = token.permissions.get(permission, "read" if permission == "metadata" else None)
        return (token.repos is None or self.name in token.repos) and granted in (level, "write")

    def require(self, token: Token, permission: str, level: str) -> None:
        if not self.allows(token, permission, level):
            raise Refusal(403, "Resource not accessible by integration")

    def emit(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    def issue(self, number: int) -> Issue:
        return or_404(self.issues.get(number))

    def pull(self, number: int) -> tuple[Issue, Pull]:
        return self.issue(number), or_404(self.issue(number).pull)

    def pulls(self) -> list[tuple[Issue, Pull]]:
        return [(issue, issue.pull) for issue in self.issues.values() if issue.pull]

    def pulls_from(self, branch: str) -> list[tuple[Issue, Pull]]:
        """Return the open pull requests from a branch of this repository."""
        return [
            (issue, pull)
            for issue, pull in self.pulls()
            if issue.is_open and (pull.branch, pull.fork) == (branch, None)
        ]

    def run(self, run_id: int) -> Run:
        return or_404(next((run for run in self.runs if run.id == run_id), None))

    def head(self, branch: str | None = None) -> str | None:
        return self.refs.get(f"refs/heads/{branch or self.default_branch}")

    def set_branch(self, by: Token, branch: str, commit: str | None) -> None:
        ref = f"refs/heads/{branch}"
        self.storage.git("update-ref", *((ref, commit) if commit else ("-d", ref)))
        self.notice_pushes(by)

    def notice_pushes(self, by: Token) -> None:
        """Read the refs again. A pull request follows its branch, and closes when that is deleted.

        Only the default branch sends `push` events.
        """
        before, self.refs = self.head(), self.storage.objects.refs()
        if before and self.head() != before:
            self.emit(Event("push", "", by, branch=self.default_branch))
        for issue, pull in self.pulls():
            if not issue.is_open or pull.fork or (head := self.head(pull.branch)) == pull.head:
                continue
            if head is None:
                issue.is_open, pull.closed_at = False, self.now()
            pull.head = head or pull.head
            self.emit(Event("pull_request", "synchronize" if head else "closed", by, issue))
