"""Checks that no conflict marker remains, and that each conflict that has no markers was decided openly."""

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.proposal import CheckResult, Proposal
from ralph_bot.attempt.workspace.work_tree import CONFLICT_MARKER
from ralph_bot.git.objects import ABSENT
from ralph_bot.loop.model.result import CheckWarning, Conflict, Failure, Fault, WarningKind


def check(ctx: WorkContext, proposal: Proposal) -> CheckResult:
    if not proposal.conflicts:
        return CheckResult()
    objects, paths, choices = ctx.workspace.objects, {each.path for each in proposal.conflicts}, proposal.report.choices
    changes = objects.changes(proposal.start, proposal.change.tree or proposal.start)
    written = [change for change in changes if change.name in paths and change.new_mode != ABSENT]
    contents = objects.read(change.new_blob for change in written)
    if marked := [c.name for c, data in zip(written, contents, strict=True) if CONFLICT_MARKER.search(data or b"")]:
        return CheckResult(
            failure=Failure(fault=Fault.CONFLICT, message=f"Conflict markers remain in {', '.join(marked)}.")
        )
    unmarked = [conflict for conflict in proposal.conflicts if conflict.problem]
    if undecided := [conflict for conflict in unmarked if not choices.get(conflict.path, "").strip()]:
        names = [each.path for each in undecided]
        message = f"The report does not say which version to keep of {', '.join(names)}."
        detail = "\n".join(f"{each.path}: {each.problem}" for each in undecided)
        return CheckResult(failure=Failure(fault=Fault.CONFLICT, message=message, detail=detail, paths=names))
    return CheckResult(warnings=[_choice(ctx, proposal, conflict) for conflict in unmarked])


def _choice(ctx: WorkContext, proposal: Proposal, conflict: Conflict) -> CheckWarning:
    """Say which version the files really have, whatever the agent says."""
    trees = (proposal.change.tree or proposal.start, proposal.start, conflict.other)
    kept, ours, theirs = (ctx.workspace.objects.resolve(f"{tree}:{conflict.path}") for tree in trees)
    other = "the base's" if conflict.other == ctx.ticket.base else "the story's"
    whose = "the branch's" if kept == ours else other if kept == theirs else "a new"
    outcome = f"It now has {whose} version" if kept else "It is deleted"
    message = f"Git could not merge `{conflict.path}`: {conflict.problem}. {outcome}."
    detail = f"The agent's reason: {proposal.report.choices[conflict.path]}"
    return CheckWarning(kind=WarningKind.CONFLICT, message=message, detail=detail)
