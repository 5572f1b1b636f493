from pathlib import Path

import typer


def command(name: str = typer.Argument(..., help="The folder is archive/DATE-NAME, beside the plan.")) -> None:
    """Move the plan and its progress to a dated folder, to make room for the next plan."""
    from ralph_bot.attempt.workspace.checkout import Checkout
    from ralph_bot.drivers.local.archive import archive

    print(f"The plan and its progress were moved to {archive(Checkout(Path.cwd()), name)}. Nothing was committed.")
