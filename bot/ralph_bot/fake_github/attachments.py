"""Attachments. They are not part of the API, and in a private repository no token can download one.

An image there can be reached only through the signed link in its issue's or comment's HTML, which lasts five minutes.
"""

import hmac
import re
import secrets

from markdown_it import MarkdownIt

from ralph_bot.fake_github.instance import Repo

LINK_LIFETIME = 300
_KEY = secrets.token_bytes()


def body_html(repo: Repo, body: str) -> str:
    def signed(image: re.Match[str]) -> str:
        return signed_link(repo, image[1]) if image[1] in repo.uploads else image[0]

    return re.sub(rf"{re.escape(repo.site.url)}/user-attachments/assets/([\w-]+)", signed, MarkdownIt().render(body))


def signed_link(repo: Repo, key: str) -> str:
    expires = int(repo.now().timestamp()) + LINK_LIFETIME
    return f"{repo.site.url}/storage/user/1/files/{key}?jwt={expires}.{signature_of(key, str(expires))}"


def signature_of(key: str, expires: str) -> str:
    return hmac.new(_KEY, f"{key} {expires}".encode(), "sha256").hexdigest()
