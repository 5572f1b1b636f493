from pathlib import Path

import typer

from ralph_bot.errors import BadInput


def command(
    plan: Path | None = typer.Argument(None, help="Default: prd.json, IMPLEMENTATION_PLAN.md, PROMPT.md or the like."),
    max_iterations: int | None = typer.Option(None, min=1, metavar="N", help="Run at most N iterations."),
    once: bool = typer.Option(False, "--once", help="Run one iteration."),
    config: Path | None = typer.Option(None, metavar="PATH", help="Default: .ralph/config.toml or ralph.json."),
    agent: str | None = typer.Option(None, metavar="NAME", help="An agent that Ralph knows, such as claude."),
    agent_command: str | None = typer.Option(None, metavar="CMD", help="Any shell command as the agent."),
    dry_run: bool = typer.Option(False, "--dry-run", help="Print the next prompt, and start no agent."),
) -> None:
    """Work through a plan in this checkout. Exits 0 when it is complete, and 1 if the loop stops earlier."""
    if any(value is not None and not value.strip() for value in (agent, agent_command)):
        raise BadInput("--agent or --agent-command is empty. Give it a value, or leave it out.")
    if agent and agent_command:
        raise BadInput("Give either --agent or --agent-command, not both.")
    if once and max_iterations not in (None, 1):
        raise BadInput("Give either --once or --max-iterations, not both.")
    from ralph_bot.drivers.local.run import print_next_prompt, run
    from ralph_bot.drivers.local.settings import Flags

    flags = Flags(plan, config, 1 if once else max_iterations, agent, agent_command)
    raise typer.Exit((print_next_prompt if dry_run else run)(Path.cwd(), flags))
