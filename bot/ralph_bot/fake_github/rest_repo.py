"""REST: the repository, its people, rules and git data."""

import base64
from fnmatch import fnmatchcase
from typing import Any

from flask import request

from ralph_bot.fake_github.models import Refusal, or_404
from ralph_bot.fake_github.payloads import stamp
from ralph_bot.fake_github.rest_settings import policy_of
from ralph_bot.fake_github.routing import Call, Routes, page
from ralph_bot.git.command import Identity

route = Routes("repo")
_PERMISSIONS = {"maintain": "write", "triage": "read"}
_MAX_CONTENT = 1 << 20


@route("GET ")
def get_repository(call: Call) -> Any:
    role = call.repo.roles.get(call.by.login)
    rights = {"admin": role == "admin", "push": call.repo.allows(call.by, "contents", "write"), "pull": True}
    return {**call.json.repository(), "permissions": rights}


@route("GET /collaborators/<login>/permission", reads="metadata")
def permission(call: Call, login: str) -> Any:
    if login == "Copilot":
        raise Refusal(404, "Copilot is not a user")
    role = call.repo.roles.get(login, "none" if call.repo.settings.private or login.endswith("[bot]") else "read")
    return {"permission": _PERMISSIONS.get(role, role), "role_name": role, "user": None}


def _require_encoded(branch: str) -> None:
    """Refuse a path parameter with a slash that is not sent as %2F."""
    if "/" in branch and request.environ["RAW_URI"].partition("?")[0].count("/") == request.path.count("/"):
        raise Refusal(404, "Not Found")


@route("GET /git/ref/heads/<path:branch>", reads="contents")
def get_ref(call: Call, branch: str) -> Any:
    if not call.repo.refs:
        raise Refusal(409, "Git Repository is empty.")
    ref = f"refs/heads/{branch}"
    target = {"type": "commit", **call.json.git_object("commits", or_404(call.repo.head(branch)))}
    return {"ref": ref, "node_id": f"REF_{branch}", "url": f"{call.json.api}/git/{ref}", "object": target}


@route("GET /branches/<path:branch>", reads="contents")
def get_branch(call: Call, branch: str) -> Any:
    _require_encoded(branch)
    contexts = call.repo.settings.classic_required_checks
    required = {"enforcement_level": "everyone" if contexts else "off", "contexts": contexts, "checks": []}
    is_protected = bool(contexts) or call.repo.settings.base_requires_signatures == "classic"
    is_protected = is_protected or branch in call.repo.settings.protected_branches
    protection = {"enabled": is_protected, "required_status_checks": required}
    return {
        "name": branch,
        "commit": call.json.commit(or_404(call.repo.head(branch))),
        "protected": is_protected,
        "protection": protection,
        "protection_url": f"{call.json.api}/branches/{branch}/protection",
        "_links": {"self": f"{call.json.api}/branches/{branch}", "html": f"{call.json.html}/tree/{branch}"},
    }


@route("GET /rules/branches/<path:branch>", reads="metadata")
def list_rules(call: Call, branch: str) -> Any:
    _require_encoded(branch)
    settings = call.repo.settings
    if not settings.has_rulesets:
        raise Refusal(403, "Upgrade to GitHub Pro or make this repository public to enable this feature.")
    on_base = settings.base_requires_signatures == "ruleset" and branch == call.repo.default_branch
    rules: list[dict[str, Any]] = [{"type": "required_signatures"}] if settings.requires_signatures or on_base else []
    if settings.required_checks and not branch.startswith("ralph/"):
        checks = [{"context": name} for name in settings.required_checks]
        terms = {"required_status_checks": checks, "strict_required_status_checks_policy": settings.must_be_current}
        rules.append({"type": "required_status_checks", "parameters": terms})
    rules += [rule for pattern, rule in policy_of(call.repo).rules if fnmatchcase(branch, pattern)]
    source = {"ruleset_source_type": "Repository", "ruleset_source": call.repo.name, "ruleset_id": call.repo.id}
    return page(rules, lambda rule: {**rule, **source})


