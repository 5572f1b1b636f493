"""Real git over HTTP, through `git upload-pack` and `git receive-pack`."""

import gzip
import os
import subprocess

from flask import Response, request

from ralph_bot.fake_github.instance import Repo
from ralph_bot.fake_github.models import Token
from ralph_bot.fake_github.routing import Routes, caller, current_site, find_repo

route = Routes(__name__)
_greeting: list[bytes] = []


@route.get("/<owner>/<name>.git/info/refs")
@route.post("/<owner>/<name>.git/git-<any('upload-pack', 'receive-pack'):service>")
def serve(owner: str, name: str, service: str = "") -> Response:
    repo, token = find_repo(owner, name), caller()
    service = service or ("receive-pack" if request.args["service"] == "git-receive-pack" else "upload-pack")
    if not repo.allows(token, "contents", "write" if service == "receive-pack" else "read"):
        return Response(f"Permission to {repo.name}.git denied to {token.login}.\n", 403, mimetype="text/plain")
    if request.method == "GET":
        return Response(_advertisement(repo, service), mimetype=f"application/x-git-{service}-advertisement")
    answer = _run(repo, service) if service == "upload-pack" else _receive(repo, token)
    return Response(answer, mimetype=f"application/x-git-{service}-result")


def _advertisement(repo: Repo, service: str) -> bytes:
    if service == "upload-pack" and request.headers.get("Git-Protocol") == "version=2":
        # In this version the answer names no refs, so it is the same every time.
        if not _greeting:
            _greeting.append(_run(repo, service, "--advertise-refs"))
        return _greeting[0]
    title = f"# service=git-{service}\n"
    return f"{len(title) + 4:04x}{title}0000".encode() + _run(repo, service, "--advertise-refs")


def _receive(repo: Repo, token: Token) -> bytes:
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
        answer = _run(repo, "receive-pack", **rules)
        with current_site().lock:
            repo.notice_pushes(token)
    return answer


def _run(repo: Repo, service: str, *options: str, **env: str) -> bytes:
    """Run the service as `git http-backend` would, which takes two more processes for each request."""
    body = gzip.decompress(request.get_data()) if request.content_encoding == "gzip" else request.get_data()
    env |= {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
    }
    command = ["git", service, "--stateless-rpc", *options, str(repo.storage.path)]
    return subprocess.run(command, input=body, env=env, capture_output=True).stdout
