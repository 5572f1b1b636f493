"""Attachments. They are not part of the API, and in a private repository no token can download one.

An image there can be reached only through the signed link in its issue's or comment's HTML, which lasts five minutes.
"""

import hmac
import re
import secrets

from flask import Blueprint, redirect, request
from markdown_it import MarkdownIt
from werkzeug import Response

from ralph_bot.fake_github.models import Refusal, or_404
from ralph_bot.fake_github.repository import Repo
from ralph_bot.fake_github.routing import current_site

LINK_LIFETIME = 300
blueprint = Blueprint("attachments", __name__)
_KEY = secrets.token_bytes()


def body_html(site_url: str, repo: Repo, body: str) -> str:
    def signed(image: re.Match[str]) -> str:
        return _signed_link(site_url, repo, image[1]) if image[1] in repo.uploads else image[0]

    return re.sub(rf"{re.escape(site_url)}/user-attachments/assets/([\w-]+)", signed, MarkdownIt().render(body))


def _signed_link(site_url: str, repo: Repo, key: str) -> str:
    expires = int(repo.now().timestamp()) + LINK_LIFETIME
    return f"{site_url}/storage/user/1/files/{key}?jwt={expires}.{_signature(key, str(expires))}"


def _signature(key: str, expires: str) -> str:
    return hmac.new(_KEY, f"{key} {expires}".encode(), "sha256").hexdigest()


def _repo_with(key: str) -> Repo:
    return or_404(next((repo for repo in current_site().repos.values() if key in repo.uploads), None))


@blueprint.get("/user-attachments/assets/<key>")
@blueprint.get("/user-attachments/files/<key>/<name>")
def attachment(key: str, name: str = "") -> Response:
    if (repo := _repo_with(key)).settings.private:
        raise Refusal(404, "Not Found")
    return redirect(_signed_link(current_site().url, repo, key))


@blueprint.get("/storage/user/1/files/<key>")
def stored(key: str) -> bytes:
    repo, (expires, _, signature) = _repo_with(key), request.args.get("jwt", "").partition(".")
    if request.authorization:
        raise Refusal(400, "Only one auth mechanism allowed")
    if signature != _signature(key, expires) or int(expires) < repo.now().timestamp():
        raise Refusal(404, "Not Found")
    return repo.uploads[key]
