"""Runs `setup` again if the change needs it, and then `fix`. What they rewrite becomes part of the change."""

from ralph_bot.loop.model.result import Fault
from ralph_bot.loop.model.ticket import Step
from ralph_bot.loop.signature import signature
from ralph_bot.work.capture import capture_change
from ralph_bot.work.context import WorkContext
from ralph_bot.work.models import Evidence, Proposal
from ralph_bot.work.setup import outdates_setup, project_exists, run_fix, run_setup


def check(ctx: WorkContext, proposal: Proposal) -> Evidence:
    config, tree, is_merge = ctx.config, proposal.change.tree, ctx.ticket.step is Step.MERGE
    is_stale = is_merge or not project_exists(ctx.state) or outdates_setup(config, proposal.change.files)
    needs_setup, fix = config.setup and (is_stale or ctx.broken_setup), None if is_merge else config.fix
    if not (tree and (needs_setup or fix)):
        return Evidence()
    failure = run_setup(ctx, Fault.GATE) if needs_setup else None
    if failure and (before := ctx.broken_setup) and signature(before.detail) == signature(failure.detail):
        # If `setup` was only assumed to fail for lack of the project, this shows that the command itself is wrong.
        failure = failure.replace(fault=before.fault)
    if fix and not failure:
        run_fix(ctx, fix, tree)
    change = capture_change(ctx, failure)
    if needs_setup:
        # The lock file that `setup` wrote is no reason to run it again.
        ctx.workspace.set_up_for = change.tree or proposal.start
    return Evidence(change.failure, change=change)
