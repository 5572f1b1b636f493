"""The `[preview]` table."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from ralph_bot.config.hosts import is_localhost
from ralph_bot.model import Model

MAX_PAGES = 10


def as_page(text: str) -> str | None:
    """Return the text as a path, which cannot lead to another site when it follows the app's address, or None."""
    page = re.sub(r"^(?!/|[^/?#]*:)(?:\./)?", "/", text.strip())
    return page if page.isprintable() and re.fullmatch(r"/(?!/)[^\\]{0,200}", page) else None


def _page(text: str) -> str:
    if not (page := as_page(text)):
        raise ValueError("Give only the path that follows `url`, such as `/pricing`")
    return page


def _own_address(text: str) -> str:
    parts = urlsplit(text if "://" in (text := text.strip()) else f"http://{text}")
    is_plain = parts.scheme in ("http", "https") and not (parts.username or parts.query or parts.fragment)
    if not (is_plain and is_localhost(parts.hostname or "") and parts.port):
        raise ValueError("Give the address on localhost at which `cmd` serves the app, such as `http://localhost:3000`")
    return parts.geturl().rstrip("/")


_ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class Preview(Model):
    model_config = ConfigDict(extra="forbid")

    cmd: str = Field(pattern=r"\S")
    url: Annotated[str, AfterValidator(_own_address)]
    pages: Annotated[list[Annotated[str, AfterValidator(_page)]], _ONE_OR_MANY] = Field(["/"], max_length=MAX_PAGES)
    paths: Annotated[list[str], _ONE_OR_MANY] = Field(default_factory=list)
    timeout: float = Field(120, gt=0, allow_inf_nan=False)
