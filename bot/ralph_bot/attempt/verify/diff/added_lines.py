"""Finds the faults that one added line shows: debug output, a breakpoint, or an assertion that cannot fail."""

from ralph_bot.attempt.verify.diff.model import Diff, warnings_by_file
from ralph_bot.loop.model.result import CheckWarning, WarningKind


def swallowed_assertions(diff: Diff) -> list[CheckWarning]:
    matches = diff.added(lambda source: source.in_tests("swallowed"))
    advice = "Let the assertion fail the test. If it then fails, fix the code."
    return warnings_by_file(WarningKind.SWALLOWED_ASSERTION, matches, "has an assertion that cannot fail", advice)


def debug_statements(diff: Diff) -> list[CheckWarning]:
    if diff.asks_for("debug"):
        return []
    matches = diff.added(lambda source: source.in_code("debug"))
    return warnings_by_file(WarningKind.SCRATCH_FILE, matches, "has a new debugging statement", "Remove it.")
