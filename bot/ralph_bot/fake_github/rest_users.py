"""REST: accounts."""

from flask import Blueprint

from ralph_bot.fake_github.payloads import Json, Payloads, stamp
from ralph_bot.fake_github.routing import current_site

blueprint = Blueprint("users", __name__)


@blueprint.get("/api/v3/users/<login>")
def get_user(login: str) -> Json:
    site = current_site()
    repo = next(iter(site.repos.values()))
    return {
        **Payloads(site.url, repo).user(login),
        **dict.fromkeys(("name", "company", "blog", "location", "email", "hireable", "bio")),
        **dict.fromkeys(("public_repos", "public_gists", "followers", "following"), 0),
        **dict.fromkeys(("created_at", "updated_at"), stamp(repo.created_at)),
    }
