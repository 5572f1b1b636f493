"""The repository and commit from which a user's workflows take Ralph's actions."""

import json
import re
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ralph_bot.errors import BadInput
from ralph_bot.git.command import Git
from ralph_bot.github.repo_address import DEFAULT_SERVER_URL
from ralph_bot.onboarding.connection import address_of_url, find_address

_FORM = re.compile(r"(?P<repo>[A-Za-z0-9][\w.-]*/[\w.-]+)@(?P<ref>\w[\w./+-]*)", re.ASCII)
_NAMES_GITHUB = re.compile(r"(?i)(?:[\w+]+://)?(?:[^@/]+@)?[^:/]*github")
_ARCHIVE = re.compile(r"(?P<url>.+)/archive/(?:refs/(?:tags|heads)/)?(?P<ref>.+)\.(?:zip|tar\.gz)")


@dataclass(frozen=True)
class Source:
    repo: str
    ref: str

    @classmethod
    def parse(cls, text: str) -> "Source":
        if not (match := _FORM.fullmatch(text.strip())):
            raise BadInput(f"{text!r} is not a source. Give Ralph's own repository and commit as OWNER/REPO@REF.")
        return cls(match["repo"], match["ref"])

    @property
    def is_pinned(self) -> bool:
        return re.fullmatch(r"[0-9a-f]{40}", self.ref) is not None

    def __str__(self) -> str:
        return f"{self.repo}@{self.ref}"


def installed_source(folder: Path, repo: str | None) -> Source | None:
    """Return the installed commit, if a repository on the same GitHub host as the project in `folder` has it."""
    try:
        installed = metadata.distribution("ralph-bot")
    except metadata.PackageNotFoundError:
        return None
    # The installer's record (PEP 610) has no commit for a folder, so bot/hatch_build.py stores one.
    record = json.loads(installed.read_text("direct_url.json") or "{}")
    commit = record.get("vcs_info", {}).get("commit_id") or (installed.read_text("extra_metadata/commit") or "").strip()
    is_editable = record.get("dir_info", {}).get("editable")
    return source_of(record.get("url", ""), "HEAD" if is_editable else commit, _server_of(folder, repo))


def _server_of(folder: Path, repo: str | None) -> str:
    try:
        return find_address(folder, repo).server_url
    except BadInput:
        return DEFAULT_SERVER_URL


def source_of(url: str, commit: str | None, server_url: str) -> Source | None:
    if url.startswith("file:"):
        return _pushed(Path(url2pathname(urlsplit(url).path)), commit, server_url) if commit else None
    if not commit and (archive := _ARCHIVE.fullmatch(url)):
        url, commit = archive["url"], archive["ref"]
    repo = _repo_on(server_url, url)
    return Source(repo, commit) if repo and commit else None


def _repo_on(server_url: str, url: str) -> str | None:
    """A workflow's `uses` has no host, so the name of a repository elsewhere could be a stranger's here."""
    address, host = address_of_url(url), urlsplit(server_url).hostname
    # An alias in ~/.ssh/config can stand for any host.
    is_guessed = host == "github.com" and not _NAMES_GITHUB.match(url)
    return address.repo if address and urlsplit(address.server_url).hostname == host and not is_guessed else None


def _pushed(checkout: Path, revision: str, server_url: str) -> Source | None:
    """Return the source only if a remote has the commit, because Actions must be able to fetch it."""
    if not (checkout / ".git").exists():
        return None
    git = Git(checkout)
    if not (commit := git.attempt("rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}").text):
        return None
    for remote in sorted(git("remote").split(), key=lambda name: name != "origin"):
        repo = _repo_on(server_url, git("remote", "get-url", remote))
        if repo and git("for-each-ref", "--count=1", "--contains", commit, f"refs/remotes/{remote}"):
            return Source(repo, commit)
    return None
