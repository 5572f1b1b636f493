"""The App's manifest, and the page on loopback that sends it to GitHub and takes the new App's code in return."""

import hmac
import json
import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from flask import Flask, Response, redirect, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.serving import WSGIRequestHandler, make_server

from ralph_bot.errors import BadInput
from ralph_bot.github.app import PUSH_PERMISSIONS, SERVER_PERMISSIONS, AppCredentials, redeem
from ralph_bot.github.client import GitHubError, Json
from ralph_bot.github.repo_address import RepoAddress, server_url

EVENTS = (
    *("issues", "issue_comment", "pull_request", "pull_request_review", "pull_request_review_comment"),
    *("pull_request_review_thread", "workflow_run", "check_suite", "status", "push"),
)
# As GitHub's own pages name them.
PURPOSES = {
    "contents": ("Contents", "Push Ralph's branch and its state"),
    "pull_requests": ("Pull requests", "Open the pull request and mark it ready"),
    "issues": ("Issues", "Read the issue; post the status, labels and reactions"),
    "actions": ("Actions", "Start iterations; fetch results and failed jobs' logs"),
    "checks": ("Checks", "See whether CI passes"),
    "statuses": ("Commit statuses", "See whether other CI passes"),
    "metadata": ("Metadata", "GitHub requires it of every App"),
}
_MAX_NAME = 34


@dataclass
class Registration:
    address: RepoAddress
    manifest: Json
    # None if unknown: the page then offers both.
    for_organization: bool | None
    state: str = field(default_factory=secrets.token_urlsafe)
    app: AppCredentials | None = None
    installed: bool = False
    created: threading.Event = field(default_factory=threading.Event)
    shown_done: threading.Event = field(default_factory=threading.Event)
    redeeming: threading.Lock = field(default_factory=threading.Lock)

    @property
    def owner(self) -> str:
        return self.address.repo.partition("/")[0]

    @property
    def stage(self) -> str:
        return "done" if self.installed else "install" if self.app else "create"


@contextmanager
def serving(registration: Registration) -> Iterator[str]:
    """Serve the page and yield its URL. The path is secret, because other local users can reach loopback."""

    class Quiet(WSGIRequestHandler):
        def log(self, type: str, message: str, *args: object) -> None:
            pass

    home = f"/{secrets.token_urlsafe(12)}"
    server = make_server("127.0.0.1", 0, _application(registration, home), threaded=True, request_handler=Quiet)
    origin = f"http://127.0.0.1:{server.server_port}"
    registration.manifest["redirect_url"] = f"{origin}/created"
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        yield origin + home
    finally:
        server.shutdown()
        server.server_close()


def _application(registration: Registration, home: str) -> Flask:
    app = Flask(__name__, template_folder=".", static_folder=None)

    def refusal(status: int, title: str, advice: str) -> ResponseReturnValue:
        return render_template("refusal.html", title=title, advice=advice), status

    @app.get(home)
    def show() -> str:
        if registration.installed:
            registration.shown_done.set()
        manifest = json.dumps(registration.manifest)
        return render_template("steps.html", it=registration, manifest=manifest, purposes=PURPOSES, home=home)

    @app.get(f"{home}/stage")
    def stage() -> Response:
        response = Response(now := registration.stage, mimetype="text/plain")
        if now == "done":
            response.call_on_close(registration.shown_done.set)
        return response

    @app.get("/created")
    def created() -> ResponseReturnValue:
        if not hmac.compare_digest(request.args.get("state", "").encode(), registration.state.encode()):
            advice = "Its `state` does not match, so Ralph ignored it. Open the address in your terminal."
            return refusal(403, "This link is not from this set-up", advice)
        with registration.redeeming:
            if registration.app is None:
                try:
                    registration.app = redeem(registration.address, request.args.get("code", ""))
                except GitHubError as error:
                    advice = (
                        f"GitHub answered {error.status or 'nothing'}. Reload this page to try again. If that fails, "
                        "delete the new App in GitHub's settings, and start again at the address in your terminal."
                    )
                    return refusal(502, "GitHub did not return the App's key", advice)
                registration.created.set()
        return redirect(home)

    @app.errorhandler(404)
    def lost(error: Exception) -> ResponseReturnValue:
        return refusal(404, "There is nothing here", "Open the whole address that is shown in your terminal.")

    @app.after_request
    def guard(response: Response) -> Response:
        response.headers.update({"Cache-Control": "no-store", "X-Frame-Options": "DENY"})
        return response

    return app


def manifest_for(address: RepoAddress, server: str | None) -> Json:
    """Return the App's manifest, without its `redirect_url`."""
    if server and not re.fullmatch(r"https?://[^/?#\s]+[^?#]*", server):
        raise BadInput(f"{server!r} is not a server's address. Give one such as https://ralph.example.com.")
    manifest: Json = {
        "name": f"Ralph for {address.repo.partition('/')[0]}"[:_MAX_NAME],
        "description": "Turns a labelled issue into a pull request whose checks pass.",
        "url": address.url,
        "public": False,
        "default_permissions": {**(SERVER_PERMISSIONS if server else PUSH_PERMISSIONS), "metadata": "read"},
    }
    # GitHub refuses `hook_attributes` with no URL, even with `active: false`.
    if server:
        manifest |= {"hook_attributes": {"url": f"{server_url(server)}/webhook"}, "default_events": list(EVENTS)}
    return manifest
