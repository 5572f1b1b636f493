"""An App's webhook: signed, sent in the background, and never sent again."""

import hmac
import json
import queue
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import requests

from ralph_bot.fake_github.apps import App
from ralph_bot.fake_github.instance import Instance
from ralph_bot.fake_github.models import CheckRun, CommitStatus, Event, Review
from ralph_bot.fake_github.payloads import Json, Payloads
from ralph_bot.fake_github.repository import Repo

_TIMEOUT = 10


@dataclass(frozen=True)
class Delivery:
    id: str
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


def payload_of(site: Instance, repo: Repo, event: Event) -> Json:
    shown, issue, text = Payloads(site.url, repo), event.issue, event.comment
    payload: Json = {"repository": shown.repository(), "sender": shown.user(event.sender.login)}
    if event.action:
        payload["action"] = event.action
    if event.branch:
        payload["ref"] = f"refs/heads/{event.branch}"
    if event.label:
        payload["label"] = shown.label(event.label)
    if issue and issue.pull and event.name.startswith("pull_request"):
        payload["pull_request"] = shown.pull(issue, issue.pull)
    elif issue:
        payload["issue"] = shown.issue(issue)
    if issue and isinstance(text, Review):
        payload["review"] = shown.review(issue, text)
    elif issue and text:
        payload["comment"] = shown.comment(issue, text)
    if event.run:
        payload["workflow_run"] = shown.run(event.run)
    if event.check:
        commit = event.check.commit
        heads = {ref: head for ref, head in repo.refs.items() if ref.startswith("refs/heads/")}
        branches = [ref.removeprefix("refs/heads/") for ref, head in heads.items() if head == commit]
        if isinstance(event.check, CommitStatus):
            payload |= {**shown.status(event.check), "sha": commit, "branches": [{"name": name} for name in branches]}
        elif isinstance(event.check, CheckRun):
            suite = {"id": event.check.suite, "head_branch": next(iter(branches), None)}
            payload["check_run"] = shown.check_run(event.check) | {"check_suite": suite}
    return payload


class Webhook:
    """Delivers an App's events. Unlike workflows, it also gets the events that GITHUB_TOKEN causes."""

    def __init__(self, site: Instance, app: App) -> None:
        self._site, self._app = site, app
        self._outbox: queue.Queue[tuple[str, bytes] | None] = queue.Queue()
        self.deliveries: list[Delivery] = []
        # Addresses that get a copy of each delivery.
        self.copies: list[str] = []

    def listen_to(self, repo: Repo) -> None:
        def on_event(event: Event) -> None:
            if installation := self._app.installation_on(repo.name):
                payload = payload_of(self._site, repo, event) | {"installation": {"id": installation.id}}
                self._outbox.put((event.name, json.dumps(payload).encode()))

        repo.listeners.append(on_event)

    @property
    def is_idle(self) -> bool:
        return not self._outbox.unfinished_tasks

    @contextmanager
    def sending(self) -> Iterator["Webhook"]:
        threading.Thread(target=self._send_all, daemon=True).start()
        try:
            yield self
        finally:
            self._outbox.put(None)

    def _send_all(self) -> None:
        with requests.Session() as http:
            http.trust_env = False
            while item := self._outbox.get():
                event, body = item
                headers = signed_headers(self._app.webhook_secret, event, body) | {"Connection": "close"}
                for url in (self._app.webhook_url, *self.copies):
                    try:
                        status = http.post(url, body, headers=headers, timeout=_TIMEOUT).status_code
                    except requests.RequestException:
                        status = 0
                    self.deliveries.append(Delivery(headers["X-GitHub-Delivery"], event, status))
                self._outbox.task_done()
