"""Makes the Result of an attempt, and the checkpoint that stands in for it until the checks have run."""

from dataclasses import replace

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.models import Proposal
from ralph_bot.loop.model.result import MAX_CONFLICTS, MAX_LEFT_OUT, MAX_WARNINGS, Failure, Fault, Result

_UNVERIFIED = Failure(fault=Fault.UNVERIFIED, message="The run ended after the agent, before the checks had finished.")


def result_of(ctx: WorkContext, proposal: Proposal) -> Result:
    change, found, failure = proposal.change, proposal.checked, proposal.failure
    unresolved = proposal.conflicts if failure and failure.fault is Fault.CONFLICT else ()
    return Result(
        ticket=ctx.ticket.id,
        agent_ran=proposal.agent_ran,
        patch_did_not_apply=proposal.patch_did_not_apply,
        report=proposal.report,
        usage=proposal.usage,
        plan=proposal.plan,
        verdict=proposal.verdict,
        not_shown=list(proposal.not_shown),
        tree=change.tree,
        failure=failure,
        gates=found.gates,
        proof=found.proof,
        weakenings=found.weakenings,
        warnings=sorted(found.warnings, key=lambda warning: warning.kind.rank)[:MAX_WARNINGS],
        not_checked=found.not_checked[:MAX_WARNINGS],
        not_downloaded=ctx.downloads.failed,
        left_out=list(change.left_out[:MAX_LEFT_OUT]),
        offered=list(change.offered),
        conflicts=[conflict.path for conflict in unresolved[:MAX_CONFLICTS]],
        open_conflicts=list(proposal.conflicts),
    )


def needs_checks(ctx: WorkContext, proposal: Proposal) -> bool:
    return proposal.is_finished and not ctx.ticket.step.is_read_only


def checkpoint(ctx: WorkContext, proposal: Proposal) -> None:
    """Save the proposal. One that still needs the checks is saved as a failure, so it can never be committed."""
    failure = _UNVERIFIED if needs_checks(ctx, proposal) else proposal.failure
    ctx.checkpoint(result_of(ctx, replace(proposal, failure=failure)))
