"""Accepts a picture only if it is a whole PNG file of a sensible size. Both `work` and `steer` check that."""

import struct
import zlib
from collections.abc import Mapping, Sequence

from ralph_bot.loop.model.result import MAX_PICTURED_PAGES, MAX_WARNINGS, Pictures

MAX_BYTES = 5_000_000
_MAX_PIXELS = 20_000_000
_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


def accepted(pairs: Mapping[str, Sequence[bytes]], same: int, causes: list[str]) -> tuple[Pictures, dict[str, bytes]]:
    """Return the pages whose two pictures can be shown, with the reason for each other, and their files by name."""
    pages, causes = list[str](), list(causes)
    for page, pair in pairs.items():
        if refusal := next(filter(None, map(why_refused, pair)), ""):
            causes.append(f"A picture of {page} is refused, because it {refusal}.")
        elif len(pages) == MAX_PICTURED_PAGES:
            causes.append(f"{page} differs too, but only {MAX_PICTURED_PAGES} pages are shown.")
        else:
            pages.append(page)
    pictures = Pictures(pages=pages, same=same, not_checked=causes[:MAX_WARNINGS])
    return pictures, {name: pairs[page][side] for page, names in pictures.pairs for side, name in enumerate(names)}


def why_refused(data: bytes) -> str:
    """Return why the file cannot be shown, or an empty string. It is enough to give one byte more than the limit."""
    if len(data) > MAX_BYTES:
        return f"is larger than {MAX_BYTES // 10**6} MB"
    if not data.startswith(_START) or not _is_whole(data):
        return "is not a PNG image"
    width, height = struct.unpack_from(">II", data, len(_START))
    return "" if 0 < width * height <= _MAX_PIXELS else f"has {width} by {height} pixels"


def _is_whole(data: bytes) -> bool:
    """Return whether it consists of chunks with correct checksums, which hold pixels and end where the file does."""
    at, kinds = 8, []
    while at < len(data):
        end = at + 8 + int.from_bytes(data[at : at + 4])
        if data[end : end + 4] != zlib.crc32(data[at + 4 : end]).to_bytes(4):
            return False
        kinds.append(data[at + 4 : at + 8])
        at = end + 4
    return b"IDAT" in kinds and kinds[-1] == b"IEND"
