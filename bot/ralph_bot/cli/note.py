from pathlib import Path

import typer


def command(text: list[str] = typer.Argument(..., help="Guidance, or the answer to the agent's question.")) -> None:
    """Leave a note for the next iteration of `ralph run` in this work tree."""
    from ralph_bot.attempt.workspace.checkout import Checkout
    from ralph_bot.drivers.local.locks import is_running
    from ralph_bot.drivers.local.notes import Inbox

    checkout = Checkout(Path.cwd())
    Inbox(checkout.folder).leave(" ".join(text))
    print("Noted. The next iteration reads it." if is_running(checkout) else "Noted. The next `ralph run` reads it.")
