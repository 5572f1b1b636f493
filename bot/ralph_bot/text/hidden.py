"""Removes from Markdown what a person reading it on GitHub cannot see. Code stays as it is."""

import re
import unicodedata
from typing import Any

from markdown_it import MarkdownIt

from ralph_bot.decoding import unix_lines

_BLOCKS = MarkdownIt("commonmark").disable("inline")
_COMMENT = r"<!--.*?(?:-->|\Z)|<\?.*?\?>|<!\[CDATA\[.*?\]\]>"
_IN_HTML = re.compile(_COMMENT, re.DOTALL)
# The first group is what to keep: an escape or a code span. Within a paragraph an unclosed comment is visible text.
_IN_PARAGRAPH = re.compile(
    r"(\\.|(?<!`)(`+)(?!`).*?(?<!`)\2(?!`)|`+)|<!--.*?-->|<\?.*?\?>|(?<=!\[)[^\]]*(?=\]\()", re.DOTALL
)
_JOINERS = "\u200c\u200d"
_BLANKS = re.compile("[\u034f\u115f\u1160\u3164\uffa0\ufe00-\ufe0d\U000e0000-\U000e0fff]")


def visible(markdown: str) -> str:
    text = unix_lines(markdown)
    lines = text.split("\n")
    found: dict[str, Any] = {}
    kinds = {
        tuple(token.map): token.type
        for token in _BLOCKS.parse(text, found)
        if token.map and token.type in ("fence", "code_block", "html_block", "inline")
    }
    # A link definition shows nowhere, unless something uses it.
    definitions = [*found.get("references", {}).items(), *(("", twin) for twin in found.get("duplicate_refs", []))]
    for label, definition in definitions:
        if not label or text.upper().count(f"[{label}]") < 2:
            kinds[tuple(definition["map"])] = "definition"
    pieces, position = [], 0
    for (first, end), kind in sorted(kinds.items()):
        pieces += [without_invisibles(line) for line in lines[position:first]]
        block, position = "\n".join(lines[max(first, position) : end]), end
        if kind in ("fence", "code_block"):
            pieces.append(block)
        elif kind == "html_block":
            pieces.append(without_invisibles(_IN_HTML.sub("", block)))
        elif kind == "inline":
            pieces.append(without_invisibles(_IN_PARAGRAPH.sub(lambda match: match[1] or "", block)))
    pieces += [without_invisibles(line) for line in lines[position:]]
    return "\n".join(pieces).strip("\n")


def without_invisibles(text: str) -> str:
    if text.isascii() and text.replace("\n", "").replace("\t", "").isprintable():
        return text
    text = _BLANKS.sub("", text)
    return "".join(char for index, char in enumerate(text) if _shows(char, text[max(index - 1, 0)]))


def _shows(char: str, before: str) -> bool:
    if char in _JOINERS:
        # Emoji and several scripts need one joiner after a character of their own.
        return not before.isascii() and before not in _JOINERS
    return char in "\n\t" or unicodedata.category(char) not in ("Cf", "Cc", "Cs")
