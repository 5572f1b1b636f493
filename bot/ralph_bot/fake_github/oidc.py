"""The OIDC provider for Actions, at the address that it has on Enterprise Server."""

import time
import uuid
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jwt
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

from ralph_bot.fake_github.apps import new_key
from ralph_bot.fake_github.instance import Instance
from ralph_bot.fake_github.models import ACTIONS_LOGIN, Run, Token
from ralph_bot.fake_github.repository import Repo
from ralph_bot.fake_github.runner import Runner

PATH = "/_services/token"
KEY_ID = "sandbox"


@cache
def signing_key() -> RSAPrivateKey:
    return new_key()


def claims_of(site: Instance, repo: Repo, run: Run, audience: str) -> dict[str, Any]:
    """Return a job's claims. They use the real time, because that is what a verifier compares them with."""
    now, ref = int(time.time()), f"refs/heads/{run.branch}"
    workflow = f"{repo.name}/.github/workflows/{run.workflow}@{ref}"
    return {
        "iss": f"{site.url}{PATH}",
        "aud": audience,
        "sub": f"repo:{repo.name}:ref:{ref}",
        "jti": str(uuid.uuid4()),
        "iat": now,
        "nbf": now - 300,
        "exp": now + 300,
        "repository": repo.name,
        "repository_id": str(repo.id),
        "repository_owner": repo.name.partition("/")[0],
        "ref": ref,
        "ref_type": "branch",
        "sha": run.commit,
        "event_name": run.event,
        "run_id": str(run.id),
        "workflow_ref": workflow,
        "job_workflow_ref": workflow,
    }


def signed(claims: dict[str, Any]) -> str:
    return jwt.encode(claims, signing_key(), "RS256", headers={"kid": KEY_ID})


def grant_id_token(runner: Runner) -> None:
    """Let the steer job request OIDC tokens, as `id-token: write` does."""
    site, launch = runner.site, runner.launch

    def launch_with_grant(arguments: Sequence[str], env: Mapping[str, str], cwd: Path, log: Path) -> int:
        if arguments[0] != "steer":
            return launch(arguments, env, cwd, log)
        terms = Token(ACTIONS_LOGIN, {"id-token": "write"}, (runner.repo.name,), int(env["GITHUB_RUN_ID"]))
        grant = {
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{site.url}{PATH}/request?api-version=2.0",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": (secret := site.issue_token(terms)),
        }
        try:
            return launch(arguments, {**env, **grant}, cwd, log)
        finally:
            del site.tokens[secret]

    runner.launch = launch_with_grant
