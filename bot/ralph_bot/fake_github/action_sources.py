"""GitHub's rule for fetching an action from a private repository."""

import re

from ralph_bot.fake_github.instance import Instance, Repo
from ralph_bot.github.repo_address import WORKFLOW


def resolve_error(site: Instance, repo: Repo) -> str:
    """Return the error with which a job of Ralph's fails to start. A repository that is not on the site is public."""
    if len(site.repos) < 2 or not (blob := repo.storage.blob(repo.head() or "", f".github/workflows/{WORKFLOW}")):
        return ""
    for name in re.findall(r"uses: ([\w.-]+/[\w.-]+)/actions/", blob[1].decode()):
        source = site.repos.get(name)
        if source and source is not repo and source.settings.private:
            is_shared = source.settings.shares_actions_with != "none" and name.split("/")[0] == repo.name.split("/")[0]
            if not (is_shared and repo.settings.private):
                return f"Unable to resolve action `{name}`, repository not found"
    return ""
