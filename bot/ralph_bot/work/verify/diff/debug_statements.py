"""Finds breakpoints and debug output that were left in the code."""

from ralph_bot.loop.model.result import CheckWarning, WarningKind
from ralph_bot.work.verify.diff.model import Diff, warnings_by_file


def find(diff: Diff) -> list[CheckWarning]:
    if diff.asks_for("debug"):
        return []
    matches = diff.added(lambda source: source.in_code("debug"))
    return warnings_by_file(WarningKind.SCRATCH_FILE, matches, "has a new debugging statement", "Remove it.")
