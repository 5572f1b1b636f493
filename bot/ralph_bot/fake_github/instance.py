"""One instance of the fake GitHub: its clock and tokens, and its repositories with their permissions and events."""

import itertools
import secrets
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from flask import Response

from ralph_bot.fake_github import models
from ralph_bot.fake_github.models import Issue, PullData, Refusal, RepoEvent, Thread, Token, or_404
from ralph_bot.fake_github.storage import Storage
from ralph_bot.github.repo_address import RELAY_WORKFLOW, SWEEP_WORKFLOW, WORKFLOW

WRITERS = ("admin", "maintain", "write")
# Sees a request, and may answer in GitHub's place.
Interceptor = Callable[[models.HttpExchange], Response | None]


class Instance:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.url = ""
        self.lock = threading.RLock()
        self.repos: dict[str, Repo] = {}
        self.apps: list[models.RegisteredApp] = []
        self.tokens: dict[str, Token] = {}
        # How many of its first requests a new installation token is refused for, as on a replica that lags.
        self.token_lag = 0
        self.lagging: Counter[str] = Counter()
        self.traffic: list[models.HttpExchange] = []
        # Faults on demand: before a request is carried out, and after.
        self.before: list[Interceptor] = []
        self.after: list[Interceptor] = []
        self._ahead = timedelta()
        # Ids do not fit in 32 bits, as on GitHub.
        self.next_id = itertools.count(3_000_000_001).__next__

    @property
    def api_url(self) -> str:
        return f"{self.url}/api/v3"

    def now(self) -> datetime:
        return (datetime.now(UTC) + self._ahead).replace(microsecond=0)

    def advance(self, seconds: float) -> None:
        self._ahead += timedelta(seconds=seconds)

    def issue_token(self, token: Token) -> str:
        # An installation's token holds a JWT, so it is long and has dots and dashes.
        signed = ".".join(secrets.token_urlsafe(size) for size in (27, 180, 64))
        secret = f"ghp_{secrets.token_hex(18)}" if token.permissions is None else f"ghs_1_{signed}"
        self.tokens[secret] = token
        return secret

    def identify(self, secret: str) -> Token | None:
        token = self.tokens.get(secret)
        if token and self.lagging[secret]:
            self.lagging[secret] -= 1
            return replace(token, repos=())
        return token

    def create_repo(self, name: str, default_branch: str = "main") -> "Repo":
        repo = self.repos[name] = Repo(self, name, default_branch)
        return repo


class Repo:
    def __init__(self, site: Instance, name: str, default_branch: str) -> None:
        self.site, self.name, self.default_branch = site, name, default_branch
        self.now, self.next_id = site.now, site.next_id
        self.id, self.created_at = site.next_id(), site.now()
        self.storage = Storage(site.folder / f"{name}.git", default_branch)
        self.refs: dict[str, str] = {}
        self.push_lock = threading.Lock()
        self.settings = models.RepoOptions()
        # admin, maintain, write, triage or read, by login.
        self.roles: dict[str, str] = {}
        self.labels: set[str] = set()
        self.secrets: dict[str, str] = {}
        self.issues: dict[int, Issue] = {}
        # Whether each workflow is enabled, by file name.
        self.workflows = {WORKFLOW: True, RELAY_WORKFLOW: True, SWEEP_WORKFLOW: True}
        self.runs: list[models.WorkflowRun] = []
        self.check_runs: list[models.CheckRun] = []
        self.statuses: list[models.CommitStatus] = []
        self.artifacts: list[models.RunArtifact] = []
        # Gives the attachments in a text's HTML addresses that need no login.
        self.sign_links: Callable[[str], str] = lambda html: html
        self.listeners: list[Callable[[RepoEvent], None]] = []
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

    def emit(self, event: RepoEvent) -> None:
        for listener in self.listeners:
            listener(event)

    def announce(self, action: str, by: Token, issue: Issue, label: str = "") -> None:
        self.emit(RepoEvent("pull_request" if issue.pull else "issues", action, by, issue, label=label))

    def issue(self, number: int) -> Issue:
        return or_404(self.issues.get(number))

    def pull(self, number: int) -> tuple[Issue, PullData]:
        return self.issue(number), or_404(self.issue(number).pull)

    def pulls(self) -> list[tuple[Issue, PullData]]:
        return [(issue, issue.pull) for issue in self.issues.values() if issue.pull]

    def pulls_from(self, branch: str, fork: str | None = None) -> list[tuple[Issue, PullData]]:
        """Return the open pull requests from a branch."""
        return [(i, pull) for i, pull in self.pulls() if i.is_open and (pull.branch, pull.fork) == (branch, fork)]

    def find(self, item_id: int) -> tuple[Issue, Thread | None, Any]:
        """Return the issue, comment, review or thread with this id, after the issue and the thread that it is in."""
        for issue in self.issues.values():
            for text in (issue, *issue.comments, *(issue.pull.reviews if issue.pull else ())):
                if text.id == item_id:
                    return issue, None, text
            for thread in issue.pull.threads if issue.pull else ():
                if thread.id == item_id:
                    return issue, thread, thread
                if item := next((text for text in thread.comments if text.id == item_id), None):
                    return issue, thread, item
        raise Refusal(404, "Not Found")

    def run(self, run_id: int) -> models.WorkflowRun:
        return or_404(next((run for run in self.runs if run.id == run_id), None))

    def jobs(self) -> list[models.CheckRun]:
        return [*self.check_runs, *(job for run in self.runs for job in run.own_jobs)]

    def close(self, by: Token, issue: Issue) -> None:
        issue.is_open = False
        if issue.pull:
            issue.pull.closed_at = self.now()
        self.announce("closed", by, issue)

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
            self.emit(RepoEvent("push", "", by))
        for issue, pull in self.pulls():
            if not issue.is_open or pull.fork or (head := self.head(pull.branch)) == pull.head:
                continue
            if head:
                pull.head = head
                self.announce("synchronize", by, issue)
            else:
                self.close(by, issue)
