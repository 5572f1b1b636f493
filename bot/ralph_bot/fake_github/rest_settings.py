"""REST: the settings that decide whether a workflow can run."""

from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from flask import request

from ralph_bot.fake_github.models import Refusal, or_404
from ralph_bot.fake_github.payloads import Json, times
from ralph_bot.fake_github.repository import Repo
from ralph_bot.fake_github.routing import Call, Routes, page

route = Routes("settings")


@dataclass
class Policy:
    """Holds settings that are reported as GitHub would report them, and are not enforced."""

    actions_enabled: bool = True
    # all, local_only or selected.
    allowed_actions: str = "all"
    allowed_patterns: list[str] = field(default_factory=list)
    requires_pins: bool = False
    # Actions policies, each with its `name`, `enforcement`, `rules` and perhaps `conditions`.
    triggers: list[Json] = field(default_factory=list)
    organization_secrets: list[str] = field(default_factory=list)
    # As (pattern of branches, rule).
    rules: list[tuple[str, Json]] = field(default_factory=list)


_POLICIES: WeakKeyDictionary[Repo, Policy] = WeakKeyDictionary()


def policy_of(repo: Repo) -> Policy:
    return _POLICIES.setdefault(repo, Policy())


def _for_admins(call: Call) -> Policy:
    if call.by.permissions is not None:
        call.repo.require(call.by, "administration", "read")
    elif call.repo.roles.get(call.by.login) != "admin":
        raise Refusal(403, "Must have admin rights to Repository.")
    return policy_of(call.repo)


@route("GET /actions/permissions")
def get_permissions(call: Call) -> Any:
    policy = _for_admins(call)
    allowed = {"allowed_actions": policy.allowed_actions} if policy.actions_enabled else {}
    return {"enabled": policy.actions_enabled, "sha_pinning_required": policy.requires_pins, **allowed}


@route("GET /actions/permissions/access")
def get_access(call: Call) -> Any:
    _for_admins(call)
    if not call.repo.settings.private:
        raise Refusal(422, "Access policy only applies to internal and private repositories.")
    return {"access_level": call.repo.settings.shares_actions_with}


@route("GET /actions/policies")
def list_policies(call: Call) -> Any:
    """The list leaves out each policy's rules and conditions."""
    details = ("rules", "conditions")
    return page(_policies(call), lambda policy: {k: v for k, v in policy.items() if k not in details}, "policies")


@route("GET /actions/policies/<int:number>")
def get_policy(call: Call, number: int) -> Any:
    return or_404(next((policy for policy in _policies(call) if policy["id"] == number), None))


def _policies(call: Call) -> list[Json]:
    source = {"target": "actions", "source_type": "Repository", "source": call.repo.name}
    return [{"id": number, **source, **policy} for number, policy in enumerate(_for_admins(call).triggers, 1)]


@route("GET /branches/<branch>/protection/required_signatures")
def get_signature_protection(call: Call, branch: str) -> Any:
    _for_admins(call)
    is_required = call.repo.settings.base_requires_signatures == "classic" and branch == call.repo.default_branch
    return {"url": request.base_url, "enabled": is_required}


@route("GET /actions/permissions/selected-actions")
def get_allowed_actions(call: Call) -> Any:
    patterns = _for_admins(call).allowed_patterns
    return {"github_owned_allowed": True, "verified_allowed": False, "patterns_allowed": patterns}


@route("GET /actions/permissions/workflow")
def get_workflow_permissions(call: Call) -> Any:
    _for_admins(call)
    may = call.repo.settings.actions_may_open_pulls
    return {"default_workflow_permissions": "read", "can_approve_pull_request_reviews": may}


@route("GET /actions/workflows/<workflow>", reads="actions")
def get_workflow(call: Call, workflow: str) -> Any:
    if workflow not in call.repo.workflows:
        raise Refusal(404, "Not Found")
    return call.json.workflow(workflow)


@route("GET /actions/organization-secrets")
def list_organization_secrets(call: Call) -> Any:
    call.repo.require(call.by, "secrets", "write" if call.by.permissions is None else "read")
    names = policy_of(call.repo).organization_secrets
    return page(names, lambda name: {"name": name, **times(call.repo.created_at)}, "secrets")
