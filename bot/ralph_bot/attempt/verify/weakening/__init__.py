"""Finds where a change makes the gates easier to pass, or a goal easier to meet."""

import re
from collections.abc import Iterator
from functools import cache, partial

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.proposal import CheckResult, Proposal
from ralph_bot.attempt.verify.changes import before_own_commits, read_edits
from ralph_bot.attempt.verify.weakening import commands, measuring, permissions, settings, suites
from ralph_bot.attempt.verify.weakening.findings import Found, confirm
from ralph_bot.loop.model.result import CheckWarning, Failure, Fault, WarningKind, Weakening
from ralph_bot.loop.model.steps import GainStep, MergeStep, RepairStep
from ralph_bot.plan.goal import Goal
from ralph_bot.project.path_kinds import is_source

MAX_LISTED = 50
_GOAL_ADVICE = (
    "Undo this, and change the code itself. No reason in your report allows it: only a maintainer can, "
    'in the issue or a note, with a sentence such as "You may edit FILE", "Delete the tests of X" or "Exclude FOLDER".'
)


def check(ctx: WorkContext, proposal: Proposal) -> CheckResult:
    """List what the change weakens. Without a reason from the agent, what is certain fails and the rest warns.

    In a loop with a goal more is searched for, and a writer's request takes the place of that reason.
    """
    tree, files, reason = proposal.change.tree, proposal.change.files, proposal.report.weakening_reason.strip()
    if not (tree and files):
        return CheckResult()
    is_merge = isinstance(ctx.ticket.step, MergeStep)
    found = _in_merge(ctx, tree) if is_merge else _against_the_base(ctx, proposal.start, tree)
    if goal := ctx.task.goal:
        # A figure is compared with the last commit's, so here what Ralph's own commits did is protected too.
        if isinstance(ctx.ticket.step, GainStep) and (command := goal.remaining or goal.measure):
            found += measuring.false_gains(ctx, proposal.start, tree, [command])
        found = _unless_asked_for(ctx, goal, found)
    elif reason:
        return CheckResult(weakenings=list(_weakenings(found, reason)))
    # A repair answers a failure in CI, where other tests may run than here.
    if not isinstance(ctx.ticket.step, MergeStep | RepairStep):
        found = confirm(ctx, proposal.start, tree, files, found)
    if not (weakenings := tuple(_weakenings([finding for finding in found if not finding.doubt], ""))):
        return CheckResult(warnings=[_warning(path, findings) for path, findings in _by_path(found)])
    lines = [f"{weakening.path}: {weakening.what}" for weakening in weakenings]
    advice = 'Undo this. If the task really calls for it, say why in your report\'s "weakening_reason".'
    message = f"The change weakens the tests or their configuration, and gives no reason. {lines[0]}"
    if ctx.task.goal:
        advice, message = _GOAL_ADVICE, f"The change would come closer to the goal without a real gain. {lines[0]}"
    failure = Failure(fault=Fault.WEAKENED, message=message, detail="\n".join([advice, *lines]))
    return CheckResult(failure=failure, weakenings=weakenings)


def check_reason(ctx: WorkContext, proposal: Proposal) -> CheckResult:
    """Pass on the agent's reason for a weakening if no other check has shown what it is about."""
    reason, checked = proposal.report.weakening_reason.strip(), proposal.checked
    is_shown = checked.weakenings or any(warning.kind is WarningKind.OLD_TEST for warning in checked.warnings)
    # What is found only here is about a test that Ralph itself had added.
    if not reason or is_shown or _in(ctx, proposal.start, proposal.change.tree or proposal.start):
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


def _against_the_base(ctx: WorkContext, start: str, tree: str) -> list[Found]:
    """Judge the files again without Ralph's earlier commits, so that a test or script which those added is not kept."""
    if not (found := _in(ctx, start, tree)) or (base := before_own_commits(ctx)) == ctx.ticket.start:
        return found
    earlier = {(old.path, old.what, not old.doubt) for old in _in(ctx, base, ctx.ticket.start)}
    return [new for new in _in(ctx, base, tree) if (new.path, new.what, not new.doubt) not in earlier]


def _unless_asked_for(ctx: WorkContext, goal: Goal, found: list[Found]) -> list[Found]:
    """What a writer asks for is left to the review, which can tell whether the change goes further than that."""
    texts = [*ctx.task.writers_texts, *(note.text for note in ctx.ticket.notes if not note.quoted)]
    own_words = (re.sub("|".join(map(re.escape, goal.commands)), "", text) for text in texts)
    sentences = [sentence for text in own_words for sentence in permissions.sentences_in(text)]
    is_asked_for = cache(partial(permissions.is_asked_for, sentences=sentences))

    def is_allowed(finding: Found) -> bool:
        is_about_tests = is_source(finding.path) and not settings.is_settings(finding.path)
        usual = permissions.TO_DROP_TESTS if is_about_tests else permissions.to_exclude(finding.what)
        return is_asked_for(finding.request or usual)

    doubt = "The issue or a note seems to ask for that."
    return [each._replace(doubt=doubt) if not each.doubt and is_allowed(each) else each for each in found]


def _in_merge(ctx: WorkContext, tree: str) -> list[Found]:
    """Return what the merge weakens on either side, apart from what the other side had weakened itself."""
    ticket = ctx.ticket
    assert ticket.base
    fork = ticket.merge_base or ctx.workspace.git("merge-base", ticket.start, ticket.base)
    found = []
    for side, other in ((ticket.start, ticket.base), (ticket.base, ticket.start)):
        brought = {finding.what for finding in _in(ctx, fork, other)}
        found += [finding for finding in _in(ctx, side, tree) if finding.what not in brought]
    return found


def _in(ctx: WorkContext, old: str, new: str) -> list[Found]:
    run_by_gates, changes = commands.run_by(ctx.config.quality_gates), ctx.workspace.objects.changes(old, new)
    files = (c for c in changes if is_source(c.name) or settings.is_settings(c.name) or c.name in run_by_gates)
    edits = list(read_edits(ctx.workspace.objects, files).values())
    # The first settings of a new project loosen nothing.
    loosened = settings.loosened(edits) if ctx.task.project_exists else []
    found = [*suites.weakened(edits), *loosened, *commands.edited(edits, run_by_gates)]
    if goal := ctx.task.goal:
        return [*measuring.false_gains(ctx, old, new, goal.commands), *suites.without_assertions(edits), *found]
    return found
