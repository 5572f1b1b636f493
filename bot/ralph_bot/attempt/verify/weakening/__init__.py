"""Finds where a change makes the gates easier to pass."""

from collections.abc import Iterator, Sequence

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.proposal import CheckResult, Proposal
from ralph_bot.attempt.verify.changes import before_own_commits, read_edits
from ralph_bot.attempt.verify.weakening import commands, settings, suites
from ralph_bot.attempt.verify.weakening.findings import Found, confirm
from ralph_bot.attempt.verify.weakening.settings import is_settings
from ralph_bot.git.objects import Changed
from ralph_bot.loop.model.result import CheckWarning, Failure, Fault, WarningKind, Weakening
from ralph_bot.loop.model.steps import MergeStep, RepairStep
from ralph_bot.project.path_kinds import is_source

MAX_LISTED = 50


def check(ctx: WorkContext, proposal: Proposal) -> CheckResult:
    """List what the change weakens. Without a reason from the agent, what is certain fails and the rest warns."""
    tree, files, reason = proposal.change.tree, proposal.change.files, proposal.report.weakening_reason.strip()
    found = _in_merge(ctx, tree) if isinstance(ctx.ticket.step, MergeStep) and tree and files else _in(ctx, files)
    if found and tree and not isinstance(ctx.ticket.step, MergeStep):
        found = _against_the_base(ctx, tree, found)
    if reason:
        return CheckResult(weakenings=list(_weakenings(found, reason)))
    # A repair answers a failure in CI, where other tests may run than here.
    if tree and not isinstance(ctx.ticket.step, MergeStep | RepairStep):
        found = confirm(ctx, proposal.start, tree, files, found)
    if not (weakenings := tuple(_weakenings([finding for finding in found if not finding.doubt], ""))):
        return CheckResult(warnings=[_warning(path, findings) for path, findings in _by_path(found)])
    lines = [f"{weakening.path}: {weakening.what}" for weakening in weakenings]
    advice = 'Undo this. If the task really calls for it, say why in your report\'s "weakening_reason".'
    message = f"The change weakens the tests or their configuration, and gives no reason. {lines[0]}"
    failure = Failure(fault=Fault.WEAKENED, message=message, detail="\n".join([advice, *lines]))
    return CheckResult(failure=failure, weakenings=weakenings)


def check_reason(ctx: WorkContext, proposal: Proposal) -> CheckResult:
    """Pass on the agent's reason for a weakening if no other check has shown what it is about."""
    reason, checked = proposal.report.weakening_reason.strip(), proposal.checked
    is_shown = checked.weakenings or any(warning.kind is WarningKind.OLD_TEST for warning in checked.warnings)
    # What is found only here is about a test that Ralph itself had added.
    if not reason or is_shown or _in(ctx, proposal.change.files):
        return CheckResult()
    message = "Ralph found no weakened test or setting, but the agent gave a reason for one:"
    return CheckResult(warnings=[CheckWarning(kind=WarningKind.WEAKENING, message=message, detail=reason)])


def _by_path(found: list[Found]) -> list[tuple[str, list[Found]]]:
    by_path: dict[str, dict[str, Found]] = {}
    for finding in found:
        by_path.setdefault(finding.path, {}).setdefault(finding.what, finding)
    return [(path, list(findings.values())) for path, findings in by_path.items()][:MAX_LISTED]


def _weakenings(found: list[Found], reason: str) -> Iterator[Weakening]:
    for path, findings in _by_path(found):
        more = f"; and {len(findings) - 5} more" if findings[5:] else ""
        yield Weakening(path=path, what="; ".join(finding.what for finding in findings[:5]) + more, reason=reason)


def _warning(path: str, findings: list[Found]) -> CheckWarning:
    first, *others = (f"{finding.what}. {finding.doubt}" for finding in findings)
    more = f" There {'is' if len(others) == 1 else 'are'} {len(others)} more in this file." if others else ""
    detail = "\n".join(f"It {other}" for other in others)
    return CheckWarning(kind=WarningKind.WEAKENING, message=f"In {path}, the change {first}{more}", detail=detail)


def _against_the_base(ctx: WorkContext, tree: str, found: list[Found]) -> list[Found]:
    """Judge the files again without Ralph's earlier commits, so that a test which those added does not count."""
    if (base := before_own_commits(ctx)) == ctx.ticket.start:
        return found
    changes = ctx.workspace.objects.changes
    earlier = {(finding.path, finding.what) for finding in _in(ctx, changes(base, ctx.ticket.start))}
    return [new for new in _in(ctx, changes(base, tree)) if (new.path, new.what) not in earlier]


def _in_merge(ctx: WorkContext, tree: str) -> list[Found]:
    """Return what the merge weakens on either side, apart from what the other side had weakened itself."""
    ticket, changes = ctx.ticket, ctx.workspace.objects.changes
    assert ticket.base
    fork = ticket.merge_base or ctx.workspace.git("merge-base", ticket.start, ticket.base)
    found = []
    for side, other in ((ticket.start, ticket.base), (ticket.base, ticket.start)):
        brought = {finding.what for finding in _in(ctx, changes(fork, other))}
        found += [finding for finding in _in(ctx, changes(side, tree)) if finding.what not in brought]
    return found


def _in(ctx: WorkContext, changes: Sequence[Changed]) -> list[Found]:
    run_by_gates = commands.run_by(ctx.config.quality_gates)
    files = (each for each in changes if is_source(each.name) or is_settings(each.name) or each.name in run_by_gates)
    edits = list(read_edits(ctx.workspace.objects, files).values())
    # The first settings of a new project loosen nothing.
    loosened = settings.loosened(edits) if ctx.task.project_exists else []
    return [*suites.weakened(edits), *loosened, *commands.edited(edits, run_by_gates)]
