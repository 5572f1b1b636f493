"""The server's own installation tokens, one for each repository."""

import time

from ralph_bot.github.app import SERVER_PERMISSIONS, App

# A token must outlast the task that takes it.
_MARGIN = 20 * 60


class Tokens:
    """Caches the tokens. It needs no lock, because a repository's tasks run one at a time."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._held: dict[str, tuple[str, float]] = {}

    def get(self, repo: str) -> str:
        token, good_until = self._held.get(repo, ("", 0.0))
        if time.time() >= good_until:
            grant = self._app.grant(repo, SERVER_PERMISSIONS)
            token = grant.token
            self._held[repo] = (token, time.time() + grant.lifetime - _MARGIN)
        return token

    def forget(self, repo: str) -> None:
        self._held.pop(repo, None)
