"""The repository, its people, rules and git data."""

import base64
from fnmatch import fnmatchcase

from flask import jsonify, request
from werkzeug import Response

from ralph_bot.fake_github.instance import Instance, Repo
from ralph_bot.fake_github.models import Refusal, Token, or_404
from ralph_bot.fake_github.payloads import Json, Payloads, account, nulls, stamp, times, zeros
from ralph_bot.fake_github.routing import Routes

route = Routes(__name__)
_PERMISSIONS = {"maintain": "write", "triage": "read"}
_MAX_CONTENT = 1 << 20


@route("GET ")
def get_repository(repo: Repo, by: Token) -> Json:
    rights = {"admin": repo.roles.get(by.login) == "admin", "push": repo.allows(by, "contents", "write"), "pull": True}
    return {**Payloads(repo).repository(), "permissions": rights}


@route("GET /users/<login>")
def get_user(site: Instance, login: str) -> Json:
    profile = nulls("name company blog location email hireable bio")
    return account(site, login) | times(site.now()) | profile | zeros("public_repos public_gists followers following")


@route("GET collaborators/<login>/permission", needs="metadata")
def permission(repo: Repo, login: str) -> Json:
    if login == "Copilot":
        raise Refusal(404, "Copilot is not a user")
    role = repo.roles.get(login, "none" if repo.settings.private or login.endswith("[bot]") else "read")
    return {"permission": _PERMISSIONS.get(role, role), "role_name": role, "user": None}


def _require_encoded(branch: str) -> None:
    """Refuse a path parameter with a slash that is not sent as %2F."""
    if "/" in branch and request.environ["RAW_URI"].partition("?")[0].count("/") == request.path.count("/"):
        raise Refusal(404, "Not Found")


@route("GET git/ref/heads/<path:branch>", needs="contents")
def get_ref(repo: Repo, branch: str) -> Json:
    if not repo.refs:
        raise Refusal(409, "Git Repository is empty.")
    ref, shown = f"refs/heads/{branch}", Payloads(repo)
    target = {"type": "commit", **shown.git_object("commits", or_404(repo.head(branch)))}
    return {"ref": ref, "node_id": f"REF_{branch}", "url": f"{shown.api}/git/{ref}", "object": target}


@route("GET branches/<path:branch>", needs="contents")
def get_branch(repo: Repo, branch: str) -> Json:
    _require_encoded(branch)
    settings, shown, contexts = repo.settings, Payloads(repo), repo.settings.classic_required_checks
    required = {"enforcement_level": "everyone" if contexts else "off", "contexts": contexts, "checks": []}
    has_classic_rule = bool(contexts) or settings.base_requires_signatures == "classic"
    protected = has_classic_rule or branch in settings.protected_branches
    return {
        "name": branch,
        "commit": shown.commit(or_404(repo.head(branch))),
        "protected": protected,
        "protection": {"enabled": protected, "required_status_checks": required},
        "protection_url": f"{request.base_url}/protection",
        "_links": {"self": request.base_url, "html": f"{shown.html}/tree/{branch}"},
    }


@route("GET rules/branches/<path:branch>", needs="metadata")
def list_rules(repo: Repo, branch: str) -> list[Json]:
    _require_encoded(branch)
    settings = repo.settings
    if not settings.has_rulesets:
        raise Refusal(403, "Upgrade to GitHub Pro or make this repository public to enable this feature.")
    on_base = settings.base_requires_signatures == "ruleset" and branch == repo.default_branch
    rules: list[Json] = [{"type": "required_signatures"}] if settings.requires_signatures or on_base else []
    if settings.required_checks and not branch.startswith("ralph/"):
        checks = [{"context": name} for name in settings.required_checks]
        terms = {"required_status_checks": checks, "strict_required_status_checks_policy": settings.must_be_current}
        rules.append({"type": "required_status_checks", "parameters": terms})
    rules += [rule for pattern, rule in settings.other_rules if fnmatchcase(branch, pattern)]
    source = {"ruleset_source_type": "Repository", "ruleset_source": repo.name, "ruleset_id": repo.id}
    return [rule | source for rule in rules]


@route("GET compare/<one>...<other>", needs="contents")
def compare(repo: Repo, one: str, other: str) -> Json:
    common, shown = or_404(repo.storage.objects.merge_base(one, other)), Payloads(repo)
    behind, ahead = map(int, repo.storage.git("rev-list", "--count", "--left-right", f"{one}...{other}").split())
    return {
        **shown.diff_page(request.base_url, f"{shown.html}/compare/{one}...{other}"),
        "permalink_url": f"{shown.html}/compare/{one}...{other}",
        "base_commit": shown.commit(one),
        "merge_base_commit": shown.commit(common),
        "status": ("identical", "ahead", "behind", "diverged")[bool(ahead) + 2 * bool(behind)],
        "ahead_by": ahead,
        "behind_by": behind,
        "total_commits": ahead,
        "commits": [],
    }


@route("GET contents/<path:path>", needs="contents")
def get_contents(repo: Repo, path: str, ref: str = "") -> Json | Response:
    commit, shown = repo.head(ref) or ref, Payloads(repo)
    if (blob := repo.storage.blob(commit, path)) is None:
        entries = repo.storage.entries(commit).items()
        inside = [shown.entry(name, *entry) for name, entry in entries if name.rpartition("/")[0] == path]
        return jsonify(or_404(inside or None))
    sha, data = blob
    if len(data) > _MAX_CONTENT and ".object" not in request.headers.get("Accept", ""):
        raise Refusal(403, "This API returns blobs up to 1 MB in size.")
    content = base64.encodebytes(data).decode() if len(data) <= _MAX_CONTENT else ""
    return {**shown.entry(path, sha, len(data)), "encoding": "base64" if content else "none", "content": content}


@route("GET git/blobs/<sha>", needs="contents")
def get_blob(repo: Repo, sha: str) -> Json:
    data = or_404(repo.storage.objects.read([sha])[0])
    content = base64.encodebytes(data).decode()
    return {**Payloads(repo).git_object("blobs", sha), "size": len(data), "encoding": "base64", "content": content}


@route("POST git/commits", needs="contents")
def create_commit(repo: Repo, by: Token, tree: str, parents: list[str], message: str) -> Json:
    if repo.storage.git.attempt("cat-file", "-e", tree).code:
        raise Refusal(422, "Tree SHA does not exist")
    # GitHub signs for a bot, and not for a person's token.
    sha = repo.storage.commit(tree, parents, message, by.login, repo.now(), is_signed=by.permissions is not None)
    shown, now = Payloads(repo), stamp(repo.now())
    return {
        **shown.git_object("commits", sha),
        "author": {"name": by.login, "email": "bot@users.noreply.github.com", "date": now},
        "committer": {"name": "GitHub", "email": "noreply@github.com", "date": now},
        "message": message,
        "tree": shown.git_object("trees", tree),
        "parents": [shown.git_object("commits", parent) for parent in parents],
        "verification": shown.verification(sha),
    }
