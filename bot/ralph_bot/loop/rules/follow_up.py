"""Starts a follow-up, on a new branch, when a writer asks for more after the merge."""

from ralph_bot.loop.model.state import (
    Grants,
    MergedPull,
    Notice,
    Planning,
    Review,
    State,
    Streaks,
    Target,
    Topic,
    default_branch_name,
)
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.model.ticket import Note
from ralph_bot.loop.note_filter import note_text
from ralph_bot.loop.rules.moves import Move, RuleContext
from ralph_bot.loop.rules.new_loop import starting_request


def start_follow_up(ctx: RuleContext) -> Move | None:
    state, facts = ctx.state, ctx.facts
    request = starting_request(facts.comments, ctx.now)
    if request is None or request.key in state.inbox.applied or state.tickets:
        return None
    state.inbox.applied.append(request.key)
    if not (facts.labelling and facts.labelling.by_writer):
        values = {"answer": "follow_up_needs_label"}
        key = state.next_key(Topic.ANSWER)
        state.queue_notice(Notice(key=key, topic=Topic.ANSWER, values=values, on_pull=request.on_pull))
        return ctx.update("ask for the label")

    _close_merged_pull(ctx)
    # Whatever else was written since the merge was not meant for this work.
    state.inbox.seen |= {comment.key: (comment.fingerprint, "") for comment in facts.comments if comment.by_writer}
    words = [command.argument for command in request.commands if command.verb == "say"]
    state.follow_up = note_text("\n".join([*words, request.text]))
    state.inbox.notes = [note for note in state.inbox.notes if note.read and note.key != request.key]
    for note in state.inbox.notes:
        note.needs_answer, note.missed_story = False, None
    note = Note(
        key=request.key, author=request.author, text=state.follow_up, url=request.url, position=request.position
    )
    state.inbox.notes.append(note)
    state.label_event, state.labeller = facts.labelling.event, request.author
    return ctx.idle("start a follow-up", Status.QUEUED)


def wait_for_facts(ctx: RuleContext) -> Move | None:
    """Decide nothing on facts about the branch that a follow-up has just left."""
    return ctx.idle("read the new branch") if ctx.facts.branch not in ("", ctx.state.target.branch) else None


def _close_merged_pull(ctx: RuleContext) -> None:
    """Record the merged pull request, and clear all that belonged to it. The ledger and the learnings stay."""
    state, old = ctx.state, ctx.state.target
    number = ctx.facts.pull.number if ctx.facts.pull else old.pull_floor
    length, summary = len(state.ledger), _summary(state)
    state.merged_pulls.append(
        MergedPull(number=number, branch=old.branch, merged_at=ctx.now, ledger_length=length, summary=summary)
    )
    branch = default_branch_name(state.issue, len(state.merged_pulls) + 1)
    state.target = Target(
        branch=branch, base=old.base, chosen_base=old.base if state.is_pull else old.chosen_base, pull_floor=number
    )
    state.plan, state.planning, state.review, state.streaks = None, Planning(), Review(), Streaks()
    state.stories, state.work, state.weakenings, state.assumptions = {}, {}, [], []
    state.check_wait = state.outbox.ready_after = state.base_update = state.update_requested_on = None
    state.grants = Grants(iterations=state.iterations, cost_usd=state.cost_usd, tokens=state.tokens)


def _summary(state: State) -> str:
    runs = [run.summary for run in state.current_runs if run.commit and run.summary]
    titles = [story.title for story in state.stories_that_are("passed")]
    return (state.review.summary or "; ".join(runs or titles))[:2000]
