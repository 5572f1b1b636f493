"""Checks that a repository's jobs can fetch Ralph's actions. If they cannot, no job starts and nothing comments."""

from dataclasses import replace

from ralph_bot.finding import Finding, failed, ok, unknown
from ralph_bot.github.client import Client, ignoring
from ralph_bot.github.repo_address import DEFAULT_API_URL, RepoAddress
from ralph_bot.github.repo_settings import RepoSettings, RepoSummary
from ralph_bot.github.repository import Repository
from ralph_bot.onboarding.source import Source

USE_ANOTHER = "run `ralph init --source OWNER/REPO@REF` with a public copy of Ralph"


def check_source(source: Source, address: RepoAddress, token: str, user: RepoSummary) -> Finding:
    """`user` is the repository at `address`, whose workflows name the source."""
    client = Client(replace(address, repo=source.repo), token)
    if (found := RepoSettings(client).summary()) is None:
        return _invisible(source, address)
    if found.name.lower() != source.repo.lower():
        text = f"{source.repo} is now {found.name}, and Actions does not follow a rename."
        return failed(text, f"Run `ralph init --source {found.name}@{source.ref}`.")
    if Repository(client).file("actions/steer/action.yml", source.ref) is None:
        text = f"{source.repo} has no commit, tag or branch {source.ref} that holds Ralph's actions."
        return failed(text, "Push it there, or name another with `ralph init --source`.")
    if not found.is_private or found.name == user.name:
        return ok(f"Jobs can fetch Ralph from {source}.")
    return _private(source, client, found, user)


def _invisible(source: Source, address: RepoAddress) -> Finding:
    text = f"{source.repo}, which holds Ralph's actions, is private or does not exist."
    if _owner(source.repo) == _owner(address.repo):
        return unknown(text, "Your token cannot see it. If it is private, it must share its actions.")
    if address.api_url != DEFAULT_API_URL:
        return unknown(text, "It is not on this server, so jobs can fetch it only through GitHub Connect.")
    return failed(text, f"Correct its name, or {USE_ANOTHER}.")


def _private(source: Source, client: Client, found: RepoSummary, user: RepoSummary) -> Finding:
    text = f"{source.repo}, which holds Ralph's actions, is private"
    make_public = f"Make it public, or {USE_ANOTHER}."
    if not user.is_private:
        return failed(f"{text}, so a public repository cannot use them.", make_public)
    level = None
    with ignoring(403, 404):
        level = RepoSettings(client).shares_actions_with()
    may_share_enterprise = found.in_organization and user.in_organization and level in (None, "enterprise")
    if _owner(found.name) != _owner(user.name):
        if may_share_enterprise:
            return unknown(f"{text} and has another owner.", f"That works only within one enterprise. {make_public}")
        return failed(f"{text} and has another owner, so no job here can fetch them.", make_public)
    share = f"Under Access at {client.address.url}/settings/actions, let its owner's other repositories use them."
    if level is None:
        return unknown(f"{text}, and only its administrators can see whether it shares them.", share)
    if level == "none":
        return failed(f"{text} and does not share them.", share)
    return ok(f"Jobs can fetch Ralph from {source}, which is private and shares its actions.")


def _owner(repo: str) -> str:
    return repo.partition("/")[0].lower()
