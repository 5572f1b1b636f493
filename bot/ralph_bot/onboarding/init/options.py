"""The options of `ralph init`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from ralph_bot.attempt.agents.registry import AGENTS, KEY_NAMES
from ralph_bot.config import Config
from ralph_bot.errors import BadInput
from ralph_bot.github.repo_address import server_url

# These would let the agent's job write to GitHub.
STEER_SECRETS = ("RALPH_APP_ID", "RALPH_PRIVATE_KEY", "RALPH_PUSH_TOKEN")


@dataclass(frozen=True)
class InitOptions:
    folder: Path
    repo: str | None = None
    source: str | None = None
    agent: str | None = None
    agent_command: str | None = None
    keys: tuple[str, ...] = ()
    app: bool = False
    server: str | None = None
    no_server: bool = False
    yes: bool = False
    dry_run: bool = False
    measure: bool = False
    correct: bool = False
    local: bool = False

    def __post_init__(self) -> None:
        if self.agent and self.agent_command:
            raise BadInput("Pass either --agent or --agent-command, not both.")
        if self.agent and self.agent not in AGENTS:
            raise BadInput(f"There is no agent called {self.agent!r}. Pass one of: {', '.join(AGENTS)}.")
        if (self.measure or self.correct) and self.dry_run:
            flag = "--correct" if self.correct else "--measure"
            raise BadInput(f"{flag} runs the gates, and --dry-run runs nothing. Pass one of them.")
        if self.local and (self.repo or self.source or self.app or self.server or self.no_server):
            raise BadInput("--local sets nothing up on GitHub. Leave out --repo, --source, --app and the server.")
        if self.server and self.no_server:
            raise BadInput("Pass either --server or --no-server, not both.")
        if self.server and not _is_server_url(self.server):
            raise BadInput("--server takes the https address of a Ralph server, such as https://ralph.example.com.")
        for name in self.keys:
            check_secret_name(name, "--key")

    @property
    def token_url(self) -> str | None:
        return f"{server_url(self.server)}/token" if self.server else None


def check_secret_name(name: str, origin: str) -> None:
    # The message does not quote the name, because the user may have passed the secret itself.
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name) or name.startswith("GITHUB_"):
        raise BadInput(
            f"{origin} takes a secret's name, such as NPM_TOKEN, and not its value. "
            "Use capitals, digits and underscores, and do not start with GITHUB_."
        )
    if name in STEER_SECRETS:
        raise BadInput(f"{origin} names {name}, with which the agent could write to GitHub. Remove it.")


def _is_server_url(url: str) -> bool:
    if not re.fullmatch(r"https?://[\w.-]+(:\d+)?(/[\w./~-]*)?", url, re.ASCII):
        return False
    return url.startswith("https:") or urlsplit(url).hostname in ("localhost", "127.0.0.1")


def agent_setting(options: InitOptions, env: Mapping[str, str]) -> dict[str, str | list[str]]:
    """Return the settings for the agent. The default is the first agent whose key is in the environment."""
    if options.agent_command:
        own = [name for name in options.keys if name not in KEY_NAMES]
        return {"agent_command": options.agent_command, **({"agent_secrets": own} if own else {})}
    # On a laptop the agent is the one that is installed, and it may have a login in place of a key.
    default = "auto" if options.local else _agent_with(options.keys or [name for name in env if env[name]])
    return {"agent": options.agent or default}


def model_keys(options: InitOptions, config: Config, wired: Sequence[str], env: Mapping[str, str]) -> list[str]:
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
