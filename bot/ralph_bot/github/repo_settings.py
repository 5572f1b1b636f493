"""Reads the settings that decide whether Ralph can run in a repository, and creates its labels and secrets."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import quote

from ralph_bot.github.client import Endpoints, GitHubError, Json, NotPermitted, ignoring


@dataclass(frozen=True)
class RepoSummary:
    id: int
    name: str
    default_branch: str
    is_private: bool
    in_organization: bool
    archived: bool
    has_issues: bool
    has_open_issues: bool

    @classmethod
    def of(cls, found: Json) -> "RepoSummary":
        basics = found["id"], found["full_name"], found["default_branch"], found["private"]
        issues = found.get("has_issues", True), found.get("open_issues_count") != 0
        return cls(*basics, found["owner"]["type"] == "Organization", found.get("archived", False), *issues)


@dataclass(frozen=True)
class ActionsPolicy:
    enabled: bool
    only_local: bool = False
    # None if any action is allowed.
    allowed: list[str] | None = None
    allows_verified: bool = False
    requires_pins: bool = False


@dataclass(frozen=True)
class TriggerPolicy:
    """An active Actions policy, which limits the events and the people that can start workflows."""

    name: str
    source: str
    # None if the token may not read them.
    rules: dict[str, Json] | None
    # Patterns of the workflows' paths.
    include: list[str]
    exclude: list[str]


@dataclass(frozen=True)
class Rule:
    kind: str
    terms: Json
    source: str


class RepoSettings(Endpoints):
    def summary(self) -> RepoSummary | None:
        return RepoSummary.of(found) if (found := self._client.find("")) else None

    def files_in(self, folder: str, commit: str) -> list[str]:
        found = self._client.find(f"contents/{quote(folder)}", ref=commit)
        return [entry["name"] for entry in found if entry["type"] == "file"] if isinstance(found, list) else []

    def workflow_state(self, file: str) -> str | None:
        found = self._client.find(f"actions/workflows/{file}")
        return found["state"] if found else None

    def actions_policy(self) -> ActionsPolicy:
        found = self._client.call("GET", "actions/permissions")
        policy = ActionsPolicy(found["enabled"], requires_pins=found.get("sha_pinning_required", False))
        if not found["enabled"] or found.get("allowed_actions") != "selected":
            return replace(policy, only_local=found.get("allowed_actions") == "local_only")
        selected = self._client.call("GET", "actions/permissions/selected-actions")
        by_github = ["actions/*", "github/*"] if selected.get("github_owned_allowed") else []
        allowed = [*by_github, *selected.get("patterns_allowed", ())]
        return replace(policy, allowed=allowed, allows_verified=selected.get("verified_allowed", False))

    def trigger_policies(self) -> list[TriggerPolicy]:
        """Return the active policies, with those of the organisation and the enterprise."""
        policies = []
        for policy in self._if_offered(self._client.pages("actions/policies", "policies")):
            if policy["enforcement"] != "active":
                continue
            if "rules" not in policy:
                with ignoring(403, 404):
                    policy = self._client.call("GET", f"actions/policies/{policy['id']}")
            rules = {rule["type"]: rule.get("parameters") or {} for rule in policy.get("rules", ())}
            paths = (policy.get("conditions") or {}).get("workflow_path") or {}
            include, exclude = paths.get("include", []), paths.get("exclude", [])
            known = rules if "rules" in policy else None
            policies.append(TriggerPolicy(policy["name"], policy["source"], known, include, exclude))
        return policies

    def shares_actions_with(self) -> str:
        """Return who may use a private repository's actions: none, user, organization or enterprise."""
        return str(self._client.call("GET", "actions/permissions/access")["access_level"])

    def actions_may_open_pulls(self) -> bool:
        """Return whether Actions may open pull requests. The setting's name mentions only approving them."""
        return bool(self._client.call("GET", "actions/permissions/workflow")["can_approve_pull_request_reviews"])

    def secret_names(self, in_organization: bool = False) -> set[str]:
        """Return the names of the repository's secrets, and of those that its organisation shares with it."""
        names = {secret["name"] for secret in self._client.pages("actions/secrets", "secrets")}
        if in_organization:
            names |= {secret["name"] for secret in self._client.pages("actions/organization-secrets", "secrets")}
        return names

    def labels(self) -> set[str]:
        """Return the labels in lower case, because GitHub compares them without regard to case."""
        return {label["name"].lower() for label in self._client.pages("labels")}

    def rules(self, branch: str) -> list[Rule]:
        """Return the rules that would apply to the branch, which need not exist."""
        found = self._if_offered(self._client.pages(f"rules/branches/{quote(branch, safe='')}"))
        return [Rule(rule["type"], rule.get("parameters") or {}, rule.get("ruleset_source", "")) for rule in found]

    def ruleset_requires_signatures(self, branch: str) -> bool:
        return any(rule.kind == "required_signatures" for rule in self.rules(branch))

    def protection_requires_signatures(self, branch: str) -> bool | None:
        """Read classic branch protection. Return None if the branch has some, which only an administrator may read."""
        name = quote(branch, safe="")
        if not self._client.call("GET", f"branches/{name}").get("protection", {}).get("enabled"):
            return False
        with ignoring(403, 404):
            return bool(self._client.call("GET", f"branches/{name}/protection/required_signatures")["enabled"])
        return None

    def create_label(self, name: str, colour: str, description: str) -> None:
        self._client.call("POST", "labels", {"name": name, "color": colour, "description": description})

    @property
    def key_for_secrets(self) -> bytes:
        return base64.b64decode(self._public_key["key"])

    def store_secret(self, name: str, sealed: bytes) -> None:
        """The caller seals the value with `key_for_secrets`, so that `steer` need not install a library for that."""
        body = {"encrypted_value": base64.b64encode(sealed).decode(), "key_id": self._public_key["key_id"]}
        self._client.call("PUT", f"actions/secrets/{name}", body)

    @cached_property
    def _public_key(self) -> Json:
        return self._client.call("GET", "actions/secrets/public-key")

    @staticmethod
    def _if_offered(items: Iterator[Json]) -> list[Json]:
        """Enterprise Server may lack a feature. So does a private repository on the free plan, which answers 403."""
        try:
            return list(items)
        except GitHubError as error:
            if not (error.status == 404 or (isinstance(error, NotPermitted) and "Upgrade to" in str(error))):
                raise
            return []
