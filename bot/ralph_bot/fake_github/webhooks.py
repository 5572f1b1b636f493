"""An App's webhook: signed, sent in the background, and never sent again."""

import hmac
import json
import uuid
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import requests

from ralph_bot.fake_github.instance import Instance, Repo
from ralph_bot.fake_github.models import PullReview, RegisteredApp, RepoEvent
from ralph_bot.fake_github.payloads import Json, Payloads, account

_TIMEOUT = 10


class WebhookDelivery(NamedTuple):
    event: str
    # 0 if there was no answer.
    status: int


def signed_headers(secret: str, event: str, body: bytes) -> dict[str, str]:
    return {
        "Content-Type": "application/json",
        "X-GitHub-Event": event,
        "X-GitHub-Delivery": str(uuid.uuid4()),
        "X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest(),
    }


def payload_of(site: Instance, repo: Repo, event: RepoEvent) -> Json:
    shown, issue, text = Payloads(repo), event.issue, event.comment
    payload: Json = {"repository": shown.repository(), "sender": account(site, event.sender.login)}
    if event.action:
        payload["action"] = event.action
    if event.name == "push":
        payload["ref"] = f"refs/heads/{repo.default_branch}"
    if event.label:
        payload["label"] = shown.label(event.label)
    if issue and event.name.startswith("pull_request"):
        payload["pull_request"] = shown.pull(issue)
    elif issue:
        payload["issue"] = shown.issue(issue)
    if issue and text:
        payload["review" if isinstance(text, PullReview) else "comment"] = shown.comment(text, (issue, None))
    if event.run:
        payload["workflow_run"] = shown.run(event.run)
    if status := event.status:
        heads = [ref for ref, head in repo.refs.items() if head == status.commit and ref.startswith("refs/heads/")]
        branches = [{"name": ref.removeprefix("refs/heads/")} for ref in heads]
        payload |= {**shown.status(status), "sha": status.commit, "branches": branches}
    return payload


class Webhook:
    """Delivers a repository's events to an App. Unlike workflows, it also gets those that GITHUB_TOKEN causes."""

    def __init__(self, app: RegisteredApp, installation: int, repo: Repo) -> None:
        self._app, self._installation, self._repo = app, installation, repo
        self._sender, self._sent = ThreadPoolExecutor(1), list[Future[None]]()
        self.deliveries: list[WebhookDelivery] = []
        # Addresses that get a copy of each delivery.
        self.copies: list[str] = []
        repo.listeners.append(self._on_event)

    @property
    def is_idle(self) -> bool:
        return all(sent.done() for sent in self._sent)

    def close(self) -> None:
        self._repo.listeners.remove(self._on_event)
        self._sender.shutdown(cancel_futures=True)

    def _on_event(self, event: RepoEvent) -> None:
        payload = payload_of(self._repo.site, self._repo, event) | {"installation": {"id": self._installation}}
        self._sent.append(self._sender.submit(self._send, event.name, json.dumps(payload).encode()))

    def _send(self, event: str, body: bytes) -> None:
        headers = signed_headers(self._app.webhook_secret, event, body)
        for url in (self._app.webhook_url, *self.copies):
            try:
                status = direct("POST", url, data=body, headers=headers, timeout=_TIMEOUT).status_code
            except requests.RequestException:
                status = 0
            self.deliveries.append(WebhookDelivery(event, status))


def direct(method: str, url: str, **options: Any) -> requests.Response:
    """Send a request to this machine, past any proxy that the person has set."""
    with requests.Session() as http:
        http.trust_env = False
        return http.request(method, url, **options)
