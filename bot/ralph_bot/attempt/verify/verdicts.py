"""Gives a command its verdict, from its runs without and with the change."""

from collections.abc import Callable, Mapping

from ralph_bot.attempt.test_run import TestRun
from ralph_bot.loop.model.result import MAX_TESTS_NAMED, Proof
from ralph_bot.project.runners.outcomes import CaseResult, Ending

_LINES_BEFORE, _LINES_AFTER, _MAX_OUTPUT = 14, 4, 1200


def verdict(before: TestRun, after: TestRun, written_tests: Callable[[], Mapping[str, bool]]) -> Proof:
    """`after` has passed."""
    command, result = after.command.text, before.result
    if result.passed and not result.ran_no_tests:
        return Proof(verdict="passes_either_way", command=command, detail="The command passes without the change too.")
    if reason := _why_unproven(before):
        return Proof(verdict="unproven", command=command, detail=reason)
    failed = _failed_before(before, after)
    checked = Proof(verdict="checked", command=command, before=_end(result.output, _LINES_BEFORE))
    checked = checked.replace(after=_end(after.result.output, _LINES_AFTER))
    if not after.ran_tests:
        return checked.replace(detail="The command fails without the change and passes with it, but it runs no test.")
    detail = ""
    if failed:
        written = written_tests() if len(failed) > 1 else {}
        failed.sort(key=lambda test: test.declared_name not in written)
        names, output = [test.name for test in failed], failed[0].output
    elif before.has_load_error:
        names, output = _not_loaded(before, after, written_tests()), next((t.output for t in before.tests), "")
        detail = "Without the change the tests cannot be imported or compiled."
    elif not before.tests and (result.has_failed_tests or not (result.ran_tests or _can_fail_elsewhere(after))):
        names, output = [call.program.text for call in after.command.invocations if call.runner == "file"], ""
        detail = "" if names else "The test runner does not name its tests."
    else:
        return checked.replace(detail="The command fails without the change, but none of its tests does.")
    found = {"tests": names[:MAX_TESTS_NAMED], "test_count": len(names), "detail": detail}
    return checked.replace(verdict="proven", before=_end(output, _LINES_BEFORE) or checked.before, **found)


def _can_fail_elsewhere(after: TestRun) -> bool:
    """Return whether a failure that names no test may be that of another program, such as a linter that runs first."""
    return after.command.has_other_check or (after.command.has_other_program and bool(after.tests))


def _why_unproven(before: TestRun) -> str:
    result = before.result
    if result.timed_out:
        return "Without the change the command timed out."
    if before.that(Ending.FAILED) or any(test.is_load_error for test in before.tests):
        return ""
    if result.is_missing:
        return "Without the change the command cannot be run, which is not a failing test."
    if result.ran_no_tests and not before.has_load_error:
        return "Without the change the command finds no tests: they are not in a file of their own."
    return ""


def _failed_before(before: TestRun, after: TestRun) -> list[CaseResult]:
    """Return the failed tests that pass now. Where a runner lists no passes, the command's success shows that."""
    passed = {test.key for test in after.that(Ending.PASSED)}
    return [test for test in before.that(Ending.FAILED) if test.key in passed or not after.tests]


def _not_loaded(before: TestRun, after: TestRun, written: Mapping[str, bool]) -> list[str]:
    """Name the tests that could not run. One file that does not load can stop all, so prefer the story's own."""
    ran = {test.key for test in before.tests if not test.is_load_error}
    missing = [test for test in after.that(Ending.PASSED) if test.key not in ran]
    own = [test.name for test in missing if test.declared_name in written]
    files = [call.program.text for call in after.command.invocations if call.runner == "file"]
    return own or [test.name for test in missing] or files


def _end(output: str, lines: int) -> str:
    kept = [line for line in output.splitlines() if line.strip(" -=")]
    return "\n".join(kept[-lines:])[-_MAX_OUTPUT:]
