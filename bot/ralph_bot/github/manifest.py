"""Creating a GitHub App from a manifest."""

from dataclasses import dataclass, field
from urllib.parse import quote

from ralph_bot.github.client import Client, GitHubError
from ralph_bot.github.repo_address import RepoAddress


@dataclass(frozen=True)
class AppCredentials:
    app_id: str
    slug: str
    owner: str
    html_url: str
    private_key: str = field(repr=False)
    # None for an App with no webhook.
    webhook_secret: str | None = field(repr=False)

    @property
    def install_url(self) -> str:
        return f"{self.html_url}/installations/new"


def redeem(address: RepoAddress, code: str) -> AppCredentials:
    """Exchange the code for the App's credentials. It works once, and GitHub never shows the key again."""
    app = Client(address, "").call("POST", f"/app-manifests/{quote(code, safe='')}/conversions")
    owner = app["owner"].get("login", "")
    return AppCredentials(str(app["id"]), app["slug"], owner, app["html_url"], app["pem"], app["webhook_secret"])


def owned_by_organization(address: RepoAddress, token: str) -> bool | None:
    """Return whether an organisation owns the repository, or None if the request fails."""
    try:
        return bool(Client(address, token).call("GET", "")["owner"]["type"] == "Organization")
    except GitHubError:
        return None
