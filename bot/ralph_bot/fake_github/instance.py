"""One instance of the fake GitHub: its clock, accounts and repositories."""

import itertools
import secrets
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from flask import Response

from ralph_bot.fake_github.models import Exchange, Token
from ralph_bot.fake_github.repository import Repo

# Sees a request, and may answer in GitHub's place.
Interceptor = Callable[[Exchange], Response | None]


class Instance:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.url = ""
        self.lock = threading.RLock()
        self.repos: dict[str, Repo] = {}
        self.tokens: dict[str, Token] = {}
        # How many of its first requests a new installation token is refused for, as on a replica that lags.
        self.token_lag = 0
        self.lagging: Counter[str] = Counter()
        self.traffic: list[Exchange] = []
        # Faults on demand: before a request is carried out, and after.
        self.before: list[Interceptor] = []
        self.after: list[Interceptor] = []
        self._ahead = timedelta()
        # Ids do not fit in 32 bits, as on GitHub.
        self._ids = itertools.count(3_000_000_001)

    @property
    def api_url(self) -> str:
        return f"{self.url}/api/v3"

    def now(self) -> datetime:
        return (datetime.now(UTC) + self._ahead).replace(microsecond=0)

    def advance(self, seconds: float) -> None:
        self._ahead += timedelta(seconds=seconds)

    def next_id(self) -> int:
        return next(self._ids)

    def issue_token(self, token: Token) -> str:
        # An installation's token holds a JWT, so it is long and has dots and dashes.
        signed = ".".join(secrets.token_urlsafe(size) for size in (27, 180, 64))
        secret = f"ghp_{secrets.token_hex(18)}" if token.permissions is None else f"ghs_1_{signed}"
        self.tokens[secret] = token
        return secret

    def identify(self, secret: str) -> Token | None:
        token = self.tokens.get(secret)
        if token and self.lagging[secret]:
            self.lagging[secret] -= 1
            return replace(token, repos=())
        return token

    def create_repo(self, name: str, default_branch: str = "main") -> Repo:
        repo = self.repos[name] = Repo(name, self.folder / f"{name}.git", default_branch, self.now, self.next_id)
        return repo
