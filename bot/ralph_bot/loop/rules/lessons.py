"""The rule that keeps a pull request's lessons once it is merged."""

from ralph_bot.loop.results.lessons import wording
from ralph_bot.loop.rules.comments import UNVERIFIED
from ralph_bot.loop.rules.moves import Move, RuleContext


def keep_lessons(ctx: RuleContext) -> Move | None:
    """Hand the proposed lessons to the repository, except those whose words have been edited away or deleted."""
    state, facts = ctx.state, ctx.facts
    if not (state.proposed_lessons and ctx.pull_is("merged")):
        return None
    written = {note.key: note.text for note in state.inbox.notes if note.key in facts.comment_keys and not note.quoted}
    # A merged loop reads no more comments, so its notes lack the last edits.
    for comment in facts.comments:
        seen = state.inbox.seen.get(comment.key, ("",))[0]
        if comment.key in written and comment.fingerprint not in (UNVERIFIED, seen):
            written[comment.key] = comment.words
    ctx.repo.lessons += [
        lesson.model_copy(update={"branch": state.target.base, "kept_at": ctx.now})
        for lesson in state.proposed_lessons
        if wording(written.get(lesson.note, ""), lesson.text)
    ]
    state.proposed_lessons = []
    return ctx.update("keep the lessons")
