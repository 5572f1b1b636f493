"""Writes a line as Markdown code."""

import re


def code_span(line: str) -> str:
    """Return a code span that its content cannot close."""
    ticks = "`" * (1 + max(map(len, re.findall(r"`+", line)), default=0))
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"
