"""The commands that try Ralph out, set it up and check the set-up."""

from pathlib import Path

import typer

from ralph_bot.cli.local import project_root

commands = typer.Typer()
skill_commands = typer.Typer(help="Agent Skills that teach a coding agent to use Ralph.", no_args_is_help=True)
commands.add_typer(skill_commands, name="skills")


@commands.command()
def demo(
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
    from ralph_bot.fake_github.demo_setup import DemoOptions

    ready = run_demo(DemoOptions(repo, issue, agent, agent_command, ci, keep, as_json, serve, app))
    raise typer.Exit(0 if ready else 1)


@commands.command()
def init(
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


@commands.command()
def doctor(
    repo: str | None = typer.Option(None, metavar="OWNER/NAME", help="Default: this checkout's remote."),
    gates: bool = typer.Option(True, help="Run `setup` and the gates, in a temporary copy of this checkout."),
    live: bool = typer.Option(False, "--live", help="Also run the installed workflow once, with no model."),
    yes: bool = typer.Option(False, "--yes", "-y", help="Start the self-test without asking."),
    as_json: bool = typer.Option(False, "--json", help="Print a redacted report for a bug report."),
) -> None:
    """Find what would make the first run fail, and say how to fix it."""
    from ralph_bot.onboarding.doctor.command import doctor as examine

    raise typer.Exit(examine(Path.cwd(), repo, runs_gates=gates, live=live, yes=yes, as_json=as_json))


@commands.command()
def serve(
    host: str = typer.Option("127.0.0.1", envvar="RALPH_HOST", metavar="H", help="The address to listen on."),
    port: int = typer.Option(8080, envvar="RALPH_PORT", metavar="P", min=0, max=65535, help="Port; 0 for a free one."),
) -> None:
    """Run the GitHub App's server.

    It needs RALPH_APP_ID, RALPH_PRIVATE_KEY (or RALPH_PRIVATE_KEY_FILE), RALPH_WEBHOOK_SECRET and
    RALPH_GITHUB_API_URL.
    """
    from ralph_bot.server.settings import load_settings
    from ralph_bot.server.wsgi import serve

    serve(load_settings(), host, port)


@skill_commands.command()
def install(
    agent: str | None = typer.Option(None, metavar="NAME", help="Install only for this agent. Default: all."),
    everywhere: bool = typer.Option(False, "--global", help="Install in your home folder, for every project."),
    force: bool = typer.Option(False, "--force", help="Replace skills of the same names that differ."),
) -> None:
    """Install three skills: write a PRD, convert it, and run it or file it as an issue."""
    from ralph_bot.onboarding import skills

    for path, is_new in skills.install(agent, None if everywhere else project_root(), force).items():
        typer.echo(f"{'Wrote' if is_new else 'Up to date:'} {path}")
