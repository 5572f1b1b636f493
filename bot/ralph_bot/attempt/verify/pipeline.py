"""The ordered list of checks, and `verify`, which runs them. It needs no agent."""

from collections.abc import Callable
from dataclasses import replace

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.proposal import CheckResult, Proposal
from ralph_bot.attempt.verify import (
    conflicts,
    diff,
    fixers,
    gates,
    measurement,
    mutation,
    old_tests,
    passed_tests,
    proof,
    weakening,
)
from ralph_bot.attempt.verify.untracked_files import discard_uncommitted_edits, missing_files
from ralph_bot.loop.model.result import Fault

CHECKS: tuple[Callable[[WorkContext, Proposal], CheckResult], ...] = (
    conflicts.check,
    fixers.check,
    weakening.check,
    gates.check,
    measurement.check,
    proof.check,
    passed_tests.check_skipped,
    passed_tests.check_criteria,
    passed_tests.check_named_files,
    old_tests.check,
    weakening.check_reason,
    mutation.check,
    proof.control,
    diff.check,
)


def verify(ctx: WorkContext, proposal: Proposal) -> Proposal:
    """Put the proposal's files in the work tree, run the checks on them until one fails, and add what they found."""
    hint, not_checked = discard_uncommitted_edits(ctx, proposal)
    proposal = replace(proposal, checked=CheckResult(not_checked=not_checked))
    for check in CHECKS:
        found, change = check(ctx, proposal), proposal.change
        if new := found.change:
            change = replace(new, left_out=change.left_out + new.left_out, offered=change.offered)
        proposal = replace(proposal, change=change, checked=proposal.checked.then(found))
        if failure := found.failure:
            break
    if failure and failure.fault in (Fault.GATE, Fault.UNPROVEN) and not failure.paths:
        if absent := ", ".join(missing_files(ctx, failure.detail)):
            hint += f"The work tree lacks these ignored files, because `copy_files` does not name them: {absent}\n"
        failure = failure.replace(detail=f"{hint}\n{failure.detail}") if hint else failure
    return replace(proposal, failure=failure)
