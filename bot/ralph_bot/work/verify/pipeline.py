"""The ordered list of checks, and `verify`, which runs them. It needs no agent."""

from collections.abc import Callable
from dataclasses import replace

from ralph_bot.loop.model.result import Fault
from ralph_bot.work.context import WorkContext
from ralph_bot.work.models import Evidence, Proposal, Verification
from ralph_bot.work.verify import (
    conflicts,
    criteria,
    diff,
    fixers,
    gates,
    mutation,
    old_tests,
    proof,
    skipped_tests,
    weakening,
)

CHECKS: tuple[Callable[[WorkContext, Proposal], Evidence], ...] = (
    conflicts.check,
    fixers.check,
    weakening.check,
    gates.check,
    proof.check,
    skipped_tests.check,
    criteria.check,
    old_tests.check,
    mutation.check,
    diff.check,
)


def verify(ctx: WorkContext, proposal: Proposal) -> Verification:
    """Put the proposal's files in the work tree, and run the checks on them until one fails."""
    if (tree := proposal.change.tree) and tree != ctx.workspace.tree:
        ctx.workspace.restore(tree)
    evidence, missing = [], (*proposal.change.left_out, *proposal.ignored)
    for check in CHECKS:
        evidence.append(found := check(ctx, proposal))
        proposal = replace(
            proposal,
            change=found.change or proposal.change,
            proof=found.proof or proposal.proof,
            tests=found.tests or proposal.tests,
        )
        if failure := found.failure:
            break
    if failure and failure.fault in (Fault.GATE, Fault.UNPROVEN) and missing:
        hint = (
            f"The gates ran without these new files, which are ignored or hold credentials: {', '.join(missing[:10])}"
        )
        failure = failure.replace(detail=f"{hint}\n\n{failure.detail}")
    return Verification(proposal.change.tree, failure, tuple(evidence))
