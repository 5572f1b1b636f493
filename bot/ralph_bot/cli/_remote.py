"""Opens a repository on GitHub for the commands that read Ralph's refs."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ralph_bot.errors import RalphError
from ralph_bot.git.command import GitError, Remote
from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.store.mirror import Mirror


@contextmanager
def mirror_of(address: RepoAddress, token: str | None) -> Iterator[Mirror]:
    with tempfile.TemporaryDirectory(prefix="ralph-") as scratch:
        try:
            yield Mirror(Path(scratch), Remote(address.git_url, token or ""))
        except GitError as error:
            advice = "Check its name and your token's access."
            raise RalphError(f"{address.repo} cannot be read. {advice}\n{error}") from error
