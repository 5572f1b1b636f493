"""The clients and the mirror that one `steer` process uses for one repository."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from ralph_bot.config import Config
from ralph_bot.git.command import Remote
from ralph_bot.github.actions import Actions
from ralph_bot.github.client import Client, GitHubError, NotPermitted
from ralph_bot.github.comments import Comments
from ralph_bot.github.pulls import Pulls
from ralph_bot.github.repo_address import SWEEP_WORKFLOW, RepoAddress
from ralph_bot.github.repository import Repository
from ralph_bot.store.mirror import Mirror
from ralph_bot.store.ref_index import RefIndex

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
        self.next_chore_at: datetime | None = None
        # The refs as they were last read. Whatever moves a ref, or waits for others to, sets this to None.
        self.known_refs: RefIndex | None = None

    @property
    def refs(self) -> RefIndex:
        return self.known_refs or self.read_refs()

    def read_refs(self) -> RefIndex:
        self.known_refs = self.mirror.ref_index()
        return self.known_refs

    def update_record(self, subject: str, **changes: object) -> None:
        """Change the repository's record, provided that nobody has since the refs were read."""
        self.mirror.swap(self.mirror.record_move(self.refs, self.refs.record.model_copy(update=changes), subject))

    @contextmanager
    def logging_refusal(self, consequence: str, kind: type[GitHubError] = GitHubError) -> Iterator[None]:
        """Continue without a request that GitHub refuses. Only a person can end a refusal, so nothing repeats it."""
        try:
            yield
        except kind as error:
            if not error.is_refusal:
                raise
            self.log(f"{consequence} {error}")

    def enable_sweep(self) -> None:
        # The dispatch needs the same permission, and its refusal gets a comment.
        with self.logging_refusal("The sweep could not be enabled.", NotPermitted):
            self.actions.set_enabled(SWEEP_WORKFLOW, True)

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
    def push_remote(self) -> Remote:
        return Remote(self.address.git_url, self.push_token() if self.push_token else self.token)

    @cached_property
    def push_client(self) -> Client:
        return Client(self.address, self.push_remote.token, self.sleep) if self.push_token else self.client

    @property
    def pulls(self) -> Pulls:
        return Pulls(self.push_client)
