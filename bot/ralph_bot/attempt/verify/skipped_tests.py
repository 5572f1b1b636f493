"""Warns about new tests that the story's command skipped."""

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.models import Evidence, Proposal
from ralph_bot.attempt.verify.story_change import written_tests
from ralph_bot.loop.model.result import CheckWarning, WarningKind
from ralph_bot.project.runners.outcomes import Ending
from ralph_bot.text.messages.numbers import listed


def check(ctx: WorkContext, proposal: Proposal) -> Evidence:
    if not (tests := proposal.tests) or not tests.skipped:
        return Evidence()
    new = {name for name, is_new in written_tests(ctx, tests.change).items() if is_new}
    passed = new & {test.declared_name for run in tests.runs for test in run.that(Ending.PASSED)}
    skipped = {test.declared_name: test.output for test in tests.skipped if test.declared_name in new - passed}
    if not skipped:
        return Evidence()
    warning = CheckWarning(
        kind=WarningKind.SKIPPED_TEST,
        message=f"New tests were skipped in this run, so they show nothing: {listed(skipped)}.",
        detail="\n".join(f"{name}: {reason}" for name, reason in skipped.items() if reason),
        # A test for another platform, beside tests that ran, is usually meant to be skipped here.
        advice="" if passed else "Make them run here, or add tests that do.",
    )
    return Evidence(warnings=(warning,))
