"""The sandbox's things in the JSON of GitHub's REST API."""

import zlib
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ralph_bot.sandbox.repository import Repo
from ralph_bot.sandbox.things import Artifact, CheckRun, CommitStatus, Issue, Pull, Review, Run, Text, Thread

Json = dict[str, Any]


def stamp(moment: datetime | None) -> str | None:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}" if moment else None


@dataclass(frozen=True)
class Payloads:
    site_url: str
    repo: Repo

    @property
    def html(self) -> str:
        return f"{self.site_url}/{self.repo.name}"

    @property
    def api(self) -> str:
        return f"{self.site_url}/api/v3/repos/{self.repo.name}"

    def page_of(self, issue: Issue) -> str:
        return f"{self.html}/{'pull' if issue.pull else 'issues'}/{issue.number}"

    def user(self, login: str) -> Json:
        return {"login": login, "id": zlib.crc32(login.encode()), "type": "Bot" if login.endswith("[bot]") else "User"}

    def repository(self) -> Json:
        repo = self.repo
        owner, name = repo.name.split("/")
        return {
            "id": repo.id,
            "name": name,
            "full_name": repo.name,
            "owner": self.user(owner),
            "private": repo.settings.private,
            "default_branch": repo.default_branch,
            "url": self.api,
            "html_url": self.html,
        }

    def label(self, name: str) -> Json:
        return {"id": zlib.crc32(name.encode()), "name": name}

    def _text(self, text: Text) -> Json:
        return {
            "id": text.id,
            "user": self.user(text.author),
            "body": text.body,
            "created_at": stamp(text.created_at),
            "updated_at": stamp(text.edited_at or text.created_at),
        }

    def issue(self, issue: Issue) -> Json:
        return {
            **self._text(issue),
            "body": issue.body or None,
            "number": issue.number,
            "title": issue.title,
            "state": "open" if issue.is_open else "closed",
            "state_reason": None if issue.is_open else "completed",
            "labels": [self.label(name) for name in issue.labels],
            "html_url": self.page_of(issue),
            "repository_url": self.api,
            **({"pull_request": {"url": f"{self.api}/pulls/{issue.number}"}} if issue.pull else {}),
        }

    def comment(self, issue: Issue, text: Text) -> Json:
        return {**self._text(text), "html_url": f"{self.page_of(issue)}#issuecomment-{text.id}"}

    def reaction(self, content: str, login: str) -> Json:
        return {"id": zlib.crc32(f"{content}{login}".encode()), "content": content, "user": self.user(login)}

    def pull(self, issue: Issue, pull: Pull) -> Json:
        return {
            **self._text(issue),
            "number": issue.number,
            "title": issue.title,
            "state": "open" if issue.is_open else "closed",
            "html_url": self.page_of(issue),
            "draft": pull.draft,
            "merged": pull.merged,
            "head": {"ref": pull.branch, "sha": pull.head, "repo": self.repository()},
            "base": {"ref": pull.base, "sha": self.repo.head(pull.base), "repo": self.repository()},
            "requested_reviewers": [self.user(login) for login in pull.reviewers],
        }

    def review(self, issue: Issue, review: Review) -> Json:
        url = f"{self.page_of(issue)}#pullrequestreview-{review.id}"
        return {**self._text(review), "state": review.state, "commit_id": review.commit, "html_url": url}

    def review_comment(self, issue: Issue, thread: Thread, text: Text) -> Json:
        return {
            **self._text(text),
            "path": thread.path,
            "line": thread.line,
            "diff_hunk": thread.hunk,
            "html_url": f"{self.page_of(issue)}#discussion_r{text.id}",
            **({"in_reply_to_id": thread.comments[0].id} if text is not thread.comments[0] else {}),
        }

    def run(self, run: Run) -> Json:
        return {
            "id": run.id,
            "name": run.name,
            "display_title": run.title,
            "path": f".github/workflows/{run.workflow}",
            "event": run.event,
            "status": run.status,
            "conclusion": run.conclusion,
            "run_attempt": run.attempt,
            "check_suite_id": run.suite,
            "head_branch": run.branch,
            "head_sha": run.commit,
            "html_url": f"{self.html}/actions/runs/{run.id}",
            "created_at": stamp(run.created_at),
            "repository": self.repository(),
            "head_repository": self.repository(),
        }

    def artifact(self, artifact: Artifact) -> Json:
        return {"id": artifact.id, "name": artifact.name, "size_in_bytes": len(artifact.zipped), "expired": False}

    def check_run(self, check: CheckRun) -> Json:
        url = f"{self.html}/runs/{check.id}"
        output = {"title": None, "summary": check.summary or None, "text": None}
        return {
            "id": check.id,
            "name": check.name,
            "head_sha": check.commit,
            "status": check.status,
            "conclusion": check.conclusion,
            "html_url": url,
            "details_url": url,
            "check_suite": {"id": check.suite},
            "app": {"id": check.app},
            "output": {**output, "annotations_count": len(check.annotations)},
        }

    def annotation(self, path: str, line: int, message: str) -> Json:
        return {"path": path, "start_line": line, "end_line": line, "annotation_level": "failure", "message": message}

    def status(self, status: CommitStatus) -> Json:
        return {
            "id": status.id,
            "context": status.context,
            "state": status.state,
            "description": status.description,
            "target_url": status.url,
        }

    def commit(self, sha: str) -> Json:
        return {"sha": sha}
