"""Decodes text files and JSON as editors save them."""

import codecs
import json
from collections import Counter

import chardet

from ralph_bot.errors import BadInput

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")


def encoding_of(data: bytes) -> str:
    """ASCII counts as UTF-8, so that any text can be added to it. So does data that chardet takes for binary."""
    found = chardet.detect(data, include_encodings=["ascii", *_UNICODE, "cp1252"], max_bytes=len(data) or 1)["encoding"]
    return "utf-8" if found in (None, "ascii") else codecs.lookup(found or "").name


def decode(data: bytes, name: str) -> str:
    """Return the text of a file, with LF line ends and no byte order mark."""
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        raise BadInput(f"{name} is not text that Ralph can read (byte {error.start}). Save it as UTF-8.") from error
    return unix_lines(text)


def decode_leniently(data: bytes) -> str:
    """Decode text that is only shown to an agent, and replace any invalid character."""
    return unix_lines(data.decode(encoding_of(data), "replace"))


def exact_encoding_of(data: bytes) -> str:
    """Return the codec that reproduces the same bytes. It keeps the byte order, and the mark as a character."""
    encoding = encoding_of(data)
    if encoding in ("utf-16", "utf-32"):
        return f"{encoding}-{'le' if data.startswith(codecs.BOM_UTF16_LE) else 'be'}"
    return encoding.removesuffix("-sig")


def unix_lines(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def typing_hint(line: str) -> str:
    """Return advice about a character that an editor or a chat window may have put in the line."""
    if line.startswith("``"):
        return "Remove the ``` lines around the text."
    if "\xa0" in line:
        return "It holds a no-break space: type an ordinary one."
    return 'Use straight quotes (").' if any(quote in line for quote in "“”„‘’") else ""


def parse_json(text: str, name: str) -> object:
    def without_duplicates(pairs: list[tuple[str, object]]) -> dict[str, object]:
        if len(members := dict(pairs)) < len(pairs):
            key = json.dumps(Counter(key for key, _ in pairs).most_common(1)[0][0], ensure_ascii=False)
            raise BadInput(f"{name} has the key {key} twice in one object. Remove or merge one.")
        return members

    try:
        return json.loads(text, object_pairs_hook=without_duplicates, parse_float=_as_written, parse_constant=str)
    except json.JSONDecodeError as error:
        raise BadInput(_json_fault(error, name)) from error
    except RecursionError as error:
        raise BadInput(f"{name} is nested more than 50 levels deep. Flatten it.") from error
    except ValueError as error:
        raise BadInput(f"{name} holds a number with thousands of digits. Put quotes around it.") from error


def _as_written(number: str) -> float | str:
    """Keep a number as text if converting would change it, so that the id 2.10 does not become 2.1."""
    return float(number) if repr(float(number)) == number else number


def _json_fault(error: json.JSONDecodeError, name: str) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    advice = typing_hint(after.partition("\n")[0][:2]) or "Look there for a missing comma, quote or bracket."
    # Python 3.13 points at a trailing comma, and earlier versions at the bracket after it.
    if before.endswith(",") and after.startswith(("]", "}")):
        error = json.JSONDecodeError("trailing comma", error.doc, len(before) - 1)
    if "trailing comma" in error.msg:
        error.msg, advice = "a trailing comma", "Remove it."
    elif after.startswith(("//", "/*", "#")):
        advice = "JSON has no comments or titles: remove that line."
    elif after.startswith("'"):
        advice = 'Use double quotes (").'
    elif not error.doc.strip():
        advice = "The file is empty: fill it or delete it."
    return f"{name} is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}. {advice}"
