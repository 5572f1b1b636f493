"""The rules that merge the base into a pull request that has conflicts, or on `/ralph update`."""

from collections.abc import Callable
from functools import partial

from ralph_bot.loop.model.base_update import BaseUpdate, UpdateStage, find_blocker
from ralph_bot.loop.model.facts import LazyFact
from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.model.steps import MergeStep
from ralph_bot.loop.rules.moves import Fetch, Move, RuleContext
from ralph_bot.loop.rules.tickets import start


def update_from_base(ctx: RuleContext) -> Move | None:
    state, update = ctx.state, ctx.state.base_update
    if state.update_requested_on:
        return _begin_on_request(ctx)
    if update and update.stage is not UpdateStage.DONE:
        return _continue(ctx, update)
    was_ready = state.status is Status.READY or state.ready_after is not None
    return _if_in_conflict(ctx, lambda: _begin(ctx, is_requested=False)) if was_ready else None


def merge_conflicts(ctx: RuleContext) -> Move | None:
    """Merge the base into unfinished work at once. A pull request that has been ready takes its turn instead."""
    merge = partial(start, ctx, MergeStep())
    return merge() if ctx.facts.to_merge else _if_in_conflict(ctx, merge)


def _if_in_conflict(ctx: RuleContext, move: Callable[[], Move]) -> Move | None:
    facts, pull = ctx.facts, ctx.facts.pull
    if not (pull and pull.state == "open" and pull.head == ctx.state.head and pull.conflicts):
        return None
    if facts.merge_base is None:
        return Fetch(LazyFact.MERGE_BASE)
    # GitHub's verdict can lag behind a merge that has already been made.
    return None if facts.merge_base == facts.base_head else move()


def _begin_on_request(ctx: RuleContext) -> Move:
    state, facts = ctx.state, ctx.facts
    has_branch = state.head is not None and facts.delivery == "pull_request"
    if has_branch and facts.merge_base is None:
        return Fetch(LazyFact.MERGE_BASE)
    on_pull, state.update_requested_on = state.update_requested_on == "pull", None
    if has_branch and facts.merge_base != facts.base_head:
        return _begin(ctx, is_requested=True)
    state.notify(Topic.ANSWER, on_pull=on_pull, answer="up_to_date" if has_branch else "nothing_to_update")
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
    return state.inbox.asks_for_work or state.planning.wanted or bool(state.stories_that_are("open"))
