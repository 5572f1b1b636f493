"""Runs `setup` again if the change needs it, and then `fix`. What they rewrite becomes part of the change."""

from ralph_bot.attempt.capture import capture_change
from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.execution.executor import Role
from ralph_bot.attempt.proposal import CheckResult, Proposal
from ralph_bot.attempt.setup import outdates_setup, run_fix, run_setup
from ralph_bot.attempt.trial_run import try_setup
from ralph_bot.attempt.verify.weakening import measuring
from ralph_bot.loop.model.result import Failure, Fault
from ralph_bot.loop.model.steps import MergeStep
from ralph_bot.loop.signature import signature

_NOT_REPEATABLE = "It passed once, but now fails without the agent's change too. It must work when it is run again."


def check(ctx: WorkContext, proposal: Proposal) -> CheckResult:
    config, tree, is_merge = ctx.config, proposal.change.tree, isinstance(ctx.ticket.step, MergeStep)
    is_stale = is_merge or not ctx.task.project_exists or outdates_setup(config, proposal.change.files)
    needs_setup, fix = config.setup and (is_stale or ctx.broken_setup), None if is_merge else config.fix
    if not (tree and (needs_setup or fix)):
        return CheckResult()
    failure = run_setup(ctx, Fault.GATE) if needs_setup else None
    before = (ctx.broken_setup or _without_the_change(ctx)) if failure and not failure.is_about_the_network else None
    if failure and before and signature(before.detail) == signature(failure.detail):
        # Unless the branch is known to have broken `setup`, this shows that the command itself is wrong.
        failure = failure.replace(fault=before.fault) if ctx.broken_setup else before
    if fix and not failure:
        run_fix(ctx, fix, tree)
        if ctx.task.goal:
            _keep_measuring_files(ctx, proposal.start, tree, ctx.task.goal.commands)
    change = capture_change(ctx, failure)
    if needs_setup:
        # The lock file that `setup` wrote is no reason to run it again.
        ctx.workspace.set_up_for = change.tree or proposal.start
    return CheckResult(failure=change.failure, change=change)


def _keep_measuring_files(ctx: WorkContext, start: str, tree: str, commands: list[str]) -> None:
    """A formatter's edit to a file that the goal is measured with would be refused as the agent's."""
    objects, fixed = ctx.workspace.objects, ctx.workspace.snapshot()
    if paths := {found.path for found in measuring.false_gains(ctx, start, fixed, commands) if not found.doubt}:
        ctx.workspace.restore(objects.without(fixed, (c for c in objects.changes(tree, fixed) if c.path in paths)))


def _without_the_change(ctx: WorkContext) -> Failure | None:
    """Return how `setup` fails on the starting commit, where it has passed before."""
    workspace = ctx.workspace
    if not ctx.task.project_exists:
        return None
    tree = workspace.snapshot()
    workspace.restore(ctx.ticket.start)
    failure = try_setup(ctx, Role.SETUP).failure(ctx.config)
    workspace.restore(tree)
    return failure and failure.replace(message=f"{failure.message} {_NOT_REPEATABLE}")
