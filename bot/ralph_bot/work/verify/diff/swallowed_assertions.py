"""Finds new assertions that cannot fail their test."""

from ralph_bot.loop.model.result import CheckWarning, WarningKind
from ralph_bot.work.verify.diff.model import Diff, warnings_by_file

_ADVICE = "Let the assertion fail the test. If it then fails, fix the code."


def find(diff: Diff) -> list[CheckWarning]:
    matches = diff.added(lambda source: source.in_tests("swallowed"))
    return warnings_by_file(WarningKind.SWALLOWED_ASSERTION, matches, "has an assertion that cannot fail", _ADVICE)
