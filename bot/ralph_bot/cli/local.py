"""The commands that work on a plan in this checkout."""

import json
from pathlib import Path

import typer

from ralph_bot.cli.remote import statuses_on_github
from ralph_bot.errors import BadInput

commands = typer.Typer()


@commands.command()
def prd(
    idea: str = typer.Argument(..., help="What to build, in a sentence or a page."),
    specs: bool = typer.Option(False, "--specs", help="Also write specs/ and a risk-first IMPLEMENTATION_PLAN.md."),
    assume: bool = typer.Option(False, "--assume", help="Ask nothing: the agent lists its assumptions in the PRD."),
    agent: str | None = typer.Option(None, metavar="NAME", help="An agent that Ralph knows, such as claude."),
    agent_command: str | None = typer.Option(None, metavar="CMD", help="Any shell command as the agent."),
) -> None:
    """Turn an idea into tasks/prd-NAME.md, after the agent has asked what it needs to know."""
    _check_agent_flags(agent, agent_command)
    from ralph_bot.drivers.local.settings import Flags, read_settings
    from ralph_bot.onboarding.prd.interview import write_prd

    root = project_root()
    config = read_settings(root, Flags(agent=agent, agent_command=agent_command)).config
    write_prd(root, config, idea, specs, ask=not assume)


@commands.command()
def plan(
    file: Path = typer.Argument(..., help="A plan in Markdown, JSON, JSON Lines or YAML, or - for standard input."),
    as_json: bool = typer.Option(False, "--json", help="Print the plan as prd.json."),
    output: Path | None = typer.Option(None, "--output", "-o", help="Write prd.json here."),
    force: bool = typer.Option(False, "--force", help="Let -o replace a file that differs."),
    agent: str | None = typer.Option(
        None, help="The agent that plans prose and adds missing criteria. `auto` is the configured one."
    ),
) -> None:
    """Read a plan and show its stories. Exits 2 for invalid input, and 3 for prose that needs --agent."""
    from ralph_bot.cli._plan_files import convert

    convert(project_root(), file, as_json, output, force, agent)


@commands.command()
def validate(
    files: list[Path] = typer.Argument(None, help="Plans or a configuration file. Default: those of this repository."),
    config: Path | None = typer.Option(None, help="The configuration file, in place of this repository's."),
) -> None:
    """Check the configuration and the plan. Exits 2 on an error; warnings leave the status at 0."""
    from ralph_bot.cli._plan_files import check

    check(project_root(), files or [], config)


@commands.command()
def run(
    plan: Path | None = typer.Argument(None, help="Default: prd.json, IMPLEMENTATION_PLAN.md, PROMPT.md or the like."),
    max_iterations: int | None = typer.Option(None, min=1, metavar="N", help="Run at most N iterations."),
    once: bool = typer.Option(False, "--once", help="Run one iteration."),
    config: Path | None = typer.Option(None, metavar="PATH", help="Default: .ralph/config.toml or ralph.json."),
    agent: str | None = typer.Option(None, metavar="NAME", help="An agent that Ralph knows, such as claude."),
    agent_command: str | None = typer.Option(None, metavar="CMD", help="Any shell command as the agent."),
    dry_run: bool = typer.Option(False, "--dry-run", help="Print the next prompt, and start no agent."),
) -> None:
    """Work through a plan in this checkout. Exits 0 when it is complete, and 1 if the loop stops earlier."""
    _check_agent_flags(agent, agent_command)
    if once and max_iterations not in (None, 1):
        raise BadInput("Give either --once or --max-iterations, not both.")
    from ralph_bot.drivers.local.run import print_next_prompt, run
    from ralph_bot.drivers.local.settings import Flags

    flags = Flags(plan, config, 1 if once else max_iterations, agent, agent_command)
    raise typer.Exit((print_next_prompt if dry_run else run)(Path.cwd(), flags))


@commands.command()
def status(
    plan: Path | None = typer.Argument(None, help="Default: the plan that was last run here, or that `run` finds."),
    verbose: bool = typer.Option(False, "--verbose", "-v", help="Also show criteria, notes and every iteration."),
    as_json: bool = typer.Option(False, "--json", help="Print JSON."),
    repo: str | None = typer.Option(None, metavar="OWNER/NAME", help="Show the loops of this repository on GitHub."),
    issue: int | None = typer.Option(None, min=1, metavar="N", help="Show only this issue's loop on GitHub."),
) -> None:
    """Show the progress of the loop in this work tree, or of the loops on GitHub."""
    from ralph_bot.drivers.local.status import local_status

    if repo is None and issue is None:
        reports = [local_status(Path.cwd(), plan)]
    elif plan:
        raise BadInput("Give either a plan file or --repo and --issue, not both.")
    else:
        reports = statuses_on_github(repo, issue)
    is_list = repo is not None and issue is None
    if as_json:
        documents = [report.document(verbose) for report in reports]
        print(json.dumps(documents if is_list else documents[0], indent=2))
    else:
        texts = [report.text(verbose, with_stories=verbose or not is_list) for report in reports]
        print("\n\n".join(texts) or f"Ralph has no loop in {repo}. Label an issue `ralph` to start one.")


@commands.command()
def note(text: list[str] = typer.Argument(..., help="Guidance, or the answer to the agent's question.")) -> None:
    """Leave a note for the next iteration of `ralph run` in this work tree."""
    from ralph_bot.attempt.workspace.checkout import Checkout
    from ralph_bot.drivers.local.locks import is_running
    from ralph_bot.drivers.local.notes import NoteFiles

    folder = Checkout(Path.cwd()).folder
    NoteFiles(folder).leave(" ".join(text))
    print("Noted. The next iteration reads it." if is_running(folder) else "Noted. The next `ralph run` reads it.")


@commands.command()
def archive(name: str = typer.Argument(..., help="The folder is archive/DATE-NAME, beside the plan.")) -> None:
    """Move the plan and its progress to a dated folder, to make room for the next plan."""
    from ralph_bot.attempt.workspace.checkout import Checkout
    from ralph_bot.drivers.local.archive import archive as move_away

    folder = move_away(Checkout(Path.cwd()), name)
    print(f"The plan and its progress were moved to {folder}. Nothing was committed.")


def project_root() -> Path:
    start = Path.cwd().resolve()
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), start)


def _check_agent_flags(agent: str | None, agent_command: str | None) -> None:
    if any(value is not None and not value.strip() for value in (agent, agent_command)):
        raise BadInput("--agent or --agent-command is empty. Give it a value, or leave it out.")
    if agent and agent_command:
        raise BadInput("Give either --agent or --agent-command, not both.")
