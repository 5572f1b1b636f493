"""Attachments in the fake GitHub. They are not part of the API, and in a private repository no token can download one.

An image there can be reached only through the signed link in its issue's or comment's HTML, which lasts five minutes.
"""

import hmac
import re
import secrets
import uuid
from functools import partial
from weakref import WeakKeyDictionary

from flask import Blueprint, redirect, request

from ralph_bot.fake_github.models import Refusal, or_404
from ralph_bot.fake_github.routing import current_site

blueprint = Blueprint("attachments", __name__)
LINK_LIFETIME = 300
_KEY = secrets.token_bytes()
# Each repository's attachments, by an image's GUID or a file's number.
_UPLOADS = WeakKeyDictionary()


def upload(repo, data, name=""):
    """Store an image, or with a name any other file. Return the address that GitHub writes into the Markdown."""
    key = str(repo.next_id() if name else uuid.uuid4())
    _UPLOADS.setdefault(repo, {})[key] = data
    repo.sign_links = partial(_sign_links, repo)
    return f"{repo.site.url}/user-attachments/{f'files/{key}/{name}' if name else f'assets/{key}'}"


def _sign_links(repo, html):
    def signed(image):
        return _signed_link(repo, image[1]) if image[1] in _UPLOADS[repo] else image[0]

    return re.sub(rf"{re.escape(repo.site.url)}/user-attachments/assets/([\w-]+)", signed, html)


def _signed_link(repo, key):
    expires = int(repo.now().timestamp()) + LINK_LIFETIME
    return f"{repo.site.url}/storage/user/1/files/{key}?jwt={expires}.{_signature_of(key, expires)}"


def _signature_of(key, expires):
    return hmac.new(_KEY, f"{key} {expires}".encode(), "sha256").hexdigest()


def _repo_with(key):
    return or_404(next((repo for repo in current_site().repos.values() if key in _UPLOADS.get(repo, ())), None))


@blueprint.get("/user-attachments/assets/<key>")
@blueprint.get("/user-attachments/files/<key>/<name>")
def attachment(key, name=""):
    if (repo := _repo_with(key)).settings.private:
        raise Refusal(404, "Not Found")
    return redirect(_signed_link(repo, key))


@blueprint.get("/storage/user/1/files/<key>")
def stored(key):
    repo, (expires, _, signature) = _repo_with(key), request.args.get("jwt", "").partition(".")
    if request.authorization:
        raise Refusal(400, "Only one auth mechanism allowed")
    if signature != _signature_of(key, expires) or int(expires) < repo.now().timestamp():
        raise Refusal(404, "Not Found")
    return _UPLOADS[repo][key]
