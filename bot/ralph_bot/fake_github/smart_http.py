"""Real git over HTTP, through `git http-backend`."""

import os
import subprocess

from flask import Blueprint, Response, request

from ralph_bot.fake_github.repository import Repo
from ralph_bot.fake_github.routing import caller, current_site, find_repo

blueprint = Blueprint("git", __name__)
_greeting: list[bytes] = []


@blueprint.route("/<owner>/<name>.git/<path:rest>", methods=["GET", "POST"])
def serve(owner: str, name: str, rest: str) -> Response:
    repo, token = find_repo(owner, name), caller()
    is_push = "git-receive-pack" in (rest, request.args.get("service"))
    if not repo.allows(token, "contents", "write" if is_push else "read"):
        return Response(f"Permission to {repo.name}.git denied to {token.login}.\n", 403, mimetype="text/plain")
    if rest == "info/refs" and not is_push and request.headers.get("Git-Protocol") == "version=2":
        # In this version the answer names no refs, so it is the same every time.
        if not _greeting:
            _greeting.append(_backend(repo, rest, {}).get_data())
        return Response(_greeting[0], mimetype="application/x-git-upload-pack-advertisement")
    if rest != "git-receive-pack":
        return _backend(repo, rest, {})
    settings = repo.settings
    rules = {
        "FAKE_NO_WORKFLOWS": "" if repo.allows(token, "workflows", "write") else "yes",
        "FAKE_COMPARES_NEW_BRANCHES": "yes" if settings.compares_new_branches else "",
        "FAKE_BLOCKED_SECRET": settings.blocked_secret,
        "FAKE_REFUSAL": settings.refuses_pushes,
        "FAKE_QUEUED": " ".join(pull.branch for issue, pull in repo.pulls() if pull.is_queued and issue.is_open),
        "FAKE_SIGNATURES": "yes" if settings.requires_signatures else "",
    }
    with repo.push_lock:
        response = _backend(repo, rest, rules)
        with current_site().lock:
            repo.notice_pushes(token)
    return response


def _backend(repo: Repo, rest: str, rules: dict[str, str]) -> Response:
    body = request.get_data()
    env = {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_PROJECT_ROOT": str(repo.storage.path),
        "GIT_HTTP_EXPORT_ALL": "1",
        "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        "PATH_INFO": f"/{rest}",
        "QUERY_STRING": request.query_string.decode(),
        "REQUEST_METHOD": request.method,
        "CONTENT_TYPE": request.content_type or "",
        "CONTENT_LENGTH": str(len(body)),
        "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
    }
    output = subprocess.run(["git", "http-backend"], input=body, env=env | rules, capture_output=True).stdout
    head, _, content = output.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return Response(content, int(headers.pop("Status", "200")[:3]), headers)
