"""Hidden markers with which Ralph finds its own comments. The comment's author must be checked too."""

import re

STATUS = "status"
# The start of the key of a line comment in Ralph's review.
FINDING = "finding-"
BODY_START = "<!-- ralph:begin -->"
BODY_END = "<!-- ralph:end -->"
_MARKER = re.compile(r"<!-- ralph:([\w=.-]+) -->")


def marked(key: str, body: str) -> str:
    return f"<!-- ralph:{key} -->\n{body}"


def key_of(body: str) -> str | None:
    """Return the key of a marker at the very start. Other workflows post as the same bot, and may quote one."""
    return match[1] if (match := _MARKER.match(body)) else None
