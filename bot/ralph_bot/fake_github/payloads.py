"""The stored data in the JSON of GitHub's REST API."""

import zlib
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote

from ralph_bot.fake_github import models
from ralph_bot.fake_github.models import Artifact, CheckRun, CommitStatus, Issue, Pull, Review, Run, Text, Thread
from ralph_bot.fake_github.payloads_urls import links, repository_links, user_links
from ralph_bot.fake_github.repository import Repo

Json = dict[str, Any]
# What GitHub always sends and the fake GitHub does not keep.
_OF_REPOSITORIES = {
    **dict.fromkeys(("description", "homepage", "language", "license", "mirror_url")),
    **dict.fromkeys(("fork", "archived", "disabled", "has_downloads", "has_projects", "has_wiki"), False),
    **dict.fromkeys(("has_pages", "has_discussions"), False),
    **dict.fromkeys(("forks", "watchers", "size", "open_issues", "open_issues_count", "forks_count"), 0),
    **dict.fromkeys(("stargazers_count", "watchers_count", "network_count", "subscribers_count"), 0),
}
_OF_PULLS = {
    **dict.fromkeys(("merge_commit_sha", "merged_by", "auto_merge", "mergeable")),
    **dict.fromkeys(("additions", "deletions", "changed_files", "commits"), 0),
    "mergeable_state": "unknown",
    "maintainer_can_modify": False,
}


def stamp(moment: datetime | None) -> str | None:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}" if moment else None


def ids(key: int | str) -> Json:
    number = key if isinstance(key, int) else zlib.crc32(key.encode())
    return {"id": number, "node_id": f"N_{number}"}


def times(created: datetime, updated: datetime | None = None) -> Json:
    return {"created_at": stamp(created), "updated_at": stamp(updated or created)}


def account(site_url: str, login: str, is_organization: bool = False) -> Json:
    kind = "Organization" if is_organization else "Bot" if login.endswith("[bot]") else "User"
    fixed = {"gravatar_id": "", "site_admin": False}
    return {"login": login, **ids(login), "type": kind, **fixed, **user_links(site_url, login)}


def integration(site_url: str, app_id: int, slug: str, owner: str, created: datetime) -> Json:
    """Return the JSON for a GitHub App."""
    url = f"{site_url}/apps/{slug}"
    about = {"slug": slug, "name": slug, "description": None, "external_url": url, "html_url": url}
    rights: Json = {"permissions": {}, "events": []}
    return {**ids(app_id), **about, "owner": account(site_url, owner), **times(created), **rights}


