"""Finds where a change makes the gates easier to pass."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.proposal import CheckResult, Proposal
from ralph_bot.attempt.verify.changes import before_own_commits, read_edits
from ralph_bot.attempt.verify.weakening import commands, measuring, permissions, settings, suites, suppressions
from ralph_bot.attempt.verify.weakening.findings import Found, confirm
from ralph_bot.attempt.verify.weakening.settings import is_settings
from ralph_bot.git.objects import Changed
from ralph_bot.loop.model.result import CheckWarning, Failure, Fault, WarningKind, Weakening
from ralph_bot.loop.model.steps import MergeStep, RepairStep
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
    if isinstance(ctx.ticket.step, MergeStep):
        found = _in_merge(ctx, tree, lambda old, new: _in(ctx, ctx.workspace.objects.changes(old, new)))
    else:
        found = (found := _in(ctx, files)) and _against_the_base(ctx, tree, found)
    if ctx.task.goal:
        found = _unless_asked_for(ctx, [*_cheats(ctx, proposal, tree), *found])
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


def _cheats(ctx: WorkContext, proposal: Proposal, tree: str) -> list[Found]:
    def search(old: str, new: str) -> list[Found]:
        files = (each for each in ctx.workspace.objects.changes(old, new) if suppressions.may_have(each.name))
        edits = list(read_edits(ctx.workspace.objects, files).values())
        return [*measuring.changed(ctx, old, new), *suppressions.added(edits), *suites.without_assertions(edits)]

    found = _in_merge(ctx, tree, search) if isinstance(ctx.ticket.step, MergeStep) else search(proposal.start, tree)
    own = {file.name for file in proposal.change.files}
    return [finding for finding in found if finding.path in own]


def _unless_asked_for(ctx: WorkContext, found: list[Found]) -> list[Found]:
    """What a writer asks for is left to the review, which can tell whether the change goes further than that."""
    assert ctx.task.goal
    texts = [*ctx.task.writers_texts, *(note.text for note in ctx.ticket.notes if not note.quoted)]
    goal = re.compile("|".join(map(re.escape, ctx.task.goal.commands)))
    sentences = [sentence for text in texts for sentence in permissions.sentences_in(goal.sub("", text))]
    is_asked_for = cache(partial(permissions.is_asked_for, sentences=sentences))

    def is_allowed(finding: Found) -> bool:
        is_about_tests = is_source(finding.path) and not is_settings(finding.path)
        usual = permissions.TO_DROP_TESTS if is_about_tests else permissions.to_exclude(finding.what)
        return is_asked_for(finding.request or usual)

    doubt = "The issue or a note seems to ask for that."
    return [each._replace(doubt=doubt) if not each.doubt and is_allowed(each) else each for each in found]


def _in_merge(ctx: WorkContext, tree: str, search: Callable[[str, str], list[Found]]) -> list[Found]:
    """Return what the merge weakens on either side, apart from what the other side had weakened itself."""
    ticket = ctx.ticket
    assert ticket.base
    fork = ticket.merge_base or ctx.workspace.git("merge-base", ticket.start, ticket.base)
    found = []
    for side, other in ((ticket.start, ticket.base), (ticket.base, ticket.start)):
        brought = {finding.what for finding in search(fork, other)}
        found += [finding for finding in search(side, tree) if finding.what not in brought]
    return found


def _in(ctx: WorkContext, changes: Sequence[Changed]) -> list[Found]:
    run_by_gates = commands.run_by(ctx.config.quality_gates)
    files = (each for each in changes if is_source(each.name) or is_settings(each.name) or each.name in run_by_gates)
    edits = list(read_edits(ctx.workspace.objects, files).values())
    # The first settings of a new project loosen nothing.
    loosened = settings.loosened(edits) if ctx.task.project_exists else []
    return [*suites.weakened(edits), *loosened, *commands.edited(edits, run_by_gates)]
