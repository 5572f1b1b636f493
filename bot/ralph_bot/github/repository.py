"""A repository's files, history, people and issues."""

import base64
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from urllib.parse import quote

from ralph_bot.github import queries
from ralph_bot.github.client import Client, Endpoints, GitHubError, Json
from ralph_bot.github.models import Blob
from ralph_bot.loop.model.state import LABEL

# The default media type is documented only for files up to 1 MB.
_ANY_SIZE = "application/vnd.github.object+json"


@dataclass(frozen=True)
class SubIssue:
    number: int
    repo: str
    title: str
    body: str
    author: str
    completed: bool
    is_open: bool

    def name_in(self, repo: str) -> str:
        return f"{'' if self.repo.lower() == repo.lower() else self.repo}#{self.number}"


class Repository(Endpoints):
    def can_write(self, login: str) -> bool | None:
        """Return whether the user has write access, or None if the request fails."""
        try:
            answer = self._client.find(f"collaborators/{quote(login, safe='')}/permission")
        except GitHubError:
            return None
        return answer is not None and answer["permission"] in ("admin", "write")

    def blob(self, blob: Blob) -> bytes:
        if blob.text is not None:
            return blob.text.encode()
        return base64.b64decode(self._client.call("GET", f"git/blobs/{blob.id}", needs="contents: read")["content"])

    def file(self, path: str, commit: str | None = None) -> bytes | None:
        """With no commit, read it from the default branch."""
        query = {"ref": commit} if commit else {}
        found = self._client.find(f"contents/{quote(path)}", needs="contents: read", accept=_ANY_SIZE, **query)
        if not isinstance(found, dict) or found["type"] != "file":
            return None
        # Above 1 MB the content is left out.
        return base64.b64decode(found["content"]) if found["content"] else self.blob(Blob(found["sha"], None))

    def editors_of(self, path: str) -> list[str]:
        """Return who made the last changes to a file on the default branch, newest first."""
        where: dict[str, Json] = {**self._client.address.owner_and_name, "path": path}
        commits = self._client.graphql(queries.EDITORS, **where)["repository"]["defaultBranchRef"]["target"]["history"][
            "nodes"
        ]
        return [user["login"] for commit in commits if (user := (commit["author"] or {}).get("user"))]

    def branch_head(self, branch: str) -> str | None:
        found = self._client.find(f"git/ref/heads/{quote(branch)}", needs="contents: read")
        return found["object"]["sha"] if found else None

    def is_protected(self, branch: str) -> bool:
        found = self._client.find(f"branches/{quote(branch, safe='')}", needs="contents: read")
        return bool(found and found["protected"])

    def merge_base(self, one: str, other: str) -> str | None:
        found = self._client.find(f"compare/{one}...{other}", needs="contents: read", per_page=1)
        return found["merge_base_commit"]["sha"] if found else None

    def committer(self) -> tuple[str, str]:
        """Return the name and email address that GitHub puts on commits that it makes for this token."""
        login = self._client.graphql("query { viewer { login } }")["viewer"]["login"]
        user = self._client.call("GET", f"/users/{quote(login, safe='')}")
        return login, f"{user['id']}+{login}@users.noreply.github.com"

    def signed_commit(self, tree: str, parents: list[str], message: str) -> str:
        """Have GitHub make a signed commit from a tree that it has. It signs only if no author is named."""
        body = {"message": message, "tree": tree, "parents": parents}
        return str(self._client.call("POST", "git/commits", body, needs="contents: write")["sha"])

    def is_verified(self, commit: str) -> bool:
        found = self._client.call("GET", f"commits/{commit}", needs="contents: read")
        return bool(found["commit"].get("verification", {}).get("verified"))

    def labelled_issues(self) -> list[int]:
        """Return the open issues and pull requests that have Ralph's label."""
        issues = self._client.pages("issues", labels=LABEL, state="open", direction="asc", needs="issues: read")
        return [issue["number"] for issue in issues]

    def issues_since(self, moment: datetime) -> list[tuple[int, str, str]]:
        """Return the number, author and text of each issue that was opened since then."""
        issues = self._client.pages("issues", state="all", needs="issues: read")
        recent = takewhile(lambda issue: datetime.fromisoformat(issue["created_at"]) >= moment, issues)
        return [(issue["number"], (issue["user"] or {}).get("login", ""), issue["body"] or "") for issue in recent]

    def open_issue(self, title: str, body: str) -> int:
        """Open an issue that has Ralph's label."""
        issue = {"title": title, "body": body, "labels": [LABEL]}
        return int(self._client.call("POST", "issues", issue, needs="issues: write")["number"])

    def sub_issues(self, number: int) -> list[SubIssue]:
        return [
            SubIssue(
                number=issue["number"],
                repo=issue["repository_url"].partition("/repos/")[2],
                title=issue["title"],
                body=issue["body"] or "",
                author=(issue["user"] or {}).get("login", ""),
                completed=issue.get("state_reason") == "completed",
                is_open=issue["state"] == "open",
            )
            for issue in self._client.pages(f"issues/{number}/sub_issues", needs="issues: read")
        ]


def read_body(client: Client, number: int) -> str | None:
    """Return None if there is no such issue, or if it is a pull request."""
    issue = client.find(f"issues/{number}", needs="issues: read")
    return None if issue is None or "pull_request" in issue else str(issue["body"] or "")


def write_body(client: Client, number: int, body: str) -> None:
    client.call("PATCH", f"issues/{number}", {"body": body}, needs="issues: write")
