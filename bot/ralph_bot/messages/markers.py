"""Hidden markers by which Ralph finds its own comments again. A marker counts only with the right author."""

import re

STATUS = "status"
BODY_START = "<!-- ralph:begin -->"
BODY_END = "<!-- ralph:end -->"
_MARKER = re.compile(r"<!-- ralph:([\w=.-]+) -->")


def marked(key: str, body: str) -> str:
    return f"<!-- ralph:{key} -->\n{body}"


def key_of(body: str) -> str | None:
    """Only at the very start: other workflows post under the same bot, and may quote anyone."""
    return match[1] if (match := _MARKER.match(body)) else None
