"""REST: accounts, the routes that an App calls with its JWT, and the OIDC provider."""

import time
from datetime import timedelta
from typing import Any

import jwt
from flask import Blueprint, g, request
from jwt.algorithms import RSAAlgorithm

from ralph_bot.fake_github import oidc
from ralph_bot.fake_github.apps import App, Installation, apps_of
from ralph_bot.fake_github.models import Refusal, Token, or_404
from ralph_bot.fake_github.payloads import Json, Payloads, integration, stamp, times
from ralph_bot.fake_github.routing import caller, current_site, page

blueprint = Blueprint("apps", __name__)
_MAX_JWT_SECONDS = 600


def calling_app() -> App:
    """Authenticate an App's JWT. This uses the real clock, because the fake one jumps ahead."""
    scheme, _, signed = request.headers.get("Authorization", "").partition(" ")
    try:
        issuer = jwt.decode(signed, options={"verify_signature": False}).get("iss")
        app = next((app for app in apps_of(current_site()) if issuer in (str(app.id), app.client_id)), None)
        if app is None or scheme.lower() != "bearer":
            raise jwt.InvalidIssuerError
        claims = jwt.decode(signed, app.key.public_key(), ["RS256"], options={"require": ["iat", "exp"]})
    except jwt.PyJWTError:
        raise Refusal(401, "A JSON web token could not be decoded") from None
    if claims["exp"] > time.time() + _MAX_JWT_SECONDS:
        raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")
    return app


def _account(login: str) -> Json:
    site = current_site()
    return Payloads(site.url, next(iter(site.repos.values()))).user(login)


def _installation(app: App, installation: Installation) -> Json:
    site, account = current_site(), _account(installation.owner)
    return {
        "id": installation.id,
        "app_id": app.id,
        "app_slug": app.slug,
        "account": account,
        "target_id": account["id"],
        "target_type": account["type"],
        "repository_selection": "selected",
        "permissions": installation.permissions,
        "events": app.events,
        "single_file_name": None,
        "access_tokens_url": f"{site.api_url}/app/installations/{installation.id}/access_tokens",
        "repositories_url": f"{site.api_url}/installation/repositories",
        "html_url": f"{site.url}/settings/installations/{installation.id}",
        **times(site.now()),
        "suspended_at": stamp(site.now()) if installation.suspended else None,
        "suspended_by": account if installation.suspended else None,
    }


@blueprint.get("/api/v3/app")
def get_app() -> Any:
    app, site = calling_app(), current_site()
    owner = app.installations[0].owner if app.installations else "maintainer"
    about = {"owner": _account(owner), "client_id": app.client_id, "permissions": app.permissions, "events": app.events}
    return integration(site.url, app.id, app.slug, owner, site.now()) | about


@blueprint.get("/api/v3/users/<login>")
def get_user(login: str) -> Json:
    return {
        **_account(login),
        **times(current_site().now()),
        **dict.fromkeys(("name", "company", "blog", "location", "email", "hireable", "bio")),
        **dict.fromkeys(("public_repos", "public_gists", "followers", "following"), 0),
    }


@blueprint.get("/api/v3/app/hook/config")
def get_hook() -> Any:
    url = or_404(calling_app().webhook_url or None)
    return {"url": url, "content_type": "json", "insecure_ssl": "0", "secret": "********"}


@blueprint.get("/api/v3/app/installations")
def list_installations() -> Any:
    app = calling_app()
    return page(app.installations, lambda installation: _installation(app, installation))


@blueprint.get("/api/v3/repos/<owner>/<name>/installation")
def get_installation(owner: str, name: str) -> Any:
    app = calling_app()
    return _installation(app, or_404(app.installation_on(f"{owner}/{name}")))


@blueprint.post("/api/v3/app/installations/<int:number>/access_tokens")
def create_token(number: int) -> Any:
    site, app, terms = current_site(), calling_app(), g.exchange.body
    installation = or_404(next((installation for installation in app.installations if installation.id == number), None))
    if installation.suspended:
        raise Refusal(403, "This installation has been suspended")
    by_id = {site.repos[name].id: name for name in installation.repos}
    repos = [f"{installation.owner}/{name}" for name in terms.get("repositories", ())]
    repos += [by_id.get(repo_id, "") for repo_id in terms.get("repository_ids", ())]
    if not set(repos) <= set(installation.repos):
        why = "There is at least one repository that does not exist or is not accessible to the parent installation."
        raise Refusal(422, why)
    permissions = terms.get("permissions", installation.permissions)
    if any(installation.permissions.get(name) not in (level, "write") for name, level in permissions.items()):
        raise Refusal(422, "The permissions requested are not granted to this installation.")
    secret = site.issue_token(Token(app.login, dict(permissions), tuple(repos or installation.repos)))
    site.lagging[secret] = site.token_lag
    return {
        "token": secret,
        "expires_at": stamp(site.now() + timedelta(hours=1)),
        "permissions": {"metadata": "read", **permissions},
        "repository_selection": "selected",
    }, 201


@blueprint.get("/api/v3/installation/repositories")
def list_repositories() -> Any:
    site, token = current_site(), caller()
    if token.repos is None:
        raise Refusal(403, "You must authenticate with an installation access token to list its repositories.")
    with site.lock:
        listed = [
            Payloads(site.url, repo).repository()
            | {"open_issues_count": sum(issue.is_open for issue in repo.issues.values())}
            for repo in (site.repos[name] for name in token.repos)
        ]
    return page(listed, dict, "repositories")


@blueprint.get(f"{oidc.PATH}/.well-known/openid-configuration")
def describe_provider() -> Any:
    issuer = f"{current_site().url}{oidc.PATH}"
    return {"issuer": issuer, "jwks_uri": f"{issuer}/.well-known/jwks"}


@blueprint.get(f"{oidc.PATH}/.well-known/jwks")
def list_keys() -> Any:
    key = RSAAlgorithm.to_jwk(oidc.signing_key().public_key(), as_dict=True)
    return {"keys": [{**key, "kid": oidc.KEY_ID, "alg": "RS256", "use": "sig"}]}


@blueprint.get(f"{oidc.PATH}/request")
def issue_id_token() -> Any:
    site, token = current_site(), caller()
    if not (token.repos and token.run and (token.permissions or {}).get("id-token") == "write"):
        raise Refusal(403, "This job may not request an ID token.")
    repo = site.repos[token.repos[0]]
    audience = request.args.get("audience") or f"{site.url}/{repo.name.partition('/')[0]}"
    return {"value": oidc.signed(oidc.claims_of(site, repo, repo.run(token.run), audience))}
