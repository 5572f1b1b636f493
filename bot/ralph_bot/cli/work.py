import os
import signal
import sys
from pathlib import Path

import typer


def command(
    issue: int = typer.Option(..., min=1, help="The issue."),
    ticket: str = typer.Option(..., help="The id of its open ticket."),
    out: Path = typer.Option(..., help="A folder outside the work tree, for result/ and files/."),
    folder: Path = typer.Option(Path(), "--dir", help="The work tree. Its uncommitted changes are overwritten."),
    repo: str | None = typer.Option(None, metavar="OWNER/NAME", help="Default: GITHUB_REPOSITORY."),
) -> None:
    """Run one agent and the gates for one ticket. Runs in Actions."""
    from ralph_bot.github.repo_address import RepoAddress, job_token
    from ralph_bot.work.actions_job import work

    # Turn SIGTERM into an exception, so that the agent's processes are ended too.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    address = RepoAddress.from_environment(os.environ, repo)
    work(address, job_token(os.environ), issue, ticket, folder.resolve(), out.resolve())
