import os
from pathlib import Path

import typer

from ralph_bot.cli._files import project_root

command = typer.Typer(help="Agent Skills that teach a coding agent to use Ralph.", no_args_is_help=True)


@command.command()
def install(
    agent: str | None = typer.Option(None, metavar="NAME", help="Install only for this agent. Default: all."),
    everywhere: bool = typer.Option(False, "--global", help="Install in your home folder, for every project."),
    force: bool = typer.Option(False, "--force", help="Replace skills of the same names that differ."),
) -> None:
    """Install three skills: write a PRD, convert it, and run it or file it as an issue."""
    from ralph_bot.onboarding.skills import installer

    root = project_root(Path.cwd())
    folders = installer.home_folders(agent, os.environ) if everywhere else installer.folders(agent, root)
    for path, is_new in installer.install(folders, force).items():
        typer.echo(f"{'Wrote' if is_new else 'Up to date:'} {path}")
