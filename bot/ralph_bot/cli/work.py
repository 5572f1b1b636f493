import os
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
    from ralph_bot.attempt.execution.interrupts import Interrupted, interruptible
    from ralph_bot.drivers.work.actions_job import work
    from ralph_bot.github.repo_address import RepoAddress, job_token

    address = RepoAddress.from_environment(os.environ, repo)
    try:
        with interruptible():
            work(address, job_token(os.environ), issue, ticket, folder.resolve(), out.resolve())
    except Interrupted as interruption:
        raise SystemExit(interruption.exit_code) from None
