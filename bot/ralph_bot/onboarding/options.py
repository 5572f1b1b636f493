"""The options of `ralph init`."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from ralph_bot.attempt.agents.registry import AGENTS
from ralph_bot.errors import BadInput
from ralph_bot.github.repo_address import server_url

# These would let the agent's job write to GitHub.
STEER_SECRETS = ("RALPH_APP_ID", "RALPH_PRIVATE_KEY", "RALPH_PUSH_TOKEN")


@dataclass(frozen=True)
class Options:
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

    def __post_init__(self) -> None:
        if self.agent and self.agent_command:
            raise BadInput("Pass either --agent or --agent-command, not both.")
        if self.agent and self.agent not in AGENTS:
            raise BadInput(f"There is no agent called {self.agent!r}. Pass one of: {', '.join(AGENTS)}.")
        if (self.measure or self.correct) and self.dry_run:
            flag = "--correct" if self.correct else "--measure"
            raise BadInput(f"{flag} runs the gates, and --dry-run runs nothing. Pass one of them.")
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
