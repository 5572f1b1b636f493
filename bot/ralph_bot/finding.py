"""What one check of `ralph doctor` found, on this machine or in a job of the self-test."""

from dataclasses import dataclass
from enum import StrEnum
from functools import partial


class Verdict(StrEnum):
    OK = "ok"
    # The first run would start, but it would be slower or less safe.
    WARNING = "warn"
    FAILED = "FAIL"
    UNKNOWN = "?"


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    text: str
    fix: str = ""
    output: str = ""


ok, warning = partial(Finding, Verdict.OK), partial(Finding, Verdict.WARNING)
failed, unknown = partial(Finding, Verdict.FAILED), partial(Finding, Verdict.UNKNOWN)
