"""Saves the loop's images and attached logs in a folder outside the work tree, for the agent to read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from ralph_bot.decoding import decode_leniently
from ralph_bot.github.attachment_hosts import asset_of
from ralph_bot.github.attachments import SignedLinks, download, signed_links
from ralph_bot.github.client import Client
from ralph_bot.loop.model.links import Attachment, Omission, Unread
from ralph_bot.text.sanitize.escape import plain
from ralph_bot.text.sanitize.hidden import without_invisibles

_TEXT_SUFFIXES = (".log", ".txt", ".md", ".json", ".jsonc", ".csv", ".tsv", ".patch", ".diff", ".xml", ".yaml", ".yml")
_SIGNATURES = {b"\x89PNG\r\n\x1a\n": ".png", b"\xff\xd8\xff": ".jpg", b"GIF87a": ".gif", b"GIF89a": ".gif"}


@dataclass(frozen=True)
class Downloads:
    # By the address that the issue gives.
    files: dict[str, Path] = field(default_factory=dict)
    failed: list[Unread] = field(default_factory=list)


def download_attachments(client: Client, attachments: Sequence[Attachment], folder: Path) -> Downloads:
    """This makes at most one API request, and none if every image can be downloaded without a login."""
    server_url, downloads = client.address.server_url, Downloads()
    signed: SignedLinks | None = None
    for number, attachment in enumerate(attachments, 1):
        data = download(attachment.url, server_url)
        if data is Omission.NEEDS_BROWSER and (asset := asset_of(attachment.url, server_url)):
            signed = signed or signed_links(client, (each.holder for each in attachments))
            data = download(signed.urls[asset], server_url) if asset in signed.urls else signed.problem or data
        content = data if isinstance(data, Omission) else _checked(data, attachment.url)
        if isinstance(content, Omission):
            downloads.failed.append(Unread(kind=attachment.kind, url=attachment.url, reason=content))
        else:
            # The uploader chose the file's name, so none of it is used.
            path = downloads.files[attachment.url] = folder / f"attachment-{number}{content[0]}"
            path.write_bytes(content[1])
    return downloads


def _checked(data: bytes, url: str) -> tuple[str, bytes] | Omission:
    """Return the suffix and the content to save. A text loses its colour codes and invisible characters."""
    if suffix := next((suffix for start, suffix in _SIGNATURES.items() if data.startswith(start)), None):
        return suffix, data
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return ".webp", data
    if PurePosixPath(urlsplit(url).path).suffix.lower() not in _TEXT_SUFFIXES or "\0" in (
        text := decode_leniently(data)
    ):
        return Omission.FILE_TYPE
    return ".txt", without_invisibles(plain(text)).encode()
