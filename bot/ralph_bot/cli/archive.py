from pathlib import Path

import typer


def command(name: str = typer.Argument(..., help="The folder is archive/DATE-NAME, beside the plan.")) -> None:
    """File the plan and its progress under a dated folder, to make room for the next."""
    from ralph_bot.local.archive import archive
    from ralph_bot.workspace.checkout import Checkout

    print(f"The plan and its progress are filed under {archive(Checkout(Path.cwd()), name)}. Nothing was committed.")
