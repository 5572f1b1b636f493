"""The commands of the two jobs in Actions."""

import os
import tempfile
from pathlib import Path

import typer

from ralph_bot.errors import BadInput

commands = typer.Typer()


@commands.command()
def steer(
    issue: int | None = typer.Option(None, min=1, help="The issue, or Ralph's pull request for it."),
    sweep: bool = typer.Option(False, "--sweep", help="Steer every active loop."),
    repo: str | None = typer.Option(None, metavar="OWNER/NAME", help="Default: GITHUB_REPOSITORY."),
) -> None:
    """Read an issue from GitHub, decide the next step, record it and start it. Runs in Actions."""
    from ralph_bot.drivers.steer import scheduler
    from ralph_bot.drivers.steer.identity import push_token_source
    from ralph_bot.drivers.steer.session import Session
    from ralph_bot.github.repo_address import RepoAddress, job_token
    from ralph_bot.onboarding.doctor.self_test.request import is_self_test
    from ralph_bot.text.messages.comments import status_text
    from ralph_bot.text.sanitize.escape import own_log_line

    if (issue is None) != sweep:
        raise BadInput("Pass either --issue NUMBER or --sweep.")
    address = RepoAddress.from_environment(os.environ, repo)
    with tempfile.TemporaryDirectory(prefix="ralph-") as folder:
        token, push = job_token(os.environ), push_token_source(os.environ, address)
        session = Session(address, token, Path(folder), lambda text: print(own_log_line(text), flush=True), push)
        session.has_server = bool(os.environ.get("RALPH_TOKEN_URL", "").strip())
        if issue and is_self_test(issue):
            from ralph_bot.onboarding.doctor.self_test.steer_job import steer_self_test

            session.log(steer_self_test(session, issue))
            return
        if issue is None:
            scheduler.sweep(session)
        view = None if issue is None else scheduler.wake(session, issue)
    line = f"#{view.state.issue} is {view.state.status}." if view else f"#{issue} has no loop." if issue else "Swept."
    session.log(line)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(summary, "a", encoding="utf-8") as file:
            print(status_text(view) if view else line, file=file)


@commands.command()
def work(
    issue: int = typer.Option(..., min=1, help="The issue."),
    ticket: str = typer.Option(..., help="The id of its open ticket."),
    out: Path = typer.Option(..., help="A folder outside the work tree, for result/ and files/."),
    folder: Path = typer.Option(Path(), "--dir", help="The work tree. Its uncommitted changes are overwritten."),
    repo: str | None = typer.Option(None, metavar="OWNER/NAME", help="Default: GITHUB_REPOSITORY."),
) -> None:
    """Run one agent and the gates for one ticket. Runs in Actions."""
    from ralph_bot.attempt.execution.interrupts import Interrupted, interruptible
    from ralph_bot.drivers.work.actions_job import WorkJob
    from ralph_bot.github.repo_address import RepoAddress, job_token
    from ralph_bot.onboarding.doctor.self_test.request import is_self_test
    from ralph_bot.onboarding.doctor.self_test.work_job import SelfTestJob

    address, job = RepoAddress.from_environment(os.environ, repo), SelfTestJob if is_self_test(issue) else WorkJob
    try:
        with interruptible():
            job(address, job_token(os.environ), issue, ticket, folder.resolve(), out.resolve()).run()
    except Interrupted as interruption:
        raise SystemExit(interruption.exit_code) from None
