"""The permissions that Ralph's App requests, and the reason for each."""

from urllib.parse import urlsplit

from ralph_bot.errors import BadInput
from ralph_bot.github.app import PUSH_PERMISSIONS, SERVER_PERMISSIONS
from ralph_bot.github.client import Json
from ralph_bot.github.repo_address import RepoAddress, server_url

EVENTS = (
    *("issues", "issue_comment", "pull_request", "pull_request_review", "pull_request_review_comment"),
    *("pull_request_review_thread", "workflow_run", "check_suite", "status", "push"),
)
# As GitHub's own pages name them.
PURPOSES = {
    "contents": ("Contents", "Push Ralph's branch and its state"),
    "pull_requests": ("Pull requests", "Open the pull request and mark it ready"),
    "issues": ("Issues", "Read the issue; post the status, labels and reactions"),
    "actions": ("Actions", "Start iterations; fetch results and failed jobs' logs"),
    "checks": ("Checks", "See whether CI passes"),
    "statuses": ("Commit statuses", "See whether other CI passes"),
    "metadata": ("Metadata", "GitHub requires it of every App"),
}
_MAX_NAME = 34


def manifest_for(address: RepoAddress, webhook: str | None) -> Json:
    """Return the App's manifest, without its `redirect_url`."""
    manifest = {
        "name": f"Ralph for {address.repo.partition('/')[0]}"[:_MAX_NAME],
        "description": "Turns a labelled issue into a pull request whose checks pass.",
        "url": address.url,
        "public": False,
        "default_permissions": {**(SERVER_PERMISSIONS if webhook else PUSH_PERMISSIONS), "metadata": "read"},
    }
    # GitHub refuses `hook_attributes` with no URL, even with `active: false`.
    return {**manifest, "hook_attributes": {"url": webhook}, "default_events": list(EVENTS)} if webhook else manifest


def webhook_of(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment:
        raise BadInput(f"{url!r} is not a server's address. Give one such as https://ralph.example.com.")
    return f"{server_url(url)}/webhook"
