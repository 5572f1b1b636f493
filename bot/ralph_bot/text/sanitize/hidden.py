"""Removes from Markdown what a person reading it on GitHub cannot see. Code stays as it is."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.common.utils import normalizeReference

from ralph_bot.decoding import unix_lines
from ralph_bot.text.sanitize.spans import ATTRIBUTE, spans

_BLOCKS = MarkdownIt("commonmark").disable("inline")
_KINDS = {"fence": "code", "code_block": "code", "html_block": "html", "inline": "prose"}
_ATTRIBUTE = re.compile(ATTRIBUTE)
_ADDRESS = re.compile(r"(?i)\s+(?:href|src)=\S+")
_LABEL = re.compile(r"\[([^\[\]]++)\](?!:)")
_FOOTNOTE = re.compile(r" {0,3}\[(\^[^\[\]]++)\]:")
_JOINERS = "\u200c\u200d"
_EMOJI_STYLES = "\ufe0e\ufe0f"
_BLANKS = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u3164\uffa0\ufe00-\ufe0d\U000e0000-\U000e0fff]")


def visible(markdown: str) -> str:
    shown = list(_without_comments(_blocks(unix_lines(markdown))))
    used = {normalizeReference(label) for kind, text, _ in shown if kind == "prose" for label in _LABEL.findall(text)}
    # A link definition or a footnote shows nowhere, unless something uses it.
    kept = [
        text if kind == "code" else without_invisibles(text)
        for kind, text, label in shown
        if not label or label in used
    ]
    return "\n".join(kept).strip("\n")


def _blocks(text: str) -> Iterator[tuple[str, str, str]]:
    """Split the text into blocks. Yield each block's kind, its text, and the link label that it defines."""
    lines = text.split("\n")
    found: dict[str, Any] = {}
    tokens = _BLOCKS.parse(text, found)
    kinds = {tuple(token.map): _KINDS[token.type] for token in tokens if token.map and token.type in _KINDS}
    kinds |= {tuple(duplicate["map"]): "unused" for duplicate in found.get("duplicate_refs", [])}
    links = {tuple(link["map"]): (label, link) for label, link in found.get("references", {}).items()}
    position = 0
    for (first, end), kind in sorted((kinds | dict.fromkeys(links, "link")).items()):
        if position < first:
            # Blank lines and rules; also whatever is nested deeper than the parser follows.
            yield "prose", "\n".join(lines[position:first]), ""
        block, position = "\n".join(lines[max(first, position) : end]), end
        if kind == "link":
            label, link = links[first, end]
            yield kind, f"[{label}]: {link['href']}" if link["title"] else block, label
        elif kind == "prose" and (footnote := _FOOTNOTE.match(block)):
            yield kind, block, normalizeReference(footnote[1])
        elif kind != "unused":
            yield kind, block, ""
    if position < len(lines):
        yield "prose", "\n".join(lines[position:]), ""


def _without_comments(blocks: Iterator[tuple[str, str, str]]) -> Iterator[tuple[str, str, str]]:
    """Remove HTML comments. One that is left open hides everything until a later HTML block closes it."""
    is_open = False
    for kind, text, label in blocks:
        if is_open:
            if kind != "html" or "-->" not in text:
                continue
            text, is_open = text.partition("-->")[2], False
        pieces, position = [], 0
        for span in spans(text, is_html=kind == "html") if kind != "code" else ():
            if span.kind != "code":
                pieces.append(text[position : span.start])
                pieces.append(_bare_tag(text[span.start : span.end]) if span.kind == "tag" else "")
                position, is_open = span.end, span.kind == "unclosed"
        yield kind, "".join([*pieces, text[position:]]), label


def _bare_tag(tag: str) -> str:
    inner = tag.removesuffix(">").rstrip("/").rstrip()
    return _ATTRIBUTE.sub(lambda match: match[0] if _ADDRESS.fullmatch(match[0]) else "", inner) + ">"


def without_invisibles(text: str) -> str:
    if text.isascii() and text.replace("\n", "").replace("\t", "").isprintable():
        return text
    kept = [" "]
    for char in _BLANKS.sub("", text):
        if _shows(char, kept[-1]):
            kept.append(char)
    return "".join(kept[1:])


def _shows(char: str, before: str) -> bool:
    """Return whether to keep a character. Emoji and some scripts need one joiner, but a run can hide data."""
    if char in _JOINERS:
        return not before.isascii() and before not in _JOINERS
    if char in _EMOJI_STYLES:
        return (not before.isascii() or before in "#*0123456789") and before not in _JOINERS + _EMOJI_STYLES
    return char in "\n\t" or unicodedata.category(char) not in ("Cf", "Cc", "Cs")
