"""Verifies that an OIDC token was signed by GitHub Actions, and is in date."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any

import jwt
import requests

from ralph_bot.errors import RalphError
from ralph_bot.github.client import Uncertain

_KEYS_LAST = 3600
# Anyone can send a token that names an unknown key, and must not make the server fetch at will.
_FETCH_PAUSE = 30
_LEEWAY = 30


class InvalidToken(RalphError):
    """The caller has not shown who it is."""


class Issuer:
    def __init__(self, url: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._url, self._clock, self._lock = url, clock, threading.Lock()
        self._keys: dict[str, jwt.PyJWK] = {}
        self._fetched = self._tried = -math.inf

    def verified(self, token: str) -> dict[str, Any]:
        """The claims. The audience is left for the caller to check."""
        try:
            header = jwt.get_unverified_header(token)
            if header.get("alg") != "RS256":
                raise jwt.InvalidAlgorithmError("It is not signed with RS256")
            return jwt.decode(
                token,
                self._key(header.get("kid", "")).key,
                ["RS256"],
                issuer=self._url,
                leeway=_LEEWAY,
                options={"require": ["iss", "aud", "exp", "iat"], "verify_aud": False},
            )
        except jwt.PyJWTError as error:
            raise InvalidToken(
                f"The OIDC token is not valid: {str(error).rstrip('.')}. "
                "If Actions issued it, check the server's clock and its RALPH_OIDC_ISSUER."
            ) from error

    def _key(self, name: str) -> jwt.PyJWK:
        with self._lock:
            now = self._clock()
            wanted = name not in self._keys or now - self._fetched > _KEYS_LAST
            if wanted and now - self._tried > _FETCH_PAUSE:
                self._tried = now
                if keys := self._fetch():
                    self._keys, self._fetched = keys, now
            if name in self._keys and now - self._fetched <= 2 * _KEYS_LAST:
                return self._keys[name]
            if self._fetched < self._tried:
                raise Uncertain(f"The signing keys of {self._url} could not be fetched.")
        raise jwt.InvalidTokenError("Its signing key is unknown")

    def _fetch(self) -> dict[str, jwt.PyJWK]:
        try:
            provider = requests.get(f"{self._url}/.well-known/openid-configuration", timeout=4).json()
            found = jwt.PyJWKSet.from_dict(requests.get(provider["jwks_uri"], timeout=4).json())
        except (requests.RequestException, jwt.PyJWTError, LookupError, TypeError, AttributeError):
            return {}
        return {key.key_id: key for key in found.keys if key.key_id and key.key_type == "RSA"}
