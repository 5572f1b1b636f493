"""Finds the GitHub repository that a checkout belongs to, and the user's token for it."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from ralph_bot.errors import BadInput
from ralph_bot.git.command import Git
from ralph_bot.github.repo_address import DEFAULT_API_URL, RepoAddress

_SCP_STYLE = re.compile(r"(?:[^@/]+@)?(?P<host>[^:/]+):(?!//)(?P<path>.+)")
_REPO = re.compile(r"[\w.-]+/[\w.-]+")


def address_of_url(url: str) -> RepoAddress | None:
    """Return the repository that a git URL names, or None if it is not of the form HOST/OWNER/NAME."""
    if scp := _SCP_STYLE.fullmatch(url):
        url = f"ssh://{scp['host']}/{scp['path'].lstrip('/')}"
    try:
        parts = urlsplit(url.removeprefix("git+"))
        port = f":{parts.port}" if parts.port and parts.scheme != "ssh" else ""
    except ValueError:
        return None
    repo, host = parts.path.strip("/").removesuffix(".git"), parts.hostname
    if not host or not _REPO.fullmatch(repo):
        return None
    # An alias in ~/.ssh/config, such as github.com-work or work, is not a host that has an API.
    is_alias = parts.scheme == "ssh" and (host.startswith("github.com-") or "." not in host)
    if is_alias or host in ("github.com", "www.github.com", "ssh.github.com"):
        return RepoAddress.at(repo, DEFAULT_API_URL)
    if host.endswith(".ghe.com"):
        return RepoAddress.at(repo, f"https://api.{host}")
    return RepoAddress.at(repo, f"{'http' if parts.scheme == 'http' else 'https'}://{host}{port}/api/v3")


def find_address(folder: Path, repo_option: str | None = None) -> RepoAddress:
    """Use --repo, or the checkout's remote, or GITHUB_REPOSITORY. Raises BadInput if none names a repository."""
    remote = _remote_address(folder)
    if not (repo := repo_option or (remote.repo if remote else os.environ.get("GITHUB_REPOSITORY"))):
        raise BadInput(f"{folder} has no remote on GitHub. Add one with `git remote add`, or pass --repo OWNER/NAME.")
    defaults = {}
    if not (os.environ.get("RALPH_GITHUB_API_URL") or os.environ.get("GITHUB_API_URL")):
        host = os.environ.get("GH_HOST")
        if known := (address_of_url(f"https://{host}/{repo}") if host and repo_option else None) or remote:
            defaults["GITHUB_API_URL"] = known.api_url
    return RepoAddress.from_environment({**os.environ, **defaults}, repo)


def _remote_address(folder: Path) -> RepoAddress | None:
    if not folder.is_dir():
        return None
    git = Git(folder)
    # Outside a repository git lists none, and the caller asks for `--repo`.
    names = sorted(git.attempt("remote").text.split(), key=lambda name: name != "origin")
    return next(filter(None, (address_of_url(git("remote", "get-url", name)) for name in names)), None)


def find_token(address: RepoAddress) -> str | None:
    """Return the user's token, if any. As in gh, GH_TOKEN is not sent to a host that only a remote names."""
    host = urlsplit(address.server_url).netloc
    is_cloud = host == "github.com" or host.endswith(".ghe.com")
    chosen = {os.environ.get(name, "").rstrip("/") for name in ("RALPH_GITHUB_API_URL", "GITHUB_API_URL")}
    names = [] if is_cloud else ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]
    if is_cloud or address.api_url in chosen or host == os.environ.get("GH_HOST"):
        names += ["GH_TOKEN", "GITHUB_TOKEN"]
    return next((token for name in names if (token := os.environ.get(name, "").strip())), None) or _ask_gh(host)


def _ask_gh(host: str) -> str | None:
    try:
        command = ["gh", "auth", "token", "--hostname", host]
        answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return (answer.stdout.strip() or None) if answer.returncode == 0 else None


def known_address(folder: Path, repo_option: str | None = None) -> RepoAddress | None:
    with suppress(BadInput):
        return find_address(folder, repo_option)
    return None
