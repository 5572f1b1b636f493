"""GitHub Apps, their installations, and the routes that an App calls with its JWT."""

import time
from collections.abc import Sequence
from datetime import timedelta

import jwt
from flask import request

from ralph_bot.fake_github.instance import Instance
from ralph_bot.fake_github.models import AppInstallation, Refusal, RegisteredApp, Token, or_404
from ralph_bot.fake_github.payloads import Json, Payloads, account, links, stamp, times
from ralph_bot.fake_github.routing import Routes, caller
from ralph_bot.github.app import SERVER_PERMISSIONS

route = Routes(__name__)
_MAX_JWT_SECONDS = 600


def register(
    site: Instance, slug: str = "ralph-app", permissions: dict[str, str] = SERVER_PERMISSIONS
) -> RegisteredApp:
    site.apps.append(app := RegisteredApp(site.next_id(), slug, {"metadata": "read", **permissions}))
    return app


def install(site: Instance, app: RegisteredApp, repo: str) -> AppInstallation:
    """Install the App on a repository. An App has one installation for each owner."""
    owner = repo.partition("/")[0]
    installation = next((other for other in app.installations if other.owner == owner), None)
    if installation is None:
        app.installations.append(installation := AppInstallation(site.next_id(), owner, [], dict(app.permissions)))
    installation.repos.append(repo)
    return installation


def _calling_app(site: Instance) -> RegisteredApp:
    """Authenticate an App's JWT. This uses the real clock, because the fake one jumps ahead."""
    scheme, _, signed = request.headers.get("Authorization", "").partition(" ")
    try:
        issuer = jwt.decode(signed, options={"verify_signature": False}).get("iss")
        app = next((app for app in site.apps if issuer in (str(app.id), app.client_id)), None)
        if app is None or scheme.lower() != "bearer":
            raise jwt.InvalidIssuerError
        claims = jwt.decode(signed, app.key.public_key(), ["RS256"], options={"require": ["iat", "exp"]})
    except jwt.PyJWTError:
        raise Refusal(401, "A JSON web token could not be decoded") from None
    if claims["exp"] > time.time() + _MAX_JWT_SECONDS:
        raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")
    return app


def _installation(site: Instance, app: RegisteredApp, installation: AppInstallation) -> Json:
    owner = account(site, installation.owner)
    return {
        "id": installation.id,
        "app_id": app.id,
        "app_slug": app.slug,
        "account": owner,
        "target_id": owner["id"],
        "target_type": owner["type"],
        "repository_selection": "selected",
        "permissions": installation.permissions,
        "events": app.events,
        "single_file_name": None,
        **links(f"{site.api_url}/app/installations/{installation.id}", "access_tokens repositories html"),
        **times(site.now()),
        "suspended_at": stamp(site.now()) if installation.suspended else None,
        "suspended_by": owner if installation.suspended else None,
    }


@route("GET /app/hook/config")
def get_hook(site: Instance) -> Json:
    url = or_404(_calling_app(site).webhook_url or None)
    return {"url": url, "content_type": "json", "insecure_ssl": "0", "secret": "********"}


@route("GET /app/installations")
def list_installations(site: Instance) -> list[Json]:
    app = _calling_app(site)
    return [_installation(site, app, installation) for installation in app.installations]


@route("GET /repos/<owner>/<name>/installation")
def get_installation(site: Instance, owner: str, name: str) -> Json:
    app = _calling_app(site)
    found = (installation for installation in app.installations if f"{owner}/{name}" in installation.repos)
    return _installation(site, app, or_404(next(found, None)))


@route("POST /app/installations/<int:number>/access_tokens")
def create_token(
    site: Instance, number: int, permissions: Json, repositories: Sequence[str] = (), repository_ids: Sequence[int] = ()
) -> Json:
    app = _calling_app(site)
    installation = or_404(next((installation for installation in app.installations if installation.id == number), None))
    if installation.suspended:
        raise Refusal(403, "This installation has been suspended")
    by_id = {site.repos[name].id: name for name in installation.repos}
    repos = [f"{installation.owner}/{name}" for name in repositories] + [by_id.get(each, "") for each in repository_ids]
    if not set(repos) <= set(installation.repos):
        why = "There is at least one repository that does not exist or is not accessible to the parent installation."
        raise Refusal(422, why)
    if any(installation.permissions.get(name) not in (level, "write") for name, level in permissions.items()):
        raise Refusal(422, "The permissions requested are not granted to this installation.")
    secret = site.issue_token(Token(app.login, permissions, tuple(repos or installation.repos)))
    site.lagging[secret] = site.token_lag
    return {
        "token": secret,
        "expires_at": stamp(site.now() + timedelta(hours=1)),
        "permissions": {"metadata": "read", **permissions},
        "repository_selection": "selected",
    }


@route("GET /installation/repositories", key="repositories")
def list_repositories(site: Instance) -> list[Json]:
    if (names := caller().repos) is None:
        raise Refusal(403, "You must authenticate with an installation access token to list its repositories.")
    return [Payloads(site.repos[name]).repository() for name in names]