def _hrefs(**urls: str) -> Json:
    return {"_links": {name: {"href": url} for name, url in urls.items()}}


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
        # An owner who has no role in the repository is not a person.
        return account(self.site_url, login, self.repo.name.startswith(f"{login}/") and login not in self.repo.roles)

    def repository(self) -> Json:
        repo = self.repo
        owner, name = repo.name.split("/")
        return {
            **_OF_REPOSITORIES,
            **ids(repo.id),
            **times(repo.created_at),
            **repository_links(self.api, self.html),
            "name": name,
            "full_name": repo.name,
            "owner": self.user(owner),
            "private": repo.settings.private,
            "default_branch": repo.default_branch,
            "has_issues": True,
            "pushed_at": stamp(repo.created_at),
        }

    def label(self, name: str) -> Json:
        fixed = {"color": "ededed", "default": False, "description": "", "archived_at": None, "archived_by": None}
        return {**ids(name), "name": name, "url": f"{self.api}/labels/{quote(name)}", **fixed}

    def _text(self, text: Text, path: str) -> Json:
        return {
            **ids(text.id),
            **times(text.created_at, text.edited_at),
            "url": f"{self.api}/{path}",
            "user": self.user(text.author),
            "author_association": "COLLABORATOR" if text.author in self.repo.roles else "NONE",
            "body": text.body,
        }

    def _numbered(self, issue: Issue, folder: str) -> Json:
        """Return the fields that issues and pull requests share."""
        return {
            **self._text(issue, f"{folder}/{issue.number}"),
            **links(f"{self.api}/issues/{issue.number}", "comments events labels"),
            **dict.fromkeys(("assignee", "milestone")),
            "body": issue.body or None,
            "number": issue.number,
            "title": issue.title,
            "state": "open" if issue.is_open else "closed",
            "closed_at": None if issue.is_open else stamp(issue.edited_at or issue.created_at),
            "locked": False,
            "labels": [self.label(name) for name in issue.labels],
            "comments": len(issue.comments),
            "html_url": self.page_of(issue),
        }

    def issue(self, issue: Issue) -> Json:
        as_pull = {"pull_request": self._pull_urls(issue)} if issue.pull else {}
        reason = None if issue.is_open else "completed"
        return {**self._numbered(issue, "issues"), "state_reason": reason, "repository_url": self.api, **as_pull}

    def _pull_urls(self, issue: Issue) -> Json:
        url, page = f"{self.api}/pulls/{issue.number}", self.page_of(issue)
        return {"url": url, "html_url": page, "diff_url": f"{page}.diff", "patch_url": f"{page}.patch"}

    def comment(self, issue: Issue, text: Text) -> Json:
        return {
            **self._text(text, f"issues/comments/{text.id}"),
            "html_url": f"{self.page_of(issue)}#issuecomment-{text.id}",
            "issue_url": f"{self.api}/issues/{issue.number}",
        }

    def reaction(self, content: str, login: str) -> Json:
        when = stamp(self.repo.created_at)
        return {**ids(content + login), "content": content, "user": self.user(login), "created_at": when}

    def pull(self, issue: Issue, pull: Pull) -> Json:
        shared, url = self._numbered(issue, "pulls"), f"{self.api}/pulls/{issue.number}"
        related = {
            "issue": f"{self.api}/issues/{issue.number}",
            "comments": shared["comments_url"],
            "commits": f"{url}/commits",
            "statuses": f"{self.api}/statuses/{pull.head}",
            "review_comments": f"{url}/comments",
            "review_comment": f"{self.api}/pulls/comments{{/number}}",
        }
        return {
            **_OF_PULLS,
            **shared,
            **self._pull_urls(issue),
            **{f"{name}_url": link for name, link in related.items()},
            **_hrefs(self=url, html=self.page_of(issue), **related),
            "draft": pull.draft,
            "merged": pull.merged,
            "merged_at": shared["closed_at"] if pull.merged else None,
            "head": self._end(pull.branch, pull.head),
            "base": self._end(pull.base, self.repo.head(pull.base)),
            "requested_reviewers": [self.user(login) for login in pull.reviewers],
            "review_comments": sum(len(thread.comments) for thread in pull.threads),
        }

    def _pull_reference(self, issue: Issue, pull: Pull) -> Json:
        repo = {"id": self.repo.id, "url": self.api, "name": self.repo.name.partition("/")[2]}
        head = {"ref": pull.branch, "sha": pull.head, "repo": repo}
        base = {"ref": pull.base, "sha": self.repo.head(pull.base) or "", "repo": repo}
        return {
            "id": issue.id,
            "number": issue.number,
            "url": f"{self.api}/pulls/{issue.number}",
            "head": head,
            "base": base,
        }

    def _end(self, branch: str, sha: str | None) -> Json:
        repository = self.repository()
        owner = repository["owner"]
        return {"label": f"{owner['login']}:{branch}", "ref": branch, "sha": sha, "repo": repository, "user": owner}

    def _on_pull(self, issue: Issue, text: Text, path: str, anchor: str) -> Json:
        html, pull = f"{self.page_of(issue)}#{anchor}{text.id}", f"{self.api}/pulls/{issue.number}"
        related = _hrefs(self=f"{self.api}/{path}", html=html, pull_request=pull)
        return {**self._text(text, path), **related, "html_url": html, "pull_request_url": pull}

    def review(self, issue: Issue, review: Review) -> Json:
        shared = self._on_pull(issue, review, f"pulls/{issue.number}/reviews/{review.id}", "pullrequestreview-")
        return {**shared, "state": review.state, "commit_id": review.commit}

    def review_comment(self, issue: Issue, thread: Thread, text: Text) -> Json:
        return {
            **self._on_pull(issue, text, f"pulls/comments/{text.id}", "discussion_r"),
            **dict.fromkeys(("commit_id", "original_commit_id"), thread.commit),
            "pull_request_review_id": thread.review,
            "path": thread.path,
            "line": thread.line,
            "diff_hunk": thread.hunk,
            **({"in_reply_to_id": thread.comments[0].id} if text is not thread.comments[0] else {}),
        }

    def workflow(self, file: str) -> Json:
        page = f"{self.html}/actions/workflows/{file}"
        return {
            **ids(file),
            **times(self.repo.created_at),
            "name": file,
            "path": f".github/workflows/{file}",
            "state": "active" if self.repo.workflows.get(file) else "disabled_manually",
            "url": f"{self.api}/actions/workflows/{file}",
            "html_url": page,
            "badge_url": f"{page}/badge.svg",
        }

    def run(self, run: Run) -> Json:
        url = f"{self.api}/actions/runs/{run.id}"
        return {
            **ids(run.id),
            **times(run.created_at),
            **links(url, "jobs logs cancel rerun artifacts"),
            **dict.fromkeys(("repository", "head_repository"), self.repository()),
            "name": run.name,
            "display_title": run.title,
            "path": f".github/workflows/{run.workflow}",
            "event": run.event,
            "status": run.status,
            "conclusion": run.conclusion,
            "run_number": run.id - self.repo.id,
            "run_attempt": run.attempt,
            "workflow_id": ids(run.workflow)["id"],
            "check_suite_id": run.suite,
            "head_branch": run.branch,
            "head_sha": run.commit,
            "head_commit": None,
            "pull_requests": [self._pull_reference(*pair) for pair in self.repo.pulls_from(run.branch)],
            "url": url,
            "html_url": f"{self.html}/actions/runs/{run.id}",
            "check_suite_url": f"{self.api}/check-suites/{run.suite}",
            "workflow_url": f"{self.api}/actions/workflows/{run.workflow}",
        }

    def job(self, run: Run, job: CheckRun) -> Json:
        return {
            **ids(job.id),
            "status": job.status,
            "conclusion": job.conclusion,
            **dict.fromkeys(("runner_id", "runner_name", "runner_group_id", "runner_group_name")),
            **dict.fromkeys(("created_at", "started_at"), stamp(job.created_at)),
            "completed_at": stamp(job.created_at) if job.conclusion else None,
            "name": job.name,
            "workflow_name": run.name,
            "run_id": run.id,
            "run_url": f"{self.api}/actions/runs/{run.id}",
            "head_sha": run.commit,
            "head_branch": run.branch,
            "url": f"{self.api}/actions/jobs/{job.id}",
            "html_url": f"{self.html}/actions/runs/{run.id}/job/{job.id}",
            "check_run_url": f"{self.api}/check-runs/{job.id}",
            "labels": ["ubuntu-latest"],
            "steps": [
                {"name": name, "number": number, "status": job.status, "conclusion": conclusion}
                for number, (name, conclusion) in enumerate(job.steps.items(), 1)
            ],
        }

    def artifact(self, artifact: Artifact) -> Json:
        url = f"{self.api}/actions/artifacts/{artifact.id}"
        return {
            **ids(artifact.id),
            **times(artifact.created_at),
            "name": artifact.name,
            "size_in_bytes": len(artifact.zipped),
            "expired": False,
            "expires_at": stamp(artifact.created_at + timedelta(days=90)),
            "url": url,
            "archive_download_url": f"{url}/zip",
        }

    def check_run(self, check: CheckRun) -> Json:
        url = f"{self.api}/check-runs/{check.id}"
        output = {"title": None, "summary": check.summary or None, "text": None, **links(url, "annotations")}
        slug = "github-actions" if check.app == models.ACTIONS_APP else f"app-{check.app}"
        return {
            **ids(check.id),
            **dict.fromkeys(("html_url", "details_url"), f"{self.html}/runs/{check.id}"),
            "url": url,
            "name": check.name,
            "head_sha": check.commit,
            "status": check.status,
            "conclusion": check.conclusion,
            "started_at": stamp(check.created_at),
            "completed_at": stamp(check.created_at) if check.conclusion else None,
            "external_id": None,
            "pull_requests": [],
            "check_suite": {"id": check.suite},
            "app": integration(self.site_url, check.app, slug, "github", self.repo.created_at),
            "output": {**output, "annotations_count": len(check.annotations)},
        }

    def annotation(self, path: str, line: int, message: str) -> Json:
        return {
            **dict.fromkeys(("start_column", "end_column", "title", "raw_details")),
            **dict.fromkeys(("start_line", "end_line"), line),
            "path": path,
            "blob_href": f"{self.html}/blob/HEAD/{path}",
            "annotation_level": "failure",
            "message": message,
        }

    def status(self, status: CommitStatus) -> Json:
        return {
            **ids(status.id),
            **times(status.created_at),
            **dict.fromkeys(("avatar_url", "creator")),
            "url": f"{self.api}/statuses/{status.commit}",
            "context": status.context,
            "state": status.state,
            "description": status.description,
            "target_url": status.url,
        }

    def git_object(self, folder: str, sha: str) -> Json:
        page = f"{self.html}/{folder.removesuffix('s')}/{sha}"
        return {"sha": sha, "node_id": f"G_{sha}", "url": f"{self.api}/git/{folder}/{sha}", "html_url": page}

    def commit(self, sha: str) -> Json:
        """Return a commit in which only the id is real. Ralph reads commits with git, so it needs no more."""
        nobody = dict.fromkeys(("author", "committer"))
        named = {**self.git_object("commits", sha), **links(f"{self.api}/commits/{sha}", "comments")}
        inner = {**nobody, "url": named["url"], "message": "", "comment_count": 0, "tree": {"sha": "", "url": ""}}
        return {**named, **nobody, "commit": inner, "parents": []}

    def entry(self, path: str, sha: str, size: int, kind: str = "file") -> Json:
        """Return a file or folder without its content."""
        url, git, html = f"{self.api}/contents/{path}", f"{self.api}/git/blobs/{sha}", f"{self.html}/blob/HEAD/{path}"
        about = {"type": kind, "name": path.rpartition("/")[2], "path": path, "sha": sha, "size": size}
        urls = {"url": url, "git_url": git, "html_url": html, "download_url": None}
        return {**about, **urls, "_links": {"self": url, "git": git, "html": html}}
