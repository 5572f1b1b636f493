from pathlib import Path

import typer


def command(
    repo: str | None = typer.Option(None, metavar="OWNER/NAME", help="Default: this checkout's remote."),
    gates: bool = typer.Option(True, help="Run `setup` and the gates, in a temporary copy of this checkout."),
    live: bool = typer.Option(False, "--live", help="Also run the installed workflow once, with no model."),
    yes: bool = typer.Option(False, "--yes", "-y", help="Start the self-test without asking."),
    as_json: bool = typer.Option(False, "--json", help="Print a redacted report for a bug report."),
) -> None:
    """Find what would make the first run fail, and say how to fix it."""
    from ralph_bot.onboarding.doctor.command import Options, doctor

    raise typer.Exit(doctor(Path.cwd(), Options(repo, gates, live, yes, as_json)))
