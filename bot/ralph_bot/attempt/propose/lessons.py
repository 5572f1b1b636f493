"""Finds the repository's lessons that apply to a ticket."""

from ralph_bot.attempt.context import WorkContext
from ralph_bot.loop.model.lesson import Lesson
from ralph_bot.store.lessons import existing_paths, limited_to
from ralph_bot.text.prompts.builder import Material
from ralph_bot.text.prompts.lessons import lessons_in_play


def lessons_for(ctx: WorkContext, material: Material) -> list[Lesson]:
    if not ctx.lessons:
        return []
    objects, ticket = ctx.workspace.objects, ctx.ticket
    lessons = limited_to(ctx.lessons, existing_paths(objects, ticket.start, ctx.lessons))
    changed = [change.name for change in objects.changes(ticket.merge_base or ticket.start, ticket.start)]
    return lessons_in_play(
        lessons, ctx.state, ticket, [*changed, *(each.path for each in material.conflicts)], material.patch
    )
