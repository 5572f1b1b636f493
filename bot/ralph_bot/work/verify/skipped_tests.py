"""Warns about new tests that the story's command skipped."""

from ralph_bot.loop.model.result import CheckWarning, WarningKind
from ralph_bot.messages.numbers import listed
from ralph_bot.work.context import WorkContext
from ralph_bot.work.models import Evidence, Proposal
from ralph_bot.work.runners.outcomes import Ending
from ralph_bot.work.verify.story_change import written_tests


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
