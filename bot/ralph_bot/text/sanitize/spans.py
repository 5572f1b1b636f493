"""Finds the code spans and the unseen parts of a paragraph in one pass.

markdown-it gives no positions within a paragraph, and without them the rest cannot be left exactly as it was written.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ralph_bot.grouping import grouped

ATTRIBUTE = r"""\s++[A-Za-z_:][\w.:-]*+(?:\s*+=\s*+(?:[^\s"'=<>`]++|'[^']*+'|"[^"]*+"))?+"""
_HTML = rf"<!--|<\?|<!\[CDATA\[|<!(?=[A-Za-z])|(?P<tag><[A-Za-z][\w-]*+(?:{ATTRIBUTE})++\s*+/?>)"
_IN_HTML = re.compile(_HTML)
_IN_PARAGRAPH = re.compile(
    rf"""\\.|`++|{_HTML}
    |!\[(?P<alt>[^\[\]`]++)(?=\][(\[])
    |\]\([^\s\[\]]*+(?P<title>\s++(?:"[^"]*+"|'[^']*+'|\([^()]*+\))\s*+)\)""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"<!--": "-->", "<?": "?>", "<![CDATA[": "]]>", "<!": ">"}


@dataclass(frozen=True)
class Span:
    # "unclosed" is a comment that hides whatever follows it. "tag" is an HTML tag that has attributes.
    kind: Literal["code", "hidden", "unclosed", "tag"]
    start: int
    end: int


def spans(text: str, is_html: bool = False) -> Iterator[Span]:
    """Yield the spans in order. In an HTML block, backticks and backslashes have no special meaning."""
    pattern = _IN_HTML if is_html else _IN_PARAGRAPH
    backticks = grouped((len(run[0]), run.start()) for run in re.finditer("`+", text))
    last = {closer: text.rfind(closer) for closer in _CLOSERS.values()}
    position = 0
    while match := pattern.search(text, position):
        opener, start, position = match[0], match.start(), match.end()
        if match.lastgroup:
            yield Span("tag" if match.lastgroup == "tag" else "hidden", *match.span(match.lastgroup))
        elif opener[0] == "`":
            same = backticks[len(opener)]
            if (index := bisect_left(same, position)) < len(same):
                position = same[index] + len(opener)
                yield Span("code", start, position)
        elif closer := _CLOSERS.get(opener):
            if last[closer] >= start + 2:
                position = text.index(closer, start + 2) + len(closer)
                yield Span("hidden", start, position)
            elif is_html and opener == "<!--":
                yield Span("unclosed", start, len(text))
                return
