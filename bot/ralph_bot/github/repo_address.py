"""The address of a repository, on github.com or on Enterprise Server, and the job's token for it."""

import contextlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ralph_bot.errors import BadInput

DEFAULT_API_URL = "https://api.github.com"
DEFAULT_SERVER_URL = "https://github.com"
WORKFLOW = "ralph.yml"
RELAY_WORKFLOW = "ralph-relay.yml"
SWEEP_WORKFLOW = "ralph-sweep.yml"
BASE_WORKFLOW = "ralph-base.yml"
CHORES_WORKFLOW = "ralph-chores.yml"
OWN_WORKFLOWS = (WORKFLOW, RELAY_WORKFLOW, SWEEP_WORKFLOW, BASE_WORKFLOW, CHORES_WORKFLOW)


def job_token(env: Mapping[str, str]) -> str:
    if token := env.get("GITHUB_TOKEN") or env.get("GH_TOKEN"):
        return token
    raise BadInput("There is no token. Set GITHUB_TOKEN; the workflow that `ralph init` writes passes it in.")


def server_url(url: str) -> str:
    """Return a Ralph server's own URL from that of its /token or /webhook. It is the audience of its OIDC tokens."""
    return url.rstrip("/").removesuffix("/token").removesuffix("/webhook")


@dataclass(frozen=True)
class RepoAddress:
    repo: str
    api_url: str = DEFAULT_API_URL
    server_url: str = DEFAULT_SERVER_URL
    # The workflow run that this process is part of.
    run_id: int | None = None
    is_private: bool = False

    @classmethod
    def at(cls, repo: str, api_url: str) -> "RepoAddress":
        """Derive the server's URL from the API's. Enterprise Server has its API under /api/v3."""
        api_url = api_url.rstrip("/")
        server_url = api_url.removesuffix("/api/v3") if api_url.endswith("/api/v3") else api_url.replace("//api.", "//")
        return cls(repo, api_url, server_url)

    @classmethod
    def from_environment(cls, env: Mapping[str, str], repo: str | None = None) -> "RepoAddress":
        repo = repo or env.get("GITHUB_REPOSITORY", "")
        if not re.fullmatch(r"[\w.-]+/[\w.-]+", repo):
            raise BadInput(f"{repo!r} is not a repository. Pass --repo OWNER/NAME, or set GITHUB_REPOSITORY.")
        address = cls.at(repo, env.get("RALPH_GITHUB_API_URL") or env.get("GITHUB_API_URL") or DEFAULT_API_URL)
        server_url = env.get("RALPH_GITHUB_SERVER_URL") or env.get("GITHUB_SERVER_URL") or address.server_url
        is_private = False
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            is_private = json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes())["repository"]["private"] is True
        run_id = env.get("GITHUB_RUN_ID", "")
        return cls(repo, address.api_url, server_url.rstrip("/"), int(run_id) if run_id.isdigit() else None, is_private)

    @property
    def owner_and_name(self) -> dict[str, str]:
        """Return the repository as the variables of a GraphQL query."""
        owner, name = self.repo.split("/")
        return {"owner": owner, "name": name}

    @property
    def url(self) -> str:
        return f"{self.server_url}/{self.repo}"

    @property
    def git_url(self) -> str:
        return f"{self.url}.git"

    @property
    def graphql_url(self) -> str:
        return f"{self.api_url.removesuffix('/v3')}/graphql"
