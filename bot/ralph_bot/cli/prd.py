from pathlib import Path

import typer

from ralph_bot.cli._files import project_root
from ralph_bot.errors import BadInput


def command(
    idea: str = typer.Argument(..., help="What to build, in a sentence or a page."),
    specs: bool = typer.Option(False, "--specs", help="Also write specs/ and a risk-first IMPLEMENTATION_PLAN.md."),
    assume: bool = typer.Option(False, "--assume", help="Ask nothing: the agent lists its assumptions in the PRD."),
    agent: str | None = typer.Option(None, metavar="NAME", help="An agent that Ralph knows, such as claude."),
    agent_command: str | None = typer.Option(None, metavar="CMD", help="Any shell command as the agent."),
) -> None:
    """Turn an idea into tasks/prd-NAME.md, after the agent has asked what it needs to know."""
    if agent and agent_command:
        raise BadInput("Give either --agent or --agent-command, not both.")
    from ralph_bot.drivers.local.settings import Flags, read_settings
    from ralph_bot.onboarding.prd.interview import write_prd

    root = project_root(Path.cwd())
    config = read_settings(root, Flags(agent=agent, agent_command=agent_command)).config
    write_prd(root, config, idea, specs, ask=not assume)
