"""Reads the settings of a repository that decide whether Ralph can run in it."""

from dataclasses import dataclass
from urllib.parse import quote

from ralph_bot.github.client import Endpoints, GitHubError, Json, NotPermitted


@dataclass(frozen=True)
class Summary:
    default_branch: str
    archived: bool
    has_issues: bool
    in_organization: bool


@dataclass(frozen=True)
class ActionsPolicy:
    enabled: bool
    only_local: bool = False
    # None if any action is allowed.
    allowed: list[str] | None = None
    allows_verified: bool = False


@dataclass(frozen=True)
class Rule:
    kind: str
    terms: Json
    source: str


class RepoSettings(Endpoints):
    def summary(self) -> Summary | None:
        if (found := self._client.find("")) is None:
            return None
        in_organization = found["owner"]["type"] == "Organization"
        return Summary(found["default_branch"], found["archived"], found["has_issues"], in_organization)

    def files_in(self, folder: str, commit: str) -> list[str]:
        found = self._client.find(f"contents/{quote(folder)}", ref=commit)
        return [entry["name"] for entry in found if entry["type"] == "file"] if isinstance(found, list) else []

    def workflow_state(self, file: str) -> str | None:
        found = self._client.find(f"actions/workflows/{file}")
        return found["state"] if found else None

    def actions_policy(self) -> ActionsPolicy:
        found = self._client.call("GET", "actions/permissions")
        if not found["enabled"] or found.get("allowed_actions") != "selected":
            return ActionsPolicy(found["enabled"], only_local=found.get("allowed_actions") == "local_only")
        selected = self._client.call("GET", "actions/permissions/selected-actions")
        by_github = ["actions/*", "github/*"] if selected.get("github_owned_allowed") else []
        allowed = [*by_github, *selected.get("patterns_allowed", ())]
        return ActionsPolicy(True, allowed=allowed, allows_verified=selected.get("verified_allowed", False))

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
        try:
            found = list(self._client.pages(f"rules/branches/{quote(branch, safe='')}"))
        except GitHubError as error:
            # A private repository on the free plan has no rulesets, and says so with a 403.
            if not (isinstance(error, NotPermitted) and "Upgrade to" in str(error)):
                raise
            return []
        return [Rule(rule["type"], rule.get("parameters") or {}, rule.get("ruleset_source", "")) for rule in found]

    def ruleset_requires_signatures(self, branch: str) -> bool:
        return any(rule.kind == "required_signatures" for rule in self.rules(branch))
