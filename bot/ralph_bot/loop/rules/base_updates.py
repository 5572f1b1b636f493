"""The rule that merges the base into a pull request that was ready and has conflicts, or on `/ralph update`."""

from ralph_bot.loop.model.base_update import BaseUpdate, UpdateStage, find_blocker
from ralph_bot.loop.model.facts import LazyFact
from ralph_bot.loop.model.notices import Notice, Topic
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.model.steps import MergeStep
from ralph_bot.loop.rules.moves import Fetch, Move, RuleContext
from ralph_bot.loop.rules.tickets import start


def update_from_base(ctx: RuleContext) -> Move | None:
    state, pull, update = ctx.state, ctx.facts.pull, ctx.state.base_update
    if state.update_requested_on:
        return _begin_on_request(ctx)
    if update and update.stage is not UpdateStage.DONE:
        return _continue(ctx, update)
    was_ready = state.status is Status.READY or state.ready_after is not None
    if not (was_ready and pull and pull.state == "open" and pull.head == state.head and pull.conflicts):
        return None
    if ctx.facts.merge_base is None:
        return Fetch(LazyFact.MERGE_BASE)
    # GitHub's verdict can lag behind a merge that has already been made.
    return None if ctx.facts.merge_base == ctx.facts.base_head else _begin(ctx, is_requested=False)


def _begin_on_request(ctx: RuleContext) -> Move:
    state, facts = ctx.state, ctx.facts
    has_branch = state.head is not None and facts.delivery == "pull_request"
    if has_branch and facts.merge_base is None:
        return Fetch(LazyFact.MERGE_BASE)
    on_pull, state.update_requested_on = state.update_requested_on == "pull", None
    if has_branch and facts.merge_base != facts.base_head:
        return _begin(ctx, is_requested=True)
    values = {"answer": "up_to_date" if has_branch else "nothing_to_update"}
    state.queue_notice(Notice(key=state.next_key(Topic.ANSWER), topic=Topic.ANSWER, values=values, on_pull=on_pull))
    return ctx.update("nothing to update")


def _begin(ctx: RuleContext, is_requested: bool) -> Move:
    state, earlier = ctx.state, ctx.state.base_update
    assert state.head
    if earlier and earlier.head == state.head and earlier.stage is not UpdateStage.DONE:
        earlier.is_requested = is_requested
    else:
        number = ctx.facts.pull.number if ctx.facts.pull else state.issue
        resolved = earlier.resolved if earlier and earlier.pull == number else []
        state.base_update = BaseUpdate(pull=number, head=state.head, is_requested=is_requested, resolved=resolved)
    return ctx.update("update from the base")


def _continue(ctx: RuleContext, update: BaseUpdate) -> Move:
    state, facts = ctx.state, ctx.facts
    update.waits_for = None
    is_mergeable = facts.pull is not None and facts.pull.conflicts is False
    if update.head != state.head or (is_mergeable and not update.is_requested):
        update.stage, update.conflicts = UpdateStage.DONE, []
        return ctx.update("the update has ended")
    if update.stage is not UpdateStage.WAITING:
        return start(ctx, MergeStep(), needs_agent=update.stage is UpdateStage.AGENT)
    if not (update.is_requested or _has_other_work(state)):
        if facts.other_loops is None:
            return Fetch(LazyFact.OTHER_LOOPS)
        if blocker := find_blocker(update, facts.other_loops.base_updates):
            update.waits_for = blocker
            return ctx.idle(f"wait for #{blocker.pull}", Status.QUEUED)
    update.stage, update.resolved = UpdateStage.AGENT, sorted({*update.resolved, *update.conflicts})
    return ctx.update("give the conflicts to an agent")


def _has_other_work(state: State) -> bool:
    """Return whether someone has asked for more. A request does not wait for another pull request."""
    asked = any(note.needs_answer or note.is_unread for note in state.inbox.notes)
    return asked or state.planning.wanted or bool(state.stories_that_are("open"))
