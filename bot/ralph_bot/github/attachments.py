"""Downloads attachments. No token is sent, and every address on the way must be one of GitHub's attachments."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urljoin

import requests

from ralph_bot.github import queries
from ralph_bot.github.attachment_hosts import asset_of, is_attachment
from ralph_bot.github.client import Client, GitHubError, NotPermitted
from ralph_bot.github.references import image_addresses
from ralph_bot.loop.model.links import MAX_ATTACHMENT_BYTES, Omission

MAX_REDIRECTS = 3
TIMEOUT = 20


@dataclass(frozen=True)
class SignedLinks:
    # By the image's id.
    urls: dict[str, str]
    # Why an image may be missing from `urls`, if GitHub did not answer for everything.
    problem: Omission | None = None


def signed_links(client: Client, holders: Iterable[str]) -> SignedLinks:
    """Ask for the HTML of issues and comments. It has links to their images that need no login for five minutes."""
    try:
        data, errors = client.graphql_in_part(queries.RENDERED, ids=sorted(set(holders)))
    except GitHubError as error:
        return SignedLinks({}, Omission.NO_PERMISSION if isinstance(error, NotPermitted) else Omission.DOWNLOAD_FAILED)
    urls = [url for node in data["nodes"] if node for url in image_addresses(node["bodyHTML"])]
    by_asset = {asset: url for url in urls if (asset := asset_of(url, client.address.server_url))}
    return SignedLinks(by_asset, Omission.NO_PERMISSION if "FORBIDDEN" in errors else None)


def download(url: str, server_url: str) -> bytes | Omission:
    deadline = time.monotonic() + 2 * TIMEOUT
    try:
        for _ in range(MAX_REDIRECTS + 1):
            if not is_attachment(url, server_url):
                return Omission.NEEDS_BROWSER if url.startswith(f"{server_url}/login") else Omission.OTHER_HOST
            # Without an `auth` of its own, requests would send a login from ~/.netrc.
            with requests.get(url, stream=True, allow_redirects=False, timeout=TIMEOUT, auth=lambda sent: sent) as got:
                if not got.is_redirect:
                    return _content(got, deadline)
                url = urljoin(url, got.headers["location"])
    except (requests.RequestException, ValueError):
        pass
    return Omission.DOWNLOAD_FAILED


def _content(response: requests.Response, deadline: float) -> bytes | Omission:
    if response.status_code != 200:
        return Omission.NEEDS_BROWSER if response.status_code in (401, 403, 404) else Omission.DOWNLOAD_FAILED
    data = bytearray()
    for chunk in response.iter_content(65_536):
        data += chunk
        if len(data) > MAX_ATTACHMENT_BYTES:
            return Omission.TOO_LARGE
        if time.monotonic() > deadline:
            return Omission.DOWNLOAD_FAILED
    return bytes(data)
