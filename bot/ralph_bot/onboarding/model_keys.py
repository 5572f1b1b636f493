"""Which agent a repository is set up for, and which model keys its work job gets."""

from collections.abc import Mapping, Sequence

from ralph_bot.attempt.agents.registry import AGENTS, KEY_NAMES
from ralph_bot.config import Config
from ralph_bot.errors import BadInput
from ralph_bot.onboarding.options import Options


def agent_setting(options: Options, env: Mapping[str, str]) -> dict[str, str | list[str]]:
    """Return the settings for the agent. The default is the first agent whose key is in the environment."""
    if options.agent_command:
        own = [name for name in options.keys if name not in KEY_NAMES]
        return {"agent_command": options.agent_command, **({"agent_secrets": own} if own else {})}
    return {"agent": options.agent or _agent_with(options.keys or [name for name in env if env[name]])}


def model_keys(options: Options, config: Config, wired: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """Return the keys for the work job, one for each agent. `wired` has those that the workflow passes now."""
    present = [name for name in wired if name in KEY_NAMES]
    if options.keys:
        return list(dict.fromkeys([*options.keys, *config.agent_secrets]))
    agents = list(config.allowed_agents)
    # Nothing says which keys a command reads, or which agent `auto` is meant to find.
    keys = present if (config.agent_command or config.agent == "auto") and not options.agent_command else []
    if not config.agent_command:
        candidates = present or [name for name in env if env[name]]
        agents.insert(0, _agent_with(candidates) if config.agent == "auto" else config.agent)
    for agent in agents:
        if agent not in AGENTS:
            raise BadInput(f"The configuration names the agent {agent!r}. Use one of: {', '.join(AGENTS)}.")
        if agent == "copilot" and config.copilot_uses_job_token:
            continue
        known = AGENTS[agent].key_names
        usual = next((name for name in known if env.get(name)), known[0])
        keys = [*keys, *([name for name in present if name in known] or [usual])]
    return list(dict.fromkeys([*keys, *config.agent_secrets]))


def _agent_with(variables: Sequence[str]) -> str:
    return next((name for name, agent in AGENTS.items() if set(agent.key_names) & set(variables)), next(iter(AGENTS)))
