"""Computes a failure's signature, which ignores the parts of the output that differ between runs."""

import re

from ralph_bot.model import digest

ERROR_LINE = re.compile(
    r"(?i)error|fail|assert|exception|traceback|panic|fatal|not ok|expected|not found|cannot |denied|[✕✖✗]|^E\s"
)
_TEST_COUNT = re.compile(r"(?i)\b\d+ (passed|passing|total|tests?|source files?|files? checked)\b|^\W*(pass|tests) \d+")
_VOLATILE = re.compile(
    r"\d{4}-\d\d-\d\d[T ][\d:.,]+Z?|\b\d\d?:\d\d:\d\d(?:[.,]\d+)?"  # times
    r"|\b\d+(?:\.\d+)? ?(?:[nµum]?s|secs?|seconds?|min)\b|duration_ms:? [\d.]+"  # durations
    r"|0x[0-9a-fA-F]+|\b[0-9a-f]{12,}\b|\b[0-9a-f-]{36}\b|\b(?:\d{1,3}\.){3}\d{1,3}(?::\d+)?|\bpid[ =:]\d+"  # addresses
    r"|(?<=') \(\d+\)|\bThreadId\(\d+\)|\b(?:goroutine|[Tt]hread|tid)[ =#-]\d+|\bpool-\d+|^==\d+==|\[gw\d+\]"  # threads
    r"|(?:/private)?/(?:tmp|var/tmp|var/folders)/[^\s'\":]*|\S*/_temp/[^\s'\":]*"  # temporary paths
    r"|(?<=\w):\d+(?::\d+)?|\bline \d+|\[ *\d+%\]"  # positions, which move when lines are added
)


def signature(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip() and not _TEST_COUNT.search(line)]
    relevant = [line for line in lines if ERROR_LINE.search(line)] or lines
    return digest(sorted({_VOLATILE.sub("", line[:500]) for line in relevant}))
