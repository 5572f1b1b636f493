"""GitHub's side of creating an App from a manifest, and of installing it: two plain pages and one API route."""

import json
import re
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlencode
from weakref import WeakKeyDictionary

from flask import Blueprint, redirect, render_template_string, request

from ralph_bot.fake_github.apps import install, register
from ralph_bot.fake_github.instance import Instance
from ralph_bot.fake_github.models import Refusal, RegisteredApp
from ralph_bot.fake_github.payloads import Json, integration
from ralph_bot.fake_github.routing import current_site

blueprint = Blueprint("manifest", __name__)
# Whoever opens a page here is signed in as this person.
VISITOR = "alice"
_PERMISSION_FOR = {
    **dict.fromkeys(("issues", "issue_comment"), "issues"),
    **{f"pull_request{end}": "pull_requests" for end in ("", "_review", "_review_comment", "_review_thread")},
    **dict.fromkeys(("check_run", "check_suite"), "checks"),
    "workflow_run": "actions",
    "status": "statuses",
    "push": "contents",
}
_FORM = """<!doctype html><title>Fake GitHub</title><h1>Fake GitHub: {{ title }}</h1><form method="post">
{% for name, value in fields.items() %}<label>{{ name }} <input name="{{ name }}" value="{{ value }}"></label>
{% endfor %}<button>{{ title }}</button></form>"""


@dataclass
class _Created:
    app: RegisteredApp
    owner: str
    at: datetime
    # Empty once it has been used.
    code: str


_CREATED: WeakKeyDictionary[Instance, list[_Created]] = WeakKeyDictionary()


@blueprint.post("/settings/apps/new")
@blueprint.post("/organizations/<organization>/settings/apps/new")
def new_app(organization: str = "") -> Any:
    site, manifest = current_site(), _valid(json.loads(request.form["manifest"]))
    if "name" not in request.form:
        fields = {"name": manifest.get("name", ""), "manifest": request.form["manifest"]}
        return render_template_string(_FORM, title="Create GitHub App", fields=fields)
    slug = re.sub(r"\W+", "-", request.form["name"].lower())
    if len(slug) > 34 or any(app.slug == slug for app in site.apps):
        raise Refusal(422, "Name is already in use, or is longer than 34 characters")
    app = register(site, slug, manifest.get("default_permissions", {}))
    app.events, app.webhook_url = manifest.get("default_events", []), manifest.get("hook_attributes", {}).get("url", "")
    created = _Created(app, organization or VISITOR, site.now(), secrets.token_hex(20))
    _CREATED.setdefault(site, []).append(created)
    return redirect(f"{manifest['redirect_url']}?{urlencode({'code': created.code, **request.args.to_dict()})}")


def _valid(manifest: Json) -> Json:
    if "url" not in manifest or "url" not in manifest.get("hook_attributes", {"url": ""}):
        raise Refusal(422, 'Invalid GitHub App configuration. "url" wasn\'t supplied.')
    held = manifest.get("default_permissions", {})
    if unsupported := [event for event in manifest.get("default_events", ()) if _PERMISSION_FOR.get(event) not in held]:
        raise Refusal(422, f"Default events are not supported by permissions: {', '.join(unsupported)}")
    return manifest


@blueprint.post("/api/v3/app-manifests/<code>/conversions")
def convert(code: str) -> Any:
    site = current_site()
    created = next((created for created in _CREATED.get(site, ()) if created.code == code), None)
    if created is None or site.now() > created.at + timedelta(hours=1):
        raise Refusal(404, "Not Found")
    created.code, app = "", created.app
    return {
        **integration(site, app.id, app.slug, created.owner, created.at),
        "permissions": app.permissions,
        "events": app.events,
        "client_id": app.client_id,
        "client_secret": secrets.token_hex(20),
        "webhook_secret": app.webhook_secret if app.webhook_url else None,
        "pem": app.pem,
    }, 201


@blueprint.route("/apps/<slug>/installations/new", methods=["GET", "POST"])
def install_app(slug: str) -> Any:
    """Install an App. A private App can be installed only on its owner's repositories."""
    site = current_site()
    created = next((created for created in _CREATED.get(site, ()) if created.app.slug == slug), None)
    own = [name for name in site.repos if created and name.startswith(f"{created.owner}/")]
    if created is None or not own or request.form.get("repository", own[0]) not in own:
        raise Refusal(404, "Not Found")
    if request.method == "GET":
        return render_template_string(_FORM, title="Install", fields={"repository": own[0]})
    install(site, created.app, request.form["repository"])
    return "<!doctype html><title>Fake GitHub</title><h1>Fake GitHub: installed</h1>"
