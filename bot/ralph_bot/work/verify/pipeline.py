"""From the files that an agent left to a verdict on them."""

import os
import re

from ralph_bot.git.objects import ABSENT, SUBMODULE, Changed
from ralph_bot.loop.model.result import Failure, Fault, Outcome, Result
from ralph_bot.loop.model.ticket import Step
from ralph_bot.publish.policy import check_policy
from ralph_bot.work.context import WorkContext
from ralph_bot.work.setup import outdates_setup, project_exists, run_fix, run_setup
from ralph_bot.work.verify.gates import run_gates
from ralph_bot.work.verify.proof import prove
from ralph_bot.work.verify.weakening import judge_weakening

_CONFLICT_MARKER = re.compile(rb"^(?:<{7}|>{7}) ", re.MULTILINE)


def take_change(ctx: WorkContext, result: Result) -> list[Changed]:
    """Put the work tree's change into the result, or the reason why it is refused."""
    workspace, start = ctx.workspace, ctx.ticket.start
    objects = workspace.objects
    tree = workspace.snapshot()
    if ctx.bookkeeping and (own := [c for c in objects.changes(start, tree) if c.path in ctx.bookkeeping]):
        tree = objects.without(tree, own)
        workspace.restore(tree)
    policy = check_policy(objects, ctx.ticket, tree, ctx.config)
    failure, forbidden = policy.failure, list(policy.forbidden)
    written = [change for change in policy.changes if change.new_mode not in (ABSENT, SUBMODULE)]
    if written and not failure and (large := workspace.under_lfs([change.path for change in written])):
        forbidden = [change for change in written if change.path in large]
        names = ", ".join(change.name for change in forbidden[:8])
        failure = Failure(fault=Fault.UNSUPPORTED, message=f"Ralph cannot commit files stored in Git LFS: {names}.")
    if workspace.left_behind and not failure:
        names = ", ".join(os.fsencode(path).decode(errors="replace") for path in workspace.left_behind[:8])
        message = f"Ralph cannot commit what is in a submodule or nested repository, or is unreadable: {names}."
        failure = Failure(fault=Fault.UNSUPPORTED, message=message)
    if leak := _leaked_secret(ctx, written):
        workspace.restore(start)
        result.tree, result.failure = None, leak
        return []
    if forbidden:
        tree = objects.without(tree, forbidden)
    result.tree = tree if policy.changes or ctx.ticket.step is Step.MERGE else None
    result.failure = result.failure or failure
    return policy.changes


def _leaked_secret(ctx: WorkContext, written: list[Changed]) -> Failure | None:
    secrets = ctx.environment.secrets
    if not secrets:
        return None
    contents = ctx.workspace.objects.read(name for change in written for name in (change.new_blob, change.old_blob))
    for change, new, old in zip(written, contents[::2], contents[1::2], strict=True):
        # A value that the file already held is not this change's leak.
        if names := secrets.found_in(change.name.encode() + b"\0" + (new or b"")) - secrets.found_in(old or b""):
            message = f"{secrets.redact(change.name)} holds the value of {min(names)}, so the change was thrown away."
            return Failure(fault=Fault.SECRET, message=message)
    return None


def verify(ctx: WorkContext, result: Result, conflicts: list[str]) -> None:
    """Set the result's tree, gates and proof, and its failure if it has one."""
    result.gates, result.weakenings = [], []
    changes = take_change(ctx, result)
    if result.tree and not result.failure:
        if unresolved := _unresolved(ctx, result, conflicts):
            message = f"Conflict markers remain in {', '.join(unresolved)}."
            result.failure = Failure(fault=Fault.CONFLICT, message=message)
        elif _set_up_and_fix(ctx, result, changes):
            changes = take_change(ctx, result)
    if result.tree and not result.failure:
        judge_weakening(ctx, result, changes)
    open_ended = ctx.state.plan is not None and ctx.state.plan.open_ended
    if (result.tree or open_ended) and not result.failure:
        result.gates, result.failure = run_gates(ctx, result.tree or ctx.ticket.start, changes)
    finishes_a_story = ctx.ticket.step is Step.STORY and result.report.outcome is Outcome.DONE and not open_ended
    if finishes_a_story and ctx.config.proof != "off" and not result.failure:
        prove(ctx, result, changes)


def _set_up_and_fix(ctx: WorkContext, result: Result, changes: list[Changed]) -> bool:
    """Whether either ran, and so may have changed the files."""
    config, is_merge = ctx.config, ctx.ticket.step is Step.MERGE
    is_stale = is_merge or not project_exists(ctx.state) or outdates_setup(config, changes)
    sets_up, fix = bool(config.setup and is_stale), None if is_merge else config.fix
    if sets_up:
        result.failure = run_setup(ctx, Fault.GATE)
    if fix and result.tree and not result.failure:
        run_fix(ctx, fix, result.tree)
    return sets_up or bool(fix)


def _unresolved(ctx: WorkContext, result: Result, conflicts: list[str]) -> list[str]:
    contents = ctx.workspace.objects.read(f"{result.tree}:{path}" for path in conflicts) if conflicts else []
    return [path for path, content in zip(conflicts, contents, strict=True) if _CONFLICT_MARKER.search(content or b"")]
