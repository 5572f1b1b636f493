"""Exchanges the OIDC token of a steer job for a token that can push to that job's repository."""

from pydantic import ValidationError

from ralph_bot.github.app import PUSH_PERMISSIONS, App, Grant
from ralph_bot.github.client import NotPermitted
from ralph_bot.github.repo_address import SWEEP_WORKFLOW, WORKFLOW, server_url
from ralph_bot.model import Model
from ralph_bot.server.oidc import InvalidToken, Issuer
from ralph_bot.server.settings import Settings

# `pull_request_target` too runs on the default branch, but a stranger can start it.
_EVENTS = ("workflow_dispatch", "issues", "issue_comment", "schedule")


class Claims(Model):
    aud: str
    repository: str
    repository_id: int
    ref: str
    event_name: str
    workflow_ref: str
    # Differs for a job of a reusable workflow.
    job_workflow_ref: str | None = None
    run_id: str = ""


class Exchange:
    def __init__(self, settings: Settings, app: App) -> None:
        self._settings, self._app, self._issuer = settings, app, Issuer(settings.issuer)
        self._audience = server_url(settings.public_url or "")

    def identify(self, token: str) -> Claims:
        try:
            claims = Claims.model_validate(self._issuer.verified(token))
        except ValidationError as error:
            raise InvalidToken("The OIDC token lacks the claims of a workflow run.") from error
        self._audience = self._audience or server_url(self._app.webhook_url())
        if not self._audience or claims.aud != self._audience:
            raise InvalidToken(
                "The OIDC token is meant for another server. RALPH_TOKEN_URL must be the App's webhook URL with "
                "/token for /webhook; or set RALPH_PUBLIC_URL on the server to the address that workflows use."
            )
        return claims

    def grant(self, claims: Claims) -> Grant:
        name = claims.repository
        if not self._settings.allows(name):
            raise NotPermitted(f"This server does not work for the owner of {name}. Add it to RALPH_ALLOWED_OWNERS.")
        own = [f"{name}/.github/workflows/{file}@{claims.ref}" for file in (WORKFLOW, SWEEP_WORKFLOW)]
        if claims.workflow_ref not in own or claims.job_workflow_ref not in (None, claims.workflow_ref):
            raise NotPermitted(f"Only the jobs in .github/workflows/{WORKFLOW} get a token. Run `ralph init` again.")
        if claims.event_name not in _EVENTS:
            raise NotPermitted(f"A run started by `{claims.event_name}` gets no token. Remove that trigger.")
        repo = self._app.repository(name)
        if repo.id != claims.repository_id:
            raise NotPermitted(f"The run belongs to another repository than the one that is now called {name}.")
        if claims.ref != f"refs/heads/{repo.default_branch}":
            raise NotPermitted("Only runs on the default branch get a token. Start the workflow from there.")
        return self._app.grant(name, PUSH_PERMISSIONS, repo.id)
