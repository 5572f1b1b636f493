"""The repository and commit from which a user's workflows take Ralph's actions, and whether jobs can fetch them.

If they cannot, no job starts and nothing comments.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ralph_bot.errors import BadInput
from ralph_bot.finding import Finding, failed, ok, unknown
from ralph_bot.git.command import Git
from ralph_bot.github.client import Client, GitHubError, ignoring
from ralph_bot.github.repo_address import DEFAULT_API_URL, DEFAULT_SERVER_URL, RepoAddress
from ralph_bot.github.repo_settings import RepoSettings, RepoSummary
from ralph_bot.github.repository import Repository
from ralph_bot.onboarding.connection import address_of_url, known_address

_FORM = re.compile(r"(?P<repo>[A-Za-z0-9][\w.-]*/[\w.-]+)@(?P<ref>\w[\w./+-]*)", re.ASCII)
_NAMES_GITHUB = re.compile(r"(?i)(?:[\w+]+://)?(?:[^@/]+@)?[^:/]*github")
_ARCHIVE = re.compile(r"(?P<url>.+)/archive/(?:refs/(?:tags|heads)/)?(?P<ref>.+)\.(?:zip|tar\.gz)")
_STEER = "actions/steer/action.yml"
USE_ANOTHER = "run `ralph init --source OWNER/REPO@REF` with a public copy of Ralph"


@dataclass(frozen=True)
class ActionSource:
    repo: str
    ref: str

    @classmethod
    def parse(cls, text: str) -> "ActionSource":
        if not (match := _FORM.fullmatch(text.strip())):
            raise BadInput(f"{text!r} is not a source. Give Ralph's own repository and commit as OWNER/REPO@REF.")
        return cls(match["repo"], match["ref"])

    @property
    def is_pinned(self) -> bool:
        return re.fullmatch(r"[0-9a-f]{40}", self.ref) is not None

    def __str__(self) -> str:
        return f"{self.repo}@{self.ref}"


def installed_source(folder: Path, repo: str | None) -> ActionSource | None:
    """Return the installed commit, if a repository on the same GitHub host as the project in `folder` has it."""
    try:
        installed = metadata.distribution("ralph-bot")
    except metadata.PackageNotFoundError:
        return None
    # The installer's record (PEP 610) has no commit for a folder, so bot/hatch_build.py stores one.
    record = json.loads(installed.read_text("direct_url.json") or "{}")
    commit = record.get("vcs_info", {}).get("commit_id") or (installed.read_text("extra_metadata/commit") or "").strip()
    is_editable = record.get("dir_info", {}).get("editable")
    server_url = address.server_url if (address := known_address(folder, repo)) else DEFAULT_SERVER_URL
    return source_of(record.get("url", ""), "HEAD" if is_editable else commit, server_url)


def source_of(url: str, commit: str | None, server_url: str) -> ActionSource | None:
    if url.startswith("file:"):
        return _pushed(Path(url2pathname(urlsplit(url).path)), commit, server_url) if commit else None
    if not commit and (archive := _ARCHIVE.fullmatch(url)):
        url, commit = archive["url"], archive["ref"]
    repo = _repo_on(server_url, url)
    return ActionSource(repo, commit) if repo and commit else None


def _repo_on(server_url: str, url: str) -> str | None:
    """A workflow's `uses` has no host, so the name of a repository elsewhere could be a stranger's here."""
    address, host = address_of_url(url), urlsplit(server_url).hostname
    # An alias in ~/.ssh/config can stand for any host.
    is_guessed = host == "github.com" and not _NAMES_GITHUB.match(url)
    return address.repo if address and urlsplit(address.server_url).hostname == host and not is_guessed else None


def _pushed(checkout: Path, revision: str, server_url: str) -> ActionSource | None:
    """Return the source only if a remote has the commit, because Actions must be able to fetch it."""
    if not (checkout / ".git").exists():
        return None
    git = Git(checkout)
    if not (commit := git.attempt("rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}").text):
        return None
    for remote in sorted(git("remote").split(), key=lambda name: name != "origin"):
        repo = _repo_on(server_url, git("remote", "get-url", remote))
        if repo and git("for-each-ref", "--count=1", "--contains", commit, f"refs/remotes/{remote}"):
            return ActionSource(repo, commit)
    return None


def check_source(source: ActionSource, address: RepoAddress, token: str, user: RepoSummary) -> Finding:
    """`user` is the repository at `address`, whose workflows name the source."""
    client = Client(replace(address, repo=source.repo), token)
    if (found := RepoSettings(client).summary()) is None:
        return _invisible(source, address)
    if found.name.lower() != source.repo.lower():
        text = f"{source.repo} is now {found.name}, and Actions does not follow a rename."
        return failed(text, f"Run `ralph init --source {found.name}@{source.ref}`.")
    if Repository(client).file(_STEER, source.ref) is None:
        text = f"{source.repo} has no commit, tag or branch {source.ref} that holds Ralph's actions."
        return failed(text, "Push it there, or name another with `ralph init --source`.")
    if not found.is_private or found.name == user.name:
        return ok(f"Jobs can fetch Ralph from {source}.")
    return _private(source, client, found, user)


def refuse_older_source(source: ActionSource, address: RepoAddress, token: str) -> None:
    """A server would take its action for one of this release, and write states that it cannot read."""
    # `check_source` reports a source that cannot be read.
    with suppress(GitHubError):
        action = Repository(Client(replace(address, repo=source.repo), token)).file(_STEER, source.ref)
        if action and b"state-format" not in action:
            why = f"{source} is an older release of Ralph, which cannot read what this release's server stores."
            raise BadInput(f"{why} Nothing was changed. Name this release with --source.")


def _invisible(source: ActionSource, address: RepoAddress) -> Finding:
    text = f"{source.repo}, which holds Ralph's actions, is private or does not exist."
    if _owner(source.repo) == _owner(address.repo):
        return unknown(text, "Your token cannot see it. If it is private, it must share its actions.")
    if address.api_url != DEFAULT_API_URL:
        return unknown(text, "It is not on this server, so jobs can fetch it only through GitHub Connect.")
    return failed(text, f"Correct its name, or {USE_ANOTHER}.")


def _private(source: ActionSource, client: Client, found: RepoSummary, user: RepoSummary) -> Finding:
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
