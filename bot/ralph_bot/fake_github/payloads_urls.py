"""The links that GitHub's REST API puts on every account and repository."""

from functools import lru_cache

_OF_USERS = "events followers following gists received_events repos starred subscriptions"
_OF_REPOSITORIES = (
    "assignees branches collaborators comments commits compare contents contributors deployments downloads events "
    "forks hooks issues keys labels languages merges milestones notifications pulls releases stargazers statuses "
    "subscribers subscription tags teams git/commits git/refs git/tags"
)
_IRREGULAR = {
    "archive": "{archive_format}{/ref}",
    "blobs": "git/blobs{/sha}",
    "trees": "git/trees{/sha}",
    "issue_comment": "issues/comments{/number}",
    "issue_events": "issues/events{/number}",
}


def links(base: str, paths: str) -> dict[str, str]:
    """Return a link for each path. For example, `a/b` gives {"a_b_url": "BASE/a/b"}."""
    return {f"{path.replace('/', '_')}_url": f"{base}/{path}" for path in paths.split()}


@lru_cache(64)
def user_links(site_url: str, login: str) -> dict[str, str]:
    url = f"{site_url}/api/v3/users/{login}"
    own = {"url": url, "html_url": f"{site_url}/{login}", "avatar_url": f"{site_url}/{login}.png"}
    return {**own, **links(url, _OF_USERS), "organizations_url": f"{url}/orgs"}


@lru_cache(16)
def repository_links(api: str, html: str) -> dict[str, str]:
    irregular = {f"{name}_url": f"{api}/{path}" for name, path in _IRREGULAR.items()}
    clones = dict.fromkeys(("clone_url", "git_url", "ssh_url"), f"{html}.git")
    return {"url": api, "html_url": html, "svn_url": html, **links(api, _OF_REPOSITORIES), **irregular, **clones}
