"""The rules that measure a loop's goal, and work towards it once the stories are built."""

from ralph_bot.loop import batches, readiness, schedule
from ralph_bot.loop.model.goal import MAX_WITHOUT_GAIN, GoalProgress
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Reason
from ralph_bot.loop.model.steps import MeasureStep
from ralph_bot.loop.results.goal_results import close_batch, open_batch
from ralph_bot.loop.results.plan_edits import adopt
from ralph_bot.loop.rules.moves import Move, RuleContext
from ralph_bot.loop.rules.runs import wait_for_runs
from ralph_bot.loop.rules.stories import answer_last_notes
from ralph_bot.loop.rules.tickets import start
from ralph_bot.plan.story import Plan


def only_measure(ctx: RuleContext) -> Move | None:
    """Stop a chore's measurement as soon as it is known whether an issue is needed."""
    if ctx.facts.delivery != "measurement":
        return None
    is_known = ctx.state.goal is None or ctx.state.goal.latest is not None
    return ctx.halt(Reason.STOPPED) if is_known else start(ctx, MeasureStep(), needs_agent=False)


def measure_before_the_first_call(ctx: RuleContext) -> Move | None:
    """A goal that is met already leaves nothing to plan."""
    state, goal = ctx.state, ctx.state.goal
    if goal is None or state.plan or state.planning.wanted or ctx.facts.delivery == "plan":
        return None
    if goal.latest is None:
        return start(ctx, MeasureStep(), needs_agent=False)
    if not goal.is_met:
        return None
    adopt(state, Plan(user_stories=[]))
    return ctx.update("the goal is met already")


def measure(ctx: RuleContext) -> Move | None:
    """Measure each head that no gain has made, such as that of the last story, a repair or a person's push."""
    goal = _goal_if_due(ctx)
    return start(ctx, MeasureStep(), needs_agent=False) if goal and not _is_measured(ctx, goal) else None


def work_towards_the_goal(ctx: RuleContext) -> Move | None:
    """Add a story for the next piece of work, or stop if the work gains nothing."""
    state, goal = ctx.state, _goal_if_due(ctx)
    if not (goal and goal.latest and _is_measured(ctx, goal)):
        return None
    if goal.latest.error:
        return _halt(ctx, Reason.GOAL_BROKEN)
    if name := _needless_batch(state, goal):
        if state.record(name).standing == "skipped":
            batches.set_aside(goal, goal.batches[name])
            goal.has_stopped = not goal.batches[name]
        close_batch(state, name)
        return ctx.update(f"drop {name}")
    if goal.is_open and goal.without_gain < MAX_WITHOUT_GAIN:
        width = schedule.width(state, ctx.config)
        items = batches.next_batch(goal, width) if len(goal.batches) < width else []
        has_no_items = goal.needs_only_done_when or not goal.lines.remaining
        if items or (has_no_items and not goal.batches):
            return ctx.update(f"add {open_batch(state, goal, items)}")
        if goal.batches:
            return None
    if goal.is_open:
        if state.tickets:
            return wait_for_runs(ctx)
        goal.has_stopped = True
        return ctx.update("stop short of the goal")
    # Halt before the review is paid for, if there is nothing that could be ready.
    is_unmet = goal.latest.is_done is False or not (goal.is_met or state.head)
    return _halt(ctx, Reason.GOAL_UNMET) if is_unmet else None


def _halt(ctx: RuleContext, reason: Reason) -> Move:
    """A note that is waiting may remove the cause."""
    return wait_for_runs(ctx) or answer_last_notes(ctx) or ctx.stop(readiness.goal_halt(ctx.state, reason))


def _needless_batch(state: State, goal: GoalProgress) -> str | None:
    """Find one that a person has skipped, or that another commit has done. Work on `Done when` outlasts a stop."""
    listed, running = {item.name for item in goal.items}, {ticket.story for ticket in state.tickets.values()}
    is_over = goal.is_met or (goal.has_stopped and not goal.needs_only_done_when)
    skipped = {story.id for story in state.stories_that_are("skipped")}
    for name, items in goal.batches.items():
        is_done = items and listed.isdisjoint(item.name for item in items)
        if name not in running and (is_over or is_done or name in skipped):
            return name
    return None


def _goal_if_due(ctx: RuleContext) -> GoalProgress | None:
    state, goal = ctx.state, ctx.state.goal
    if goal is None or state.plan is None:
        return None
    return goal if all(story.id in goal.batches for story in state.stories_that_are("open", "blocked")) else None


def _is_measured(ctx: RuleContext, goal: GoalProgress) -> bool:
    # Until its first commit, the loop does not measure again whenever the base moves.
    return goal.commit is not None and ctx.state.head in (None, goal.commit)
