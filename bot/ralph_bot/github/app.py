"""Creates a GitHub App, lists its installations, and gets tokens for one repository."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import TypeVar
from urllib.parse import quote

import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from ralph_bot.errors import BadInput
from ralph_bot.github.client import Client, GitHubError, Json, NotPermitted
from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.github.repo_settings import RepoSummary

T = TypeVar("T")
PUSH_PERMISSIONS = {"contents": "write", "pull_requests": "write"}
SERVER_PERMISSIONS = {**PUSH_PERMISSIONS, "issues": "write", "actions": "write", "checks": "read", "statuses": "read"}
_METADATA = {"metadata": "read"}
_CLOCK_SLACK = 60
_REPLICATION_PAUSES = (0.5, 1, 2, 4, 8)


@dataclass(frozen=True)
class Grant:
    token: str = field(repr=False)
    expires_at: datetime
    # Seconds, by GitHub's clock.
    lifetime: float


@dataclass(frozen=True)
class Installation:
    id: int
    owner: str


def read_private_key(pem: str, source: str) -> RSAPrivateKey:
    """Many secret stores hold a single line, so `\\n` may stand for a line break."""
    try:
        key = load_pem_private_key(pem.strip().replace("\\n", "\n").encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise BadInput(
            f"{source} is not an RSA private key. Generate one on the App's settings page, "
            "and store the whole .pem file, with its BEGIN and END lines."
        )
    return key


class App:
    """Can be shared between threads, because each request has its own client."""

    def __init__(self, app_id: str, key: RSAPrivateKey, api_url: str) -> None:
        self._id, self._key = app_id, key
        self._client = partial(Client, RepoAddress.at("", api_url))
        # How far GitHub's clock is ahead of this machine's.
        self._skew = 0.0

    def grant(self, repo: str, permissions: Mapping[str, str], repo_id: int | None = None) -> Grant:
        """Get a token for this repository only. With `repo_id`, a renamed repository cannot be confused."""
        installation = self._as_app(lambda client: client.find(f"/repos/{repo}/installation"))
        if installation is None:
            raise NotPermitted(
                f"The App in RALPH_APP_ID ({self._id}) is not installed on {repo}. "
                'Install it there: in the App\'s settings, choose "Install App".',
                404,
            )
        if installation.get("suspended_at"):
            raise NotPermitted(f"The App's installation on {repo} is suspended. Unsuspend it in its settings.", 403)
        held = installation["permissions"]
        lacking = [f"`{key}: {level}`" for key, level in permissions.items() if held.get(key) not in (level, "write")]
        if lacking:
            raise NotPermitted(
                f"The App in RALPH_APP_ID ({self._id}) lacks {', '.join(lacking)} on {repo}. "
                "Grant that in the App's settings, then accept the request in the installation's settings.",
                403,
            )
        narrowed = {"repository_ids": [repo_id]} if repo_id else {"repositories": [repo.partition("/")[2]]}
        terms = {**narrowed, "permissions": dict(permissions)}
        return self._create_token(installation["id"], terms, lambda client: client.call("GET", f"/repos/{repo}"))

    def repository(self, repo: str) -> RepoSummary:
        client = self._client(self.grant(repo, _METADATA).token)
        return RepoSummary.of(client.call("GET", f"/repos/{repo}"))

    def installations(self) -> list[Installation]:
        """Return the installations that are not suspended."""
        return [
            Installation(found["id"], (found["account"] or {}).get("login", ""))
            for found in self._as_app(lambda client: list(client.pages("/app/installations")))
            if not found.get("suspended_at")
        ]

    def repositories(self, installation: Installation) -> Iterator[RepoSummary]:
        """Yield the repositories in which a loop can run."""
        path, terms = "/installation/repositories", {"permissions": _METADATA}
        grant = self._create_token(installation.id, terms, lambda client: client.call("GET", path, per_page=1))
        for found in self._client(grant.token).pages(path, "repositories"):
            if found.get("has_issues", True) and not (found.get("archived") or found.get("disabled")):
                yield RepoSummary.of(found)

    def webhook_url(self) -> str:
        return str((self._as_app(lambda client: client.find("/app/hook/config")) or {}).get("url", ""))

    def _create_token(self, installation: int, terms: Json, trial: Callable[[Client], object]) -> Grant:
        def request(client: Client) -> Grant:
            answer = client.call("POST", f"/app/installations/{installation}/access_tokens", terms)
            expires_at = datetime.fromisoformat(answer["expires_at"])
            return Grant(answer["token"], expires_at, (expires_at - client.now).total_seconds())

        try:
            grant = self._as_app(request)
        except GitHubError as error:
            if error.status not in (404, 422):
                raise
            fix = "Check the repositories and permissions of the App's installation."
            raise NotPermitted(f"The App gets no token. {str(error).rstrip('.')}. {fix}", error.status) from error
        # GitHub can take seconds to accept a new token. Its first use reports a lasting refusal.
        for pause in _REPLICATION_PAUSES:
            try:
                trial(self._client(grant.token))
                break
            except GitHubError as error:
                if not error.is_refusal:
                    break
            time.sleep(pause)
        return grant

    def _as_app(self, request: Callable[[Client], T], may_set_clock: bool = True) -> T:
        used = self._skew
        now = int(time.time() + used)
        claims = {"iss": self._id, "iat": now - _CLOCK_SLACK, "exp": now + 5 * 60}
        client = self._client(jwt.encode(claims, self._key, "RS256"))
        try:
            return request(client)
        except GitHubError as error:
            if error.status != 401:
                raise
            skew = client.now.timestamp() - time.time()
            if may_set_clock and abs(skew - used) > _CLOCK_SLACK / 2:
                self._skew = skew
                return self._as_app(request, may_set_clock=False)
            raise NotPermitted(
                f"GitHub does not accept RALPH_PRIVATE_KEY for the App in RALPH_APP_ID ({self._id}). "
                "Check the id on the App's settings page, generate a new private key there, and store it.",
                401,
            ) from error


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
