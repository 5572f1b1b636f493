"""The rule that keeps the linked material in step with the issue and its comments."""

from ralph_bot.config import Config
from ralph_bot.loop.model.facts import Facts, LazyFact
from ralph_bot.loop.model.state import State
from ralph_bot.loop.rules.moves import Fetch, Move, RuleContext
from ralph_bot.loop.rules.plan import has_unread_text
from ralph_bot.model import digest


def read_linked_material(ctx: RuleContext) -> Move | None:
    state, facts = ctx.state, ctx.facts
    is_labelled = facts.labelling is not None and facts.labelling.event == state.label_event
    # The plan is read first, because an issue that has become a story need not be quoted as well.
    if not (facts.has_links and is_labelled) or has_unread_text(state) or facts.config_error:
        return None
    if state.linked.source == (source := material_source(state, facts, ctx.config)):
        return None
    if facts.linked_material is None or facts.linked_material.source != source:
        return Fetch(LazyFact.LINKED_MATERIAL)
    state.linked = facts.linked_material
    return ctx.update("read linked material")


def material_source(state: State, facts: Facts, config: Config) -> str:
    """Return a digest of everything that decides what is quoted and what is left out."""
    comments = sorted((key, seen[0]) for key, seen in state.inbox.seen.items() if key in facts.comment_keys)
    notes = [(note.key, note.text) for note in state.inbox.notes]
    text = state.issue_text
    return digest(state.label_event, text.title, text.body, facts.edit_ignored, comments, notes, config.token_budget)
