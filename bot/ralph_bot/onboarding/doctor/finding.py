"""What one check found."""

from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    OK = "ok"
    # The first run would start, but something would be worse than it need be.
    WARNING = "warn"
    FAILED = "FAIL"
    UNKNOWN = "?"


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    text: str
    fix: str = ""
    output: str = ""


def ok(text: str) -> Finding:
    return Finding(Verdict.OK, text)


def warning(text: str, fix: str) -> Finding:
    return Finding(Verdict.WARNING, text, fix)


def failed(text: str, fix: str, output: str = "") -> Finding:
    return Finding(Verdict.FAILED, text, fix, output)


def unknown(text: str, fix: str, output: str = "") -> Finding:
    return Finding(Verdict.UNKNOWN, text, fix, output)
