"""The stored data in the JSON of GitHub's REST API."""

import zlib
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote

from ralph_bot.fake_github import models
from ralph_bot.fake_github.instance import Instance, Repo
from ralph_bot.fake_github.models import CheckRun, Issue, PullData, Text, Thread, WorkflowRun

Json = dict[str, Any]
_USER_LINKS = "events followers following gists organizations received_events repos starred subscriptions"
_REPOSITORY_LINKS = (
    "archive assignees blobs branches collaborators comments commits compare contents contributors deployments "
    "downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels "
    "languages merges milestones notifications pulls releases stargazers statuses subscribers subscription tags teams "
    "trees"
)


def nulls(keys: str) -> Json:
    """Return fields that GitHub always sends and the fake GitHub does not keep."""
    return dict.fromkeys(keys.split())


def zeros(keys: str) -> Json:
    return dict.fromkeys(keys.split(), 0)


def links(base: str, names: str) -> Json:
    """Return links that GitHub always sends and Ralph does not follow."""
    return {f"{name}_url": f"{base}/{name}" for name in names.split()}


def stamp(moment: datetime | None) -> str | None:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}" if moment else None


def ids(key: int | str) -> Json:
    number = key if isinstance(key, int) else zlib.crc32(key.encode())
    return {"id": number, "node_id": f"N_{number}"}


def times(created: datetime, updated: datetime | None = None) -> Json:
    return {"created_at": stamp(created), "updated_at": stamp(updated or created)}


def account(site: Instance, login: str) -> Json:
    # An owner who has no role in any repository is not a person.
    repos = site.repos.values()
    is_organization = any(r.name.startswith(f"{login}/") for r in repos) and not any(login in r.roles for r in repos)
    kind = "Organization" if is_organization else "Bot" if login.endswith("[bot]") else "User"
    url, page = f"{site.api_url}/users/{login}", f"{site.url}/{login}"
    urls = {"url": url, "html_url": page, "avatar_url": f"{page}.png", **links(url, _USER_LINKS)}
    return {"login": login, **ids(login), "type": kind, "gravatar_id": "", "site_admin": False, **urls}


def integration(site: Instance, app_id: int, slug: str, owner: str, created: datetime) -> Json:
    """Return the JSON for a GitHub App."""
    url = f"{site.url}/apps/{slug}"
    about = {"slug": slug, "name": slug, "description": None, "external_url": url, "html_url": url}
    return {**ids(app_id), **about, "owner": account(site, owner), **times(created), "permissions": {}, "events": []}


def _hrefs(**urls: str) -> Json:
    return {"_links": {name.removesuffix("_url"): {"href": url} for name, url in urls.items()}}


