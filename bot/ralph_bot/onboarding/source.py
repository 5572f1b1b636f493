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
from ralph_bot.onboarding.connection import address_of_url

_FORM = re.compile(r"(?P<repo>[A-Za-z0-9][\w.-]*/[\w.-]+)@(?P<ref>\w[\w./+-]*)", re.ASCII)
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


def installed_source() -> Source | None:
    """Read the source from the installer's record (PEP 610). A wheel or an unpushed commit has none."""
    try:
        record = json.loads(metadata.distribution("ralph-bot").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    return source_of(record.get("url", ""), record.get("vcs_info", {}).get("commit_id"))


def source_of(url: str, commit: str | None) -> Source | None:
    if url.startswith("file:"):
        return _pushed(Path(url2pathname(urlsplit(url).path)), commit or "HEAD")
    if not commit and (archive := _ARCHIVE.fullmatch(url)):
        url, commit = archive["url"], archive["ref"]
    address = address_of_url(url)
    return Source(address.repo, commit) if address and commit else None


def _pushed(checkout: Path, revision: str) -> Source | None:
    """Return the source only if a remote has the commit, because Actions must be able to fetch it."""
    if not (checkout / ".git").exists():
        return None
    git = Git(checkout)
    if not (commit := git.attempt("rev-parse", "--verify", "--quiet", revision).text):
        return None
    for remote in sorted(git("remote").split(), key=lambda name: name != "origin"):
        address = address_of_url(git("remote", "get-url", remote))
        if address and git("for-each-ref", "--count=1", "--contains", commit, f"refs/remotes/{remote}"):
            return Source(address.repo, commit)
    return None
