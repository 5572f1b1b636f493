"""The agents that Ralph knows, and the choice among them."""

from collections.abc import Mapping

from ralph_bot.agents.claude import Claude
from ralph_bot.agents.command import CommandAgent
from ralph_bot.agents.protocol import Agent
from ralph_bot.config import Config
from ralph_bot.errors import BadInput

AGENTS: dict[str, Agent] = {"claude": Claude()}
# Every variable that can hold a model key.
KEY_NAMES: tuple[str, ...] = ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN")


def choose_agent(config: Config, env: Mapping[str, str], label: str | None = None) -> Agent:
    """`label` is the issue's own choice. Raises BadInput, naming the fix, if there is no usable agent."""
    if config.agent_command and not label:
        return CommandAgent(config.agent_command)
    name = label or config.agent
    if name == "auto":
        return AGENTS["claude"]
    if name not in AGENTS:
        raise BadInput(f"There is no agent called {name!r}. Set `agent` to one of: auto, {', '.join(AGENTS)}.")
    return AGENTS[name]
