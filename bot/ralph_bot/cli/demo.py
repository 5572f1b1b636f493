from pathlib import Path

import typer


def command(
    repo: Path | None = typer.Option(None, metavar="DIR", help="A git repository to clone. It is never changed."),
    issue: Path | None = typer.Option(None, metavar="FILE", help="The issue: its first line is the title."),
    agent: str | None = typer.Option(None, metavar="NAME", help="A real agent, such as claude. It costs money."),
    agent_command: str | None = typer.Option(None, metavar="CMD", help="Any shell command as the agent."),
    ci: str | None = typer.Option(None, metavar="CMD", help="Run on each push to the pull request, as a check."),
    keep: Path | None = typer.Option(None, metavar="DIR", help="Keep the demo's repository and logs here."),
    as_json: bool = typer.Option(False, "--json", help="Print only the outcome, as JSON."),
    serve: bool = typer.Option(False, "--serve", help="Keep the fake GitHub running, and print its URL and tokens."),
    app: bool = typer.Option(False, "--app", help="Steer by signed webhooks, through the real `ralph serve`."),
) -> None:
    """Run the whole loop against a local fake GitHub. Exits 0 only if the pull request ends up ready."""
    from ralph_bot.fake_github.demo import run_demo
    from ralph_bot.fake_github.demo_setup import Options

    ready = run_demo(Options(repo, issue, agent, agent_command, ci, keep, as_json, serve, app))
    raise typer.Exit(0 if ready else 1)