@route("GET /compare/<one>...<other>", reads="contents")
def compare(call: Call, one: str, other: str) -> Any:
    common = or_404(call.repo.storage.objects.merge_base(one, other))
    behind, ahead = map(int, call.repo.storage.git("rev-list", "--count", "--left-right", f"{one}...{other}").split())
    page = f"{call.json.html}/compare/{one}...{other}"
    return {
        "url": request.base_url,
        "html_url": page,
        "permalink_url": page,
        "diff_url": f"{page}.diff",
        "patch_url": f"{page}.patch",
        "base_commit": call.json.commit(one),
        "merge_base_commit": call.json.commit(common),
        "status": ("identical", "ahead", "behind", "diverged")[bool(ahead) + 2 * bool(behind)],
        "ahead_by": ahead,
        "behind_by": behind,
        "total_commits": ahead,
        "commits": [],
    }


@route("GET /contents/<path:path>", reads="contents")
def get_contents(call: Call, path: str) -> Any:
    ref = request.args.get("ref", "HEAD")
    commit = call.repo.head(None if ref == "HEAD" else ref) or ref
    if (blob := call.repo.storage.blob(commit, path)) is None:
        return _folder(call, commit, path)
    sha, data = blob
    if len(data) > _MAX_CONTENT and ".object" not in request.headers.get("Accept", ""):
        raise Refusal(403, "This API returns blobs up to 1 MB in size.")
    content = base64.encodebytes(data).decode() if len(data) <= _MAX_CONTENT else ""
    return {**call.json.entry(path, sha, len(data)), "encoding": "base64" if content else "none", "content": content}


def _folder(call: Call, commit: str, path: str) -> Any:
    listing = or_404(call.repo.storage.git.attempt("ls-tree", "--long", "-z", commit, f"{path}/").text or None)
    return [
        call.json.entry(name, sha, int(size) if kind == "blob" else 0, "file" if kind == "blob" else "dir")
        for _, kind, sha, size, name in (line.split(maxsplit=4) for line in listing.split("\0") if line)
    ]


@route("GET /git/blobs/<sha>", reads="contents")
def get_blob(call: Call, sha: str) -> Any:
    data = or_404(call.repo.storage.objects.read([sha])[0])
    content = base64.encodebytes(data).decode()
    return {**call.json.git_object("blobs", sha), "size": len(data), "encoding": "base64", "content": content}


@route("POST /git/commits")
def create_commit(call: Call) -> Any:
    call.repo.require(call.by, "contents", "write")
    storage, body = call.repo.storage, call.body
    if storage.git.attempt("cat-file", "-e", body["tree"]).code:
        raise Refusal(422, "Tree SHA does not exist")
    seconds = int(call.repo.now().timestamp())
    # GitHub signs for a bot, and not for a person's token.
    if call.by.permissions is None:
        person = Identity(call.by.login, "person@users.noreply.github.com")
        sha = storage.objects.commit(body["tree"], body["parents"], body["message"], person)
    else:
        sha = storage.signed_commit(body["tree"], body["parents"], body["message"], call.by.login, seconds)
    now = stamp(call.repo.now())
    return {
        **call.json.git_object("commits", sha),
        "author": {"name": call.by.login, "email": "bot@users.noreply.github.com", "date": now},
        "committer": {"name": "GitHub", "email": "noreply@github.com", "date": now},
        "message": body["message"],
        "tree": call.json.git_object("trees", body["tree"]),
        "parents": [call.json.git_object("commits", parent) for parent in body["parents"]],
        "verification": _verification(call, sha),
    }, 201


@route("GET /commits/<sha>", reads="contents")
def get_commit(call: Call, sha: str) -> Any:
    or_404(call.repo.storage.git.attempt("cat-file", "-t", sha).text or None)
    commit = call.json.commit(sha)
    return {**commit, "commit": {**commit["commit"], "verification": _verification(call, sha)}}


def _verification(call: Call, sha: str) -> dict[str, Any]:
    is_signed = call.repo.storage.objects.is_signed(sha)
    reason, at = ("valid", stamp(call.repo.now())) if is_signed else ("unsigned", None)
    return {"verified": is_signed, "reason": reason, "signature": None, "payload": None, "verified_at": at}
