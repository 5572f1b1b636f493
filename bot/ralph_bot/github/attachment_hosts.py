"""Decides from an address alone whether it is one of GitHub's attachments. Nothing else is ever downloaded."""

import re
from urllib.parse import urlsplit

from ralph_bot.github.repo_address import DEFAULT_SERVER_URL

_GUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# One segment of a path. It cannot be `..`, and has no encoded separator that a server might resolve.
_NAME = r"(?!(?:\.|%2[eE])+(?:/|$))(?:[\w.~+()!,@=-]|%(?!2[fF]|5[cC])[0-9A-Fa-f]{2})+"
_UPLOADS = rf"/(?:user-attachments|{_NAME}/{_NAME})"
_IMAGE = rf"/\d+/(?:\d+-)?(?P<asset>{_GUID})\.\w+"
_STORED = rf"/user/\d+/(?:repository/\d+/)?files/(?:(?P<asset>{_GUID})|\d+)"
_ANY = rf"(?:/{_NAME})+"
# Where github.com keeps them. Anyone can publish on its other hosts, and anyone can register a similar bucket.
_GITHUB_COM = {
    "https://user-images.githubusercontent.com": _IMAGE,
    "https://private-user-images.githubusercontent.com": _IMAGE,
    "https://objects.githubusercontent.com": rf"/github-production-repository-file-5c1aeb{_ANY}",
    "https://github-production-user-asset-6210df.s3.amazonaws.com": _IMAGE,
    "https://github-production-repository-file-5c1aeb.s3.amazonaws.com": _ANY,
}


def is_attachment(url: str, server_url: str) -> bool:
    """Return whether Ralph may request the address, whether it is written in an issue or reached by a redirect."""
    return _match(url, server_url) is not None


def asset_of(url: str, server_url: str) -> str | None:
    """Return the id of an uploaded image. It is the same in the address that was written and in a signed one."""
    found = _match(url, server_url)
    return found.groupdict().get("asset") if found else None


def _match(url: str, server_url: str) -> re.Match[str] | None:
    # URL parsers disagree about backslashes and white space.
    if "\\" in url or " " in url or not url.isprintable():
        return None
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    origin = f"{parts.scheme}://{parts.netloc}".lower()
    patterns = (pattern for known, pattern in _locations(server_url.lower()) if known == origin)
    return next(filter(None, (re.fullmatch(pattern, parts.path) for pattern in patterns)), None)


def _locations(server_url: str) -> list[tuple[str, str]]:
    """Return each origin that serves attachments, with the pattern of their paths there."""
    written = [
        (server_url, rf"{_UPLOADS}/assets/(?:\d+/)?(?P<asset>{_GUID})"),
        (server_url, rf"{_UPLOADS}/files/\d+/{_NAME}"),
    ]
    if server_url == DEFAULT_SERVER_URL:
        return [*written, *_GITHUB_COM.items()]
    # Enterprise Server, without and with subdomain isolation.
    return [*written, (server_url, f"/storage{_STORED}"), (server_url.replace("://", "://media.", 1), _STORED)]
