"""REST: the repository, its people, rules and git data."""

import base64
from typing import Any

from flask import request

from ralph_bot.sandbox.routing import Call, Routes
from ralph_bot.sandbox.things import Refusal

route = Routes("repo")
_PERMISSIONS = {"maintain": "write", "triage": "read"}
_MAX_CONTENT = 1 << 20


@route("GET ")
def get_repository(call: Call) -> Any:
    return call.json.repository()


@route("GET /collaborators/<login>/permission", reads="metadata")
def permission(call: Call, login: str) -> Any:
    if login == "Copilot":
        raise Refusal(404, "Copilot is not a user")
    role = call.repo.roles.get(login, "none" if call.repo.settings.private or login.endswith("[bot]") else "read")
    return {"permission": _PERMISSIONS.get(role, role), "role_name": role, "user": None}


def _head(call: Call, branch: str) -> str:
    if head := call.repo.head(branch):
        return head
    raise Refusal(404, "Not Found")


@route("GET /git/ref/heads/<path:branch>", reads="contents")
def get_ref(call: Call, branch: str) -> Any:
    return {"ref": f"refs/heads/{branch}", "object": {"type": "commit", "sha": _head(call, branch)}}


@route("GET /branches/<path:branch>", reads="contents")
def get_branch(call: Call, branch: str) -> Any:
    contexts = call.repo.settings.classic_required_checks
    required = {"enforcement_level": "everyone" if contexts else "off", "contexts": contexts, "checks": []}
    protection = {"enabled": bool(contexts), "required_status_checks": required}
    return {
        "name": branch,
        "commit": call.json.commit(_head(call, branch)),
        "protected": bool(contexts),
        "protection": protection,
    }


@route("GET /rules/branches/<path:branch>", reads="metadata")
def list_rules(call: Call, branch: str) -> Any:
    settings = call.repo.settings
    if not settings.has_rulesets:
        raise Refusal(403, "Upgrade to GitHub Pro or make this repository public to enable this feature.")
    rules: list[dict[str, Any]] = [{"type": "required_signatures"}] if settings.requires_signatures else []
    if settings.required_checks and not branch.startswith("ralph/"):
        checks = [{"context": name} for name in settings.required_checks]
        terms = {"required_status_checks": checks, "strict_required_status_checks_policy": settings.must_be_current}
        rules.append({"type": "required_status_checks", "parameters": terms})
    return call.page(rules, lambda rule: rule)


@route("GET /compare/<one>...<other>", reads="contents")
def compare(call: Call, one: str, other: str) -> Any:
    if (common := call.repo.storage.merge_base(one, other)) is None:
        raise Refusal(404, "Not Found")
    return {"merge_base_commit": call.json.commit(common)}


@route("GET /contents/<path:path>", reads="contents")
def get_contents(call: Call, path: str) -> Any:
    ref = request.args.get("ref", call.repo.default_branch)
    if (blob := call.repo.storage.blob(call.repo.head(ref) or ref, path)) is None:
        raise Refusal(404, "Not Found")
    sha, data = blob
    content = base64.encodebytes(data).decode() if len(data) <= _MAX_CONTENT else ""
    return {
        "type": "file",
        "path": path,
        "sha": sha,
        "size": len(data),
        "encoding": "base64" if content else "none",
        "content": content,
    }


@route("GET /git/blobs/<sha>", reads="contents")
def get_blob(call: Call, sha: str) -> Any:
    if (data := call.repo.storage.objects.read([sha])[0]) is None:
        raise Refusal(404, "Not Found")
    return {"sha": sha, "size": len(data), "encoding": "base64", "content": base64.encodebytes(data).decode()}


@route("POST /git/commits")
def create_commit(call: Call) -> Any:
    call.repo.require(call.by, "contents", "write")
    storage, body = call.repo.storage, call.body
    if storage.git.attempt("cat-file", "-e", body["tree"]).code:
        raise Refusal(422, "Tree SHA does not exist")
    sha = storage.signed_commit(
        body["tree"], body["parents"], body["message"], call.by.login, int(call.repo.now().timestamp())
    )
    return {"sha": sha}, 201
