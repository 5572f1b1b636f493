from pathlib import Path

import typer


def command(
    folder: Path = typer.Option(Path(), "--dir", help="The checkout."),
    repo: str | None = typer.Option(None, metavar="OWNER/NAME", help="Default: the checkout's remote."),
    source: str | None = typer.Option(None, metavar="OWNER/REPO@REF", help="Ralph's actions. Default: this copy's."),
    agent: str | None = typer.Option(None, metavar="NAME", help="Default: the one whose key is in the environment."),
    agent_command: str | None = typer.Option(None, metavar="CMD", help="Any other agent, as a shell command."),
    key: list[str] | None = typer.Option(None, metavar="NAME", help="The secret that holds a model key. Repeatable."),
    app: bool = typer.Option(False, "--app", help="Create a GitHub App, so that CI runs on Ralph's pull requests."),
    server: str | None = typer.Option(None, metavar="URL", help="The Ralph server that receives the webhooks."),
    no_server: bool = typer.Option(False, "--no-server", help="Go back from a server to Actions alone."),
    yes: bool = typer.Option(False, "--yes", "-y", help="Accept the proposal and ask nothing."),
    dry_run: bool = typer.Option(False, "--dry-run", help="Show every change, and make none."),
    measure: bool = typer.Option(False, "--measure", help="Test the draft: run `setup` and the gates, confined."),
    correct: bool = typer.Option(False, "--correct", help="Also let the agent correct what fails, in one call."),
) -> None:
    """Set a repository up for Ralph, or upgrade it."""
    from ralph_bot.onboarding.init import init
    from ralph_bot.onboarding.options import Options

    keys = tuple(key or ())
    flags = {"yes": yes, "dry_run": dry_run, "measure": measure, "correct": correct}
    init(Options(folder.resolve(), repo, source, agent, agent_command, keys, app, server, no_server, **flags))
