import json
from pathlib import Path

import typer

from ralph_bot.errors import BadInput


def command(
    repo: str | None = typer.Option(None, metavar="OWNER/NAME", help="Default: this checkout's remote."),
    since: str | None = typer.Option(None, metavar="DATE", help="Total only from this date or time, in UTC."),
    as_json: bool = typer.Option(False, "--json", help="Print JSON."),
) -> None:
    """Show what needs a person, what is ready, running and queued, and what Ralph has delivered and cost."""
    from ralph_bot.cli._remote import mirror_of
    from ralph_bot.drivers.local.terminal.report import as_document, as_text
    from ralph_bot.drivers.steer.report import gather
    from ralph_bot.github.client import Client
    from ralph_bot.loop.report.overview import parse_since
    from ralph_bot.onboarding.connection import find_address, find_token

    start = None if since is None else parse_since(since)
    address = find_address(Path.cwd(), repo)
    if (token := find_token(address)) is None:
        raise BadInput("The report needs a token to read pull requests. Run `gh auth login`, or set GH_TOKEN.")
    with mirror_of(address, token) as mirror:
        overview = gather(Client(address, token), mirror, mirror.ref_index(), start)
    print(json.dumps(as_document(overview, address.repo, address.url), indent=2) if as_json else as_text(overview))
