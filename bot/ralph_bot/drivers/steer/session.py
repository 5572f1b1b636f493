"""The clients and the mirror that one `steer` process uses for one repository."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ralph_bot.config import Config
from ralph_bot.git.command import Remote
from ralph_bot.github.actions import Actions
from ralph_bot.github.client import Client
from ralph_bot.github.comments import Comments
from ralph_bot.github.pulls import Pulls
from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.github.repository import Repository
from ralph_bot.store.mirror import Mirror

# The cheapest runner ends a job after 15 minutes.
LONGEST_WAIT = 600


@dataclass
class Session:
    address: RepoAddress
    token: str
    # An empty temporary folder, which is removed after the session.
    folder: Path
    log: Callable[[str], None]
    # Gives an App's or a person's token, whose pushes and pull requests start CI. Called only when one is needed.
    push_token: Callable[[], str] | None = None
    # In a job, `steer` may wait for checks, and it needs the sweep workflow. The server has a timer for both.
    in_actions: bool = True
    # True in a job whose repository has a server, which wakes the loops when their time comes.
    has_server: bool = False
    sleep: Callable[[float], None] = time.sleep

    def __post_init__(self) -> None:
        self.client = Client(self.address, self.token, self.sleep)
        self.actions = Actions(self.client)
        self.comments = Comments(self.client)
        self.repository = Repository(self.client)
        self.mirror = Mirror(self.folder, Remote(self.address.git_url, self.token), self.sleep)
        self._started, self._waited = time.monotonic(), 0.0
        # A cache of who has write access, for the life of this process.
        self.writers: dict[str, bool] = {}
        # The configuration, once an issue has been read.
        self.last_config: Config | None = None

    @property
    def uses_schedule(self) -> bool:
        return self.in_actions and not self.has_server

    @property
    def seconds_left(self) -> float:
        """Return how much longer this job may wait for something to happen."""
        return LONGEST_WAIT - max(time.monotonic() - self._started, self._waited)

    def wait(self, seconds: float) -> None:
        self._waited += seconds
        self.sleep(seconds)

    @cached_property
    def _pusher(self) -> str:
        return self.push_token() if self.push_token else self.token

    @property
    def push_remote(self) -> Remote:
        return Remote(self.address.git_url, self._pusher)

    @cached_property
    def push_client(self) -> Client:
        return Client(self.address, self._pusher, self.sleep) if self.push_token else self.client

    @property
    def pulls(self) -> Pulls:
        return Pulls(self.push_client)
