"""The fake GitHub's routes for downloading attachments."""

from flask import Blueprint, redirect, request
from werkzeug import Response

from ralph_bot.fake_github.attachments import signature_of, signed_link
from ralph_bot.fake_github.instance import Repo
from ralph_bot.fake_github.models import Refusal, or_404
from ralph_bot.fake_github.routing import current_site

blueprint = Blueprint("attachments", __name__)


def _repo_with(key: str) -> Repo:
    return or_404(next((repo for repo in current_site().repos.values() if key in repo.uploads), None))


@blueprint.get("/user-attachments/assets/<key>")
@blueprint.get("/user-attachments/files/<key>/<name>")
def attachment(key: str, name: str = "") -> Response:
    if (repo := _repo_with(key)).settings.private:
        raise Refusal(404, "Not Found")
    return redirect(signed_link(repo, key))


@blueprint.get("/storage/user/1/files/<key>")
def stored(key: str) -> bytes:
    repo, (expires, _, signature) = _repo_with(key), request.args.get("jwt", "").partition(".")
    if request.authorization:
        raise Refusal(400, "Only one auth mechanism allowed")
    if signature != signature_of(key, expires) or int(expires) < repo.now().timestamp():
        raise Refusal(404, "Not Found")
    return repo.uploads[key]
