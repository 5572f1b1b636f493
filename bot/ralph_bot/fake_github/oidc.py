"""The OIDC provider for Actions, at the address that it has on Enterprise Server."""

import threading
import time
import uuid
from functools import cache

import jwt
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from flask import request
from jwt.algorithms import RSAAlgorithm

from ralph_bot.fake_github.instance import Instance, Repo
from ralph_bot.fake_github.models import Refusal, WorkflowRun, new_key
from ralph_bot.fake_github.payloads import Json
from ralph_bot.fake_github.routing import Routes, caller, current_site

route = Routes(__name__)
PATH = "/_services/token"
KEY_ID = "sandbox"
_first_key, _KEY_LOCK = cache(new_key), threading.Lock()


def signing_key() -> RSAPrivateKey:
    """Two jobs can ask at once, and without the lock each would make a key of its own."""
    with _KEY_LOCK:
        return _first_key()


def claims_of(site: Instance, repo: Repo, run: WorkflowRun, audience: str) -> Json:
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


def signed(claims: Json) -> str:
    return jwt.encode(claims, signing_key(), "RS256", headers={"kid": KEY_ID})


@route.get(f"{PATH}/.well-known/openid-configuration")
def describe_provider() -> Json:
    issuer = f"{current_site().url}{PATH}"
    return {"issuer": issuer, "jwks_uri": f"{issuer}/.well-known/jwks"}


@route.get(f"{PATH}/.well-known/jwks")
def list_keys() -> Json:
    key = RSAAlgorithm.to_jwk(signing_key().public_key(), as_dict=True)
    return {"keys": [{**key, "kid": KEY_ID, "alg": "RS256", "use": "sig"}]}


@route.get(f"{PATH}/request")
def issue_id_token() -> Json:
    site, token = current_site(), caller()
    if not (token.repos and token.run and (token.permissions or {}).get("id-token") == "write"):
        raise Refusal(403, "This job may not request an ID token.")
    repo = site.repos[token.repos[0]]
    audience = request.args.get("audience") or f"{site.url}/{repo.name.partition('/')[0]}"
    return {"value": signed(claims_of(site, repo, repo.run(token.run), audience))}
