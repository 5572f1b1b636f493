"""Reads the diff, and warns about what a reviewer would object to. It runs none of the repository's code."""

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.models import Evidence, Proposal
from ralph_bot.attempt.verify.changes import story_change
from ralph_bot.attempt.verify.diff import files, special_cases
from ralph_bot.attempt.verify.diff.added_lines import debug_statements, stubs, swallowed_assertions
from ralph_bot.attempt.verify.diff.model import read_diff
from ralph_bot.loop.model.steps import MergeStep

_KINDS = (
    special_cases.find,
    stubs,
    swallowed_assertions,
    files.deleted_files,
    files.scratch_files,
    debug_statements,
    files.large_change,
)


def check(ctx: WorkContext, proposal: Proposal) -> Evidence:
    # The whole story is read, so that a warning stays until its cause is gone.
    if isinstance(ctx.ticket.step, MergeStep) or not (change := story_change(ctx, proposal)).files:
        return Evidence()
    diff = read_diff(ctx.workspace.objects, change.start, change.tree, _request(ctx))
    manifests = files.new_dependencies(diff)
    warnings = [warning for find in _KINDS for warning in find(diff)]
    return Evidence(warnings=(*warnings, *manifests.warnings), not_checked=(*diff.not_checked, *manifests.not_checked))


def _request(ctx: WorkContext) -> str:
    """Return all the text that says what was asked for."""
    task, story = ctx.task, ctx.task.story
    notes = (note.text for note in ctx.ticket.notes if not note.quoted)
    parts = [task.request, ctx.guidance, *notes, task.plan.description, task.plan.context]
    if story:
        parts += [story.title, story.description, *story.acceptance_criteria]
    return "\n".join(parts)