@dataclass(frozen=True)
class Payloads:
    repo: Repo

    @property
    def html(self) -> str:
        return f"{self.repo.site.url}/{self.repo.name}"

    @property
    def api(self) -> str:
        return f"{self.repo.site.api_url}/repos/{self.repo.name}"

    def page_of(self, issue: Issue, thread: Thread | None = None, text: Text | None = None) -> str:
        kind = "pullrequestreview-" if isinstance(text, models.PullReview) else "issuecomment-"
        anchor = f"#{'discussion_r' if thread else kind}{text.id}" if text else ""
        return f"{self.html}/{'pull' if issue.pull else 'issues'}/{issue.number}{anchor}"

    def repository(self) -> Json:
        repo = self.repo
        owner, name = repo.name.split("/")
        return {
            **ids(repo.id),
            **times(repo.created_at),
            **links(self.api, _REPOSITORY_LINKS),
            **nulls("description homepage language license mirror_url"),
            **zeros("size forks forks_count watchers watchers_count stargazers_count network_count subscribers_count"),
            **dict.fromkeys(("fork", "archived", "disabled", "has_downloads", "has_projects", "has_wiki"), False),
            **dict.fromkeys(("has_pages", "has_discussions"), False),
            **dict.fromkeys(("open_issues", "open_issues_count"), sum(each.is_open for each in repo.issues.values())),
            **dict.fromkeys(("clone_url", "git_url", "ssh_url"), f"{self.html}.git"),
            **dict.fromkeys(("html_url", "svn_url"), self.html),
            "url": self.api,
            "name": name,
            "full_name": repo.name,
            "owner": account(repo.site, owner),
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
            "user": account(self.repo.site, text.author),
            "author_association": "COLLABORATOR" if text.author in self.repo.roles else "NONE",
            "body": text.body,
        }

    def _numbered(self, issue: Issue, folder: str) -> Json:
        """Return the fields that issues and pull requests share."""
        return {
            **self._text(issue, f"{folder}/{issue.number}"),
            **links(f"{self.api}/issues/{issue.number}", "comments events labels"),
            **nulls("assignee milestone"),
            "body": issue.body or None,
            "number": issue.number,
            "title": issue.title,
            "state": issue.state,
            "closed_at": None if issue.is_open else stamp(issue.updated_at),
            "locked": False,
            "labels": [self.label(name) for name in issue.labels],
            "comments": len(issue.comments),
            "html_url": self.page_of(issue),
        }

    def issue(self, issue: Issue) -> Json:
        as_pull = {"pull_request": self.diff_page(f"{self.api}/pulls/{issue.number}", self.page_of(issue))}
        own = {"state_reason": None if issue.is_open else "completed", "repository_url": self.api}
        return self._numbered(issue, "issues") | own | (as_pull if issue.pull else {})

    def diff_page(self, url: str, page: str) -> Json:
        return {"url": url, "html_url": page, "diff_url": f"{page}.diff", "patch_url": f"{page}.patch"}

    def comment(self, text: Text, place: tuple[Issue, Thread | None] | None = None) -> Json:
        """Return a comment on an issue, a review or a comment in a review thread."""
        issue, thread = place or self.repo.find(text.id)[:2]
        page, pull = self.page_of(issue, thread, text), f"{self.api}/pulls/{issue.number}"
        shared = self._text(text, f"{'pulls' if thread else 'issues'}/comments/{text.id}") | {"html_url": page}
        on_pull = shared | {"pull_request_url": pull} | _hrefs(self=shared["url"], html=page, pull_request=pull)
        if isinstance(text, models.PullReview):
            return on_pull | {"state": text.state, "commit_id": text.commit}
        if thread is None:
            return shared | {"issue_url": f"{self.api}/issues/{issue.number}"}
        return on_pull | {
            **dict.fromkeys(("commit_id", "original_commit_id"), thread.commit),
            "pull_request_review_id": thread.review,
            "path": thread.path,
            "line": thread.line,
            "diff_hunk": thread.hunk,
            **({"in_reply_to_id": thread.comments[0].id} if text in thread.comments[1:] else {}),
        }

    def reaction(self, reaction: tuple[str, str]) -> Json:
        (content, login), when = reaction, stamp(self.repo.created_at)
        return {**ids(content + login), "content": content, "user": account(self.repo.site, login), "created_at": when}

    def pull(self, issue: Issue) -> Json:
        shared, pull = self._numbered(issue, "pulls"), models.or_404(issue.pull)
        related = links(shared["url"], "issue comments commits statuses review_comments review_comment")
        return {
            **shared,
            **self.diff_page(shared["url"], shared["html_url"]),
            **related,
            **_hrefs(self=shared["url"], html=shared["html_url"], **related),
            **self._ends(pull),
            **nulls("merge_commit_sha merged_by auto_merge mergeable"),
            **zeros("additions deletions changed_files commits"),
            "mergeable_state": "unknown",
            "maintainer_can_modify": False,
            "draft": pull.draft,
            "merged": pull.merged,
            "merged_at": shared["closed_at"] if pull.merged else None,
            "requested_reviewers": [account(self.repo.site, login) for login in pull.reviewers],
            "review_comments": sum(len(thread.comments) for thread in pull.threads),
        }

    def _ends(self, pull: PullData) -> Json:
        def end(branch: str, sha: str) -> Json:
            return {"label": f"{owner['login']}:{branch}", "ref": branch, "sha": sha, "repo": repo, "user": owner}

        owner = (repo := self.repository())["owner"]
        return {"head": end(pull.branch, pull.head), "base": end(pull.base, self.repo.head(pull.base) or "")}

    def workflow(self, file: str) -> Json:
        return {
            **ids(file),
            **times(self.repo.created_at),
            "name": file,
            "path": f".github/workflows/{file}",
            "state": "active" if self.repo.workflows.get(file) else "disabled_manually",
            "url": f"{self.api}/actions/workflows/{file}",
            **links(f"{self.html}/actions/workflows/{file}", "html badge"),
        }

    def run(self, run: WorkflowRun) -> Json:
        url = f"{self.api}/actions/runs/{run.id}"
        return {
            **ids(run.id),
            **times(run.created_at),
            **links(url, "jobs logs cancel rerun artifacts check_suite workflow"),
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
            "pull_requests": [
                {"id": issue.id, "number": issue.number, "url": f"{self.api}/pulls/{issue.number}", **self._ends(pull)}
                for issue, pull in self.repo.pulls_from(run.branch)
            ],
            "url": url,
            "html_url": f"{self.html}/actions/runs/{run.id}",
        }

    def _check(self, check: CheckRun) -> Json:
        """Return the fields that jobs and check runs share."""
        when = {"started_at": stamp(check.created_at), "completed_at": check.conclusion and stamp(check.created_at)}
        outcome = {"status": check.status, "conclusion": check.conclusion}
        return {**ids(check.id), "name": check.name, "head_sha": check.commit, **outcome, **when}

    def job(self, run: WorkflowRun, job: CheckRun) -> Json:
        return {
            **self._check(job),
            **nulls("runner_id runner_name runner_group_id runner_group_name"),
            "created_at": stamp(job.created_at),
            "workflow_name": run.name,
            "run_id": run.id,
            **links(f"{self.api}/actions/jobs/{job.id}", "run check_run"),
            "head_branch": run.branch,
            "url": f"{self.api}/actions/jobs/{job.id}",
            "html_url": f"{self.html}/actions/runs/{run.id}/job/{job.id}",
            "labels": ["ubuntu-latest"],
            "steps": [
                {"name": name, "number": number, "status": job.status, "conclusion": conclusion}
                for number, (name, conclusion) in enumerate(job.steps.items(), 1)
            ],
        }

    def artifact(self, artifact: models.RunArtifact) -> Json:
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
            **self._check(check),
            **dict.fromkeys(("html_url", "details_url"), f"{self.html}/runs/{check.id}"),
            "url": url,
            "external_id": None,
            "pull_requests": [],
            "check_suite": {"id": check.suite},
            "app": integration(self.repo.site, check.app, slug, "github", self.repo.created_at),
            "output": {**output, "annotations_count": len(check.annotations)},
        }

    def annotation(self, annotation: tuple[str, int, str]) -> Json:
        path, line, message = annotation
        place = {"path": path, "blob_href": f"{self.html}/blob/HEAD/{path}", "start_line": line, "end_line": line}
        unused = nulls("start_column end_column title raw_details")
        return {**place, **unused, "annotation_level": "failure", "message": message}

    def status(self, status: models.CommitStatus) -> Json:
        return {
            **ids(status.id),
            **times(status.created_at),
            **nulls("avatar_url creator"),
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
        nobody = nulls("author committer")
        named = {**self.git_object("commits", sha), **links(f"{self.api}/commits/{sha}", "comments")}
        inner = {**nobody, "url": named["url"], "message": "", "comment_count": 0, "tree": {"sha": "", "url": ""}}
        return {**named, **nobody, "commit": inner, "parents": []}

    def verification(self, sha: str) -> Json:
        is_signed = self.repo.storage.objects.is_signed(sha)
        reason, at = ("valid", stamp(self.repo.now())) if is_signed else ("unsigned", None)
        return {"verified": is_signed, "reason": reason, "verified_at": at, **nulls("signature payload")}

    def entry(self, path: str, sha: str, size: int | None) -> Json:
        """Return a file without its content, or with no size a folder."""
        kind = "dir" if size is None else "file"
        url, git, html = f"{self.api}/contents/{path}", f"{self.api}/git/blobs/{sha}", f"{self.html}/blob/HEAD/{path}"
        about = {"type": kind, "name": path.rpartition("/")[2], "path": path, "sha": sha, "size": size or 0}
        urls = {"url": url, "git_url": git, "html_url": html, "download_url": None}
        return {**about, **urls, "_links": {"self": url, "git": git, "html": html}}
