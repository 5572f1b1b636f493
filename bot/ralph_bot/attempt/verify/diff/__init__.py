"""Reads the diff, and warns about what a reviewer would object to. It runs none of the repository's code."""

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.models import Evidence, Proposal
from ralph_bot.attempt.verify.changes import story_change
from ralph_bot.attempt.verify.diff import added_lines, files, special_cases
from ralph_bot.attempt.verify.diff.model import Diff
from ralph_bot.loop.model.steps import MergeStep
from ralph_bot.project.syntax_trees import is_unsupported, language_of
from ralph_bot.text.messages.numbers import listed


def check(ctx: WorkContext, proposal: Proposal) -> Evidence:
    # The whole story is read, so that a warning stays until its cause is gone.
    if isinstance(ctx.ticket.step, MergeStep) or not (change := story_change(ctx, proposal)).files:
        return Evidence()
    diff = Diff(ctx.workspace.objects, change.start, change.tree, _request(ctx))
    dependencies, unparsed = files.new_dependencies(diff)
    warnings = (*special_cases.find(diff), *added_lines.find(diff), *files.find(diff), *dependencies)
    too_long, unsupported = (list(filter(has_reason, diff.unread)) for has_reason in (language_of, is_unsupported))
    unchecked = (
        ("Stubs and special cases", too_long, "the file or one of its lines is too long"),
        ("Stubs and special cases", unsupported, "Ralph cannot read that language"),
        ("New dependencies", unparsed, "the file is too large, or does not parse"),
    )
    reasons = tuple(f"{what} in {listed(paths)}: {why}." for what, paths, why in unchecked if paths)
    return Evidence(warnings=warnings, not_checked=reasons)


def _request(ctx: WorkContext) -> str:
    """Return all the text that says what was asked for."""
    task, story = ctx.task, ctx.task.story
    notes = (note.text for note in ctx.ticket.notes if not note.quoted)
    parts = [task.request, ctx.guidance, *notes, task.plan.description, task.plan.context]
    if story:
        parts += [story.title, story.description, *story.acceptance_criteria]
    return "\n".join(parts)
