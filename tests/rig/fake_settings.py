"""What only `init` and `doctor` ask of the fake GitHub: labels, secrets and settings, and cleaning up."""

import base64
import hashlib
import re
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from flask import request
from nacl.exceptions import CryptoError
from nacl.public import PrivateKey, SealedBox

from ralph_bot.fake_github.instance import Repo
from ralph_bot.fake_github.models import Refusal, Token, invalid, or_404
from ralph_bot.fake_github.payloads import Json, Payloads, times
from ralph_bot.fake_github.routing import Routes

route = Routes(__name__)


@dataclass
class Policy:
    """Holds settings that are reported as GitHub would report them, and are not enforced."""

    # all, local_only or selected.
    allowed_actions: str = "all"
    allowed_patterns: list[str] = field(default_factory=list)
    requires_pins: bool = False
    # Actions policies, each with its `name`, `enforcement`, `rules` and perhaps `conditions`.
    triggers: list[Json] = field(default_factory=list)
    organization_secrets: list[str] = field(default_factory=list)


_POLICIES: WeakKeyDictionary[Repo, Policy] = WeakKeyDictionary()


def policy_of(repo: Repo) -> Policy:
    return _POLICIES.setdefault(repo, Policy())


def _for_admins(repo: Repo, by: Token) -> Policy:
    if by.permissions is not None:
        repo.require(by, "administration", "read")
    elif repo.roles.get(by.login) != "admin":
        raise Refusal(403, "Must have admin rights to Repository.")
    return policy_of(repo)


@route("GET actions/permissions")
def get_permissions(repo: Repo, by: Token) -> Json:
    policy = _for_admins(repo, by)
    return {"enabled": True, "sha_pinning_required": policy.requires_pins, "allowed_actions": policy.allowed_actions}


@route("GET actions/permissions/access")
def get_access(repo: Repo, by: Token) -> Json:
    _for_admins(repo, by)
    if not repo.settings.private:
        raise Refusal(422, "Access policy only applies to internal and private repositories.")
    return {"access_level": repo.settings.shares_actions_with}


@route("GET actions/permissions/selected-actions")
def get_allowed_actions(repo: Repo, by: Token) -> Json:
    patterns = _for_admins(repo, by).allowed_patterns
    return {"github_owned_allowed": True, "verified_allowed": False, "patterns_allowed": patterns}


@route("GET actions/permissions/workflow")
def get_workflow_permissions(repo: Repo, by: Token) -> Json:
    _for_admins(repo, by)
    may = repo.settings.actions_may_open_pulls
    return {"default_workflow_permissions": "read", "can_approve_pull_request_reviews": may}


@route("GET actions/policies", key="policies")
def list_policies(repo: Repo, by: Token) -> list[Json]:
    """The list leaves out each policy's rules and conditions."""
    return [{k: v for k, v in policy.items() if k not in ("rules", "conditions")} for policy in _policies(repo, by)]


@route("GET actions/policies/<int:number>")
def get_policy(repo: Repo, by: Token, number: int) -> Json:
    return or_404(next((policy for policy in _policies(repo, by) if policy["id"] == number), None))


def _policies(repo: Repo, by: Token) -> list[Json]:
    source = {"target": "actions", "source_type": "Repository", "source": repo.name}
    return [{"id": number, **source, **policy} for number, policy in enumerate(_for_admins(repo, by).triggers, 1)]


@route("GET branches/<branch>/protection/required_signatures")
def get_signature_protection(repo: Repo, by: Token, branch: str) -> Json:
    _for_admins(repo, by)
    is_required = repo.settings.base_requires_signatures == "classic" and branch == repo.default_branch
    return {"url": request.base_url, "enabled": is_required}


@route("GET commits/<sha>", needs="contents")
def get_commit(repo: Repo, sha: str) -> Json:
    or_404(repo.storage.git.attempt("cat-file", "-t", sha).text or None)
    commit = Payloads(repo).commit(sha)
    return {**commit, "commit": {**commit["commit"], "verification": Payloads(repo).verification(sha)}}


@route("DELETE actions/artifacts/<int:item>", needs="actions")
def delete_artifact(repo: Repo, item: int) -> None:
    repo.artifacts.remove(or_404(next((found for found in repo.artifacts if found.id == item), None)))


@route("GET labels", Payloads.label, needs="issues")
def list_labels(repo: Repo) -> list[str]:
    return sorted(repo.labels)


@route("POST labels", Payloads.label, needs="issues")
def create_label(repo: Repo, name: str, description: str = "") -> str:
    if name.lower() in map(str.lower, repo.labels):
        raise invalid("name already exists")
    if len(description) > 100:
        raise invalid("description is too long (maximum is 100 characters)")
    repo.labels.add(name)
    return name


@route("GET actions/<any(secrets, 'organization-secrets'):kind>", key="secrets")
def list_secrets(repo: Repo, by: Token, kind: str) -> list[Json]:
    _may_see_secrets(repo, by)
    names = sorted(repo.secrets) if kind == "secrets" else policy_of(repo).organization_secrets
    return [{"name": name, **times(repo.created_at)} for name in names]


@route("GET actions/secrets/public-key")
def public_key(repo: Repo, by: Token) -> Json:
    _may_see_secrets(repo, by)
    return {"key_id": str(repo.id), "key": base64.b64encode(bytes(_key(repo).public_key)).decode()}


@route("PUT actions/secrets/<name>", needs="secrets")
def store_secret(repo: Repo, name: str, key_id: str, encrypted_value: str) -> Any:
    if not re.fullmatch(r"(?i)(?!github_)[a-z_]\w*", name) or key_id != str(repo.id):
        raise Refusal(422, "Bad request - validation failed")
    try:
        value = SealedBox(_key(repo)).decrypt(base64.b64decode(encrypted_value)).decode()
    except (CryptoError, ValueError):
        raise Refusal(422, "Bad request - validation failed due to an improperly encrypted secret") from None
    is_new = name.upper() not in repo.secrets
    repo.secrets[name.upper()] = value
    return ({}, 201) if is_new else None


def _may_see_secrets(repo: Repo, by: Token) -> None:
    """A person needs write access even to list them."""
    repo.require(by, "secrets", "write" if by.permissions is None else "read")


def _key(repo: Repo) -> PrivateKey:
    return PrivateKey(hashlib.sha256(f"{repo.site.url}/{repo.id}".encode()).digest())
