import json
from pathlib import Path

import typer

from ralph_bot.errors import BadInput


def command(
    plan: Path | None = typer.Argument(None, help="Default: the plan that was last run here, or that `run` finds."),
    verbose: bool = typer.Option(False, "--verbose", "-v", help="Also show criteria, notes and every iteration."),
    as_json: bool = typer.Option(False, "--json", help="Print JSON."),
    repo: str | None = typer.Option(None, metavar="OWNER/NAME", help="Show the loops of this repository on GitHub."),
    issue: int | None = typer.Option(None, min=1, metavar="N", help="Show only this issue's loop on GitHub."),
) -> None:
    """Show the progress of the loop in this work tree, or of the loops on GitHub."""
    from ralph_bot.drivers.local.status import local_report, remote_reports

    if repo is None and issue is None:
        reports = [local_report(Path.cwd(), plan)]
    elif plan:
        raise BadInput("Give either a plan file or --repo and --issue, not both.")
    else:
        from ralph_bot.git.command import Remote
        from ralph_bot.onboarding.connection import find_address, find_token

        address = find_address(Path.cwd(), repo)
        reports = remote_reports(address.repo, address.url, Remote(address.git_url, find_token(address) or ""), issue)
    is_list = repo is not None and issue is None
    if as_json:
        documents = [report.document(verbose) for report in reports]
        print(json.dumps(documents if is_list else documents[0], indent=2))
    else:
        texts = [report.text(verbose, with_stories=verbose or not is_list) for report in reports]
        print("\n\n".join(texts) or f"Ralph has no loop in {repo}. Label an issue `ralph` to start one.")
