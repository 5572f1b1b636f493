"""Resolves a conflict in a changelog to which both sides only added entries."""

import re
import tempfile
from pathlib import Path, PurePosixPath

from markdown_it import MarkdownIt

from ralph_bot.git.command import Git

_NAMES = ("changelog", "changes", "history", "news", "releases", "releasenotes")
_SUFFIXES = ("", ".md", ".markdown", ".mdx", ".rst", ".txt", ".adoc")
_BLOCKS = MarkdownIt("commonmark").disable("inline")
_VERSION = re.compile(r"\d+\.\d+|\d{4}-\d\d-\d\d")
# Longer than any line that underlines a heading.
_MARKER_SIZE = 333
_CONFLICT = re.compile(
    rb"(?ms)^<{%(n)d}[^\n]*\n(.*?)^\|{%(n)d}[^\n]*\n(.*?)^={%(n)d}\r?\n(.*?)^>{%(n)d}[^\n]*\n" % {b"n": _MARKER_SIZE}
)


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
        if replaced or (both := _combine(theirs.splitlines(True), ours.splitlines(True))) is None:
            return None
        text += both + following
    return text


def _combine(first: list[bytes], second: list[bytes]) -> bytes | None:
    """Join two insertions at one place, so that every entry stays under the heading that its author chose."""
    shared, heading_ends = 0, {end for _, end in _headings(first)}
    for count, (one, other) in enumerate(zip(first, second, strict=False), 1):
        if one != other:
            break
        if not one.strip() or count in heading_ends:
            shared = count
    start, first, second = first[:shared], first[shared:], second[shared:]
    if _headings(first) and not _starts_with_heading(second):
        if _headings(second) and not _starts_with_heading(first):
            return None
        first, second = second, first
    if first and second and not first[-1].strip() and _is_list_item(second[0]) and _is_list_item(first[0]):
        # Both sides ended their entries with a blank line, which would split the list.
        first = first[:-1] if not second[-1].strip() else first
    elif first and first[-1].strip() and second and second[0].strip() and _starts_with_heading(second):
        first = [*first, b"\r\n" if first[-1].endswith(b"\r\n") else b"\n"]
    return b"".join([*start, *first, *second])


def _headings(lines: list[bytes]) -> list[tuple[int, int]]:
    """Return the first line of each heading and the line after it. Underlined ones are found too."""
    tokens = _BLOCKS.parse(b"".join(lines).decode("utf-8-sig", errors="replace"))
    return [(token.map[0], token.map[1]) for token in tokens if token.type == "heading_open" and token.map]


def _starts_with_heading(lines: list[bytes]) -> bool:
    return any(not b"".join(lines[:start]).strip() for start, _ in _headings(lines)[:1])


def _is_list_item(line: bytes) -> bool:
    return any(token.type == "list_item_open" for token in _BLOCKS.parse(line.decode(errors="replace")))


def _versions(text: bytes) -> set[str]:
    lines = text.splitlines(True)
    return {found for start, _ in _headings(lines) for found in _VERSION.findall(lines[start].decode(errors="replace"))}
