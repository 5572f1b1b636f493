from pathlib import Path

import typer


def command(
    repo: str | None = typer.Option(None, metavar="OWNER/NAME", help="Default: this checkout's remote."),
    gates: bool = typer.Option(True, help="Run `setup` and the gates, in a temporary copy of this checkout."),
) -> None:
    """Find what would make the first run fail, and say how to fix it."""
    from ralph_bot.onboarding.connection import find_address
    from ralph_bot.onboarding.doctor import examine
    from ralph_bot.onboarding.doctor.report import progress, report

    folder = Path.cwd()
    if not report(examine(folder, find_address(folder, repo), gates, progress)):
        raise typer.Exit(1)
