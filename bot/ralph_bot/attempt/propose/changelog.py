"""Resolves a conflict in a changelog to which both sides only added entries."""

import re
import tempfile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from markdown_it import MarkdownIt

from ralph_bot.git.command import Git

_NAMES = ("changelog", "changes", "history", "news", "releases", "releasenotes")
_SUFFIXES = ("", ".md", ".markdown", ".mdx", ".rst", ".txt", ".adoc")
_BLOCKS = MarkdownIt("commonmark").disable("inline")
_VERSION = re.compile(r"\d+\.\d+|\d{4}-\d\d-\d\d")
# The start of a release in plain text, AsciiDoc or reStructuredText, whose headings Markdown does not know.
_VERSION_LINE = re.compile(rb"(?i)(?:=+ )?(?:version |release )?[\[`]?v?\d+\.\d+")
# Longer than any line that underlines a heading.
_MARKER_SIZE = 333
_CONFLICT = re.compile(
    rb"(?ms)^<{%(n)d}[^\n]*\n(.*?)^\|{%(n)d}[^\n]*\n(.*?)^={%(n)d}\r?\n(.*?)^>{%(n)d}[^\n]*\n" % {b"n": _MARKER_SIZE}
)

Lines = list[bytes]


class _Heading(NamedTuple):
    level: int
    # Its first line, and the line after it.
    start: int
    end: int


def is_changelog(path: str) -> bool:
    file = PurePosixPath(path.lower())
    return file.stem.replace("-", "").replace("_", "") in _NAMES and file.suffix in _SUFFIXES


def merge_entries(git: Git, ancestor: bytes, branch: bytes, base: bytes) -> bytes | None:
    """Return the file with both sides' entries, or None if choosing their place takes judgement."""
    # After a release, the lines around the branch's entry may belong to a version that does not contain it.
    if _versions(base) != _versions(ancestor) and ancestor:
        return None
    newline = b"\r\n" if b"\r\n" in base else b"\n"
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("branch", "ancestor", "base")]
        for file, text in zip(files, (branch, ancestor, base), strict=True):
            file.write_bytes(text if text.endswith(b"\n") or not text else text + newline)
        merged = git.attempt("merge-file", "--stdout", "--diff3", f"--marker-size={_MARKER_SIZE}", *map(str, files))
    # The status is the number of conflicts, up to 127. A higher one is an error, such as a binary file.
    if not 0 <= merged.code <= 127:
        return None
    text, *rest = _CONFLICT.split(merged.data)
    for ours, replaced, theirs, following in zip(*[iter(rest)] * 4, strict=True):
        if replaced:
            return None
        text += b"".join([*_combine(theirs.splitlines(True), ours.splitlines(True)), following])
    return text


def _combine(first: Lines, second: Lines) -> Lines:
    """Join two insertions at one place, so that every entry stays under the heading that its author chose."""
    levels = [heading.level for lines in (first, second) for heading in _headings(lines)]
    if not levels:
        return _join_entries(first, second)
    (before, sections), (other_before, others) = _sections(first, min(levels)), _sections(second, min(levels))
    for title, body in others:
        same = next((n for n, (own, _) in enumerate(sections) if b"".join(own).split() == b"".join(title).split()), -1)
        if same < 0:
            sections.append((title, body))
        else:
            sections[same] = sections[same][0], _combine(sections[same][1], body)
    joined = _combine(before, other_before)
    for title, body in sections:
        if joined and joined[-1].strip():
            joined.append(b"\r\n" if joined[-1].endswith(b"\r\n") else b"\n")
        joined += [*title, *body]
    return joined


def _sections(lines: Lines, level: int) -> tuple[Lines, list[tuple[Lines, Lines]]]:
    """Return the lines before the first heading of that level, and each such heading with the lines under it."""
    headings = [heading for heading in _headings(lines) if heading.level == level]
    starts = [*(heading.start for heading in headings), len(lines)]
    spans = zip(headings, starts[1:], strict=True)
    return lines[: starts[0]], [(lines[each.start : each.end], lines[each.end : end]) for each, end in spans]


def _join_entries(first: Lines, second: Lines) -> Lines:
    """Paragraphs and list items with which both sides begin are kept once."""
    shared = 0
    for count, (one, other) in enumerate(zip(first, second, strict=False), 1):
        if one != other:
            break
        following = [*first[count : count + 1], *second[count : count + 1]]
        if not one.strip() or all(_is_list_item(line) and not line[:1].isspace() for line in following):
            shared = count
    start, first, second = first[:shared], first[shared:], second[shared:]
    if not b"".join(second).strip():
        return [*start, *first, *(second if not first or first[-1].strip() else [])]
    if not b"".join(first).strip():
        return _join_entries([*start, *second], [*start, *first])
    are_lists = _is_list_item(first[0]) and _is_list_item(second[0])
    if are_lists and not (first[-1].strip() or second[-1].strip()):
        # Both sides ended their entries with a blank line, which would split the list.
        first = first[:-1]
    return [*start, *first, *second]


def _headings(lines: Lines) -> list[_Heading]:
    """Underlined headings are found too."""
    tokens = _BLOCKS.parse(b"".join(lines).decode("utf-8-sig", errors="replace"))
    return [_Heading(int(each.tag[1]), *each.map) for each in tokens if each.type == "heading_open" and each.map]


def _is_list_item(line: bytes) -> bool:
    return any(token.type == "list_item_open" for token in _BLOCKS.parse(line.decode(errors="replace")))


def _versions(text: bytes) -> set[str]:
    lines = text.splitlines(True)
    titles = [lines[heading.start] for heading in _headings(lines)] + list(filter(_VERSION_LINE.match, lines))
    return {found for title in titles for found in _VERSION.findall(title.decode(errors="replace"))}
