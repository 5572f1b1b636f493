"""Tests the branch's head as it is, with no agent: before a review, and after a person's push."""

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.models import Change, Proposal
from ralph_bot.attempt.verify import gates, reproduction
from ralph_bot.loop.model.result import HeadCheck
from ralph_bot.loop.model.steps import ReviewStep
from ralph_bot.project.path_kinds import is_documentation


def check_head(ctx: WorkContext, step: ReviewStep) -> HeadCheck:
    """Run every gate if the step asks for that, and then the findings' commands."""
    start = ctx.ticket.start
    if not step.runs_gates:
        return HeadCheck(bugs=reproduction.run_again(ctx, step.bugs))
    found = gates.check(ctx, Proposal(start, Change(start)))
    own = (*ctx.bookkeeping, ctx.task.plan.source_file)
    paths = (change.path for change in ctx.workspace.objects.changes(ctx.ticket.merge_base or start, start))
    return HeadCheck(
        gates=[gate.replace(output="") for gate in found.gates],
        failure=found.failure,
        is_documentation=all(is_documentation(path) for path in paths if path not in own),
        bugs=reproduction.run_again(ctx, step.bugs),
    )
