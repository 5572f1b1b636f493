"""Verifies the OIDC token of a steer job, and exchanges it for a token that can push to that job's repository."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import jwt
import requests
from jwt.types import Options
from pydantic import ValidationError

from ralph_bot.errors import RalphError
from ralph_bot.github.app import PUSH_PERMISSIONS, App, Grant
from ralph_bot.github.client import NotPermitted, Uncertain
from ralph_bot.github.repo_address import SWEEP_WORKFLOW, WORKFLOW, server_url
from ralph_bot.model import Model
from ralph_bot.server.settings import Settings

_KEY_LIFETIME = 3600
# Anyone can send a token that names an unknown key, and must not make the server fetch at will.
_FETCH_PAUSE = 30
_LEEWAY = 30
# `pull_request_target` too runs on the default branch, but a stranger can start it.
_EVENTS = ("workflow_dispatch", "issues", "issue_comment", "schedule")


class InvalidToken(RalphError):
    """The caller's OIDC token does not prove who it is."""


class Issuer:
    def __init__(self, url: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._url, self._clock, self._lock = url, clock, threading.Lock()
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._tried_at = self._fetched_at = -math.inf

    def verified(self, token: str) -> dict[str, Any]:
        """Verify the token and return its claims. The caller must check the audience."""
        try:
            header = jwt.get_unverified_header(token)
            if header.get("alg") != "RS256":
                raise jwt.InvalidAlgorithmError("It is not signed with RS256")
            key = self._key(header.get("kid", ""))
            options: Options = {"require": ["iss", "aud", "exp", "iat"], "verify_aud": False}
            return jwt.decode(token, key, ["RS256"], issuer=self._url, leeway=_LEEWAY, options=options)
        except jwt.PyJWTError as error:
            raise InvalidToken(
                f"The OIDC token is not valid: {str(error).rstrip('.')}. "
                "If Actions issued it, check the server's clock and its RALPH_OIDC_ISSUER."
            ) from error

    def _key(self, name: str) -> jwt.PyJWK:
        """PyJWKClient is not used: it does no discovery, and neither pauses nor keeps its keys if a fetch fails."""
        with self._lock:
            now = self._clock()
            is_fresh = name in self._keys and now - self._fetched_at < _KEY_LIFETIME
            if not is_fresh and now - self._tried_at >= _FETCH_PAUSE:
                self._tried_at = now
                with suppress(jwt.PyJWTError, OSError, ValueError, LookupError, TypeError):
                    keys = jwt.PyJWKSet(requests.get(self._keys_url, timeout=4, allow_redirects=False).json()["keys"])
                    self._keys = {key.key_id: key for key in keys if key.public_key_use in ("sig", None)}
                    self._fetched_at = now
            if name in self._keys and now - self._fetched_at < 2 * _KEY_LIFETIME:
                return self._keys[name]
            if self._fetched_at == self._tried_at:
                raise jwt.InvalidTokenError("Its signing key is unknown")
        raise Uncertain(f"The signing keys of {self._url} could not be fetched.")

    @cached_property
    def _keys_url(self) -> str:
        return str(requests.get(f"{self._url}/.well-known/openid-configuration", timeout=4).json()["jwks_uri"])


class Claims(Model):
    aud: str
    repository: str
    repository_id: int
    ref: str
    event_name: str
    workflow_ref: str
    # Differs for a job of a reusable workflow.
    job_workflow_ref: str | None = None
    run_id: str = ""


class Exchange:
    def __init__(self, settings: Settings, app: App) -> None:
        self._settings, self._app, self._issuer = settings, app, Issuer(settings.issuer)
        self._audience = server_url(settings.public_url or "")

    def identify(self, token: str) -> Claims:
        try:
            claims = Claims.model_validate(self._issuer.verified(token))
        except ValidationError as error:
            raise InvalidToken("The OIDC token lacks the claims of a workflow run.") from error
        self._audience = self._audience or server_url(self._app.webhook_url())
        if not self._audience or claims.aud != self._audience:
            raise InvalidToken(
                "The OIDC token is meant for another server. RALPH_TOKEN_URL must be the App's webhook URL with "
                "/token for /webhook; or set RALPH_PUBLIC_URL on the server to the address that workflows use."
            )
        return claims

    def grant(self, claims: Claims) -> Grant:
        name = claims.repository
        if not self._settings.allows(name):
            raise NotPermitted(f"This server does not work for the owner of {name}. Add it to RALPH_ALLOWED_OWNERS.")
        own = [f"{name}/.github/workflows/{file}@{claims.ref}" for file in (WORKFLOW, SWEEP_WORKFLOW)]
        if claims.workflow_ref not in own or claims.job_workflow_ref not in (None, claims.workflow_ref):
            raise NotPermitted(f"Only the jobs in .github/workflows/{WORKFLOW} get a token. Run `ralph init` again.")
        if claims.event_name not in _EVENTS:
            raise NotPermitted(f"A run started by `{claims.event_name}` gets no token. Remove that trigger.")
        repo = self._app.repository(name)
        if repo.id != claims.repository_id:
            raise NotPermitted(f"The run belongs to another repository than the one that is now called {name}.")
        if claims.ref != f"refs/heads/{repo.default_branch}":
            raise NotPermitted("Only runs on the default branch get a token. Start the workflow from there.")
        return self._app.grant(name, PUSH_PERMISSIONS, repo.id)
