"""Rules that get from an issue to an agreed plan."""

from ralph_bot.loop.model.facts import LazyFact
from ralph_bot.loop.model.state import Notice, Topic
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.model.ticket import Step
from ralph_bot.loop.results.plan_edits import adopt
from ralph_bot.loop.rules.moves import Fetch, Move, RuleContext
from ralph_bot.loop.rules.tickets import start
from ralph_bot.model import digest


def read_the_issue(ctx: RuleContext) -> Move | None:
    """Stories that the issue already lists cost no model call, at first or after an edit."""
    state, issue_plan = ctx.state, ctx.facts.issue_plan
    text = digest(state.brief.body)
    if state.plan_read_from == text:
        return None
    if issue_plan is None:
        return Fetch(LazyFact.ISSUE_PLAN)
    if issue_plan.error:
        return ctx.halt(Reason.BAD_PLAN, detail=issue_plan.error, cause=state.brief.source)
    state.plan_read_from = text
    state.plan_is_authored = issue_plan.plan is not None
    if issue_plan.plan:
        adopt(state, issue_plan.plan.model_copy(deep=True))
        # Stories without criteria get them from the planner.
        # On a laptop a checklist runs as it is, one iteration for each box.
        stories = state.stories_that_are("open") if ctx.facts.delivery == "pull_request" else []
        state.plan_needs_criteria = any(not story.acceptance_criteria for story in stories)
    elif state.plan and ctx.needs_approval:
        state.wants_plan = True
    return ctx.update("read the issue")


def plan(ctx: RuleContext) -> Move | None:
    state = ctx.state
    if not state.plan_approved and any(note.revises_plan and note.is_unread for note in state.notes):
        state.wants_plan = True
    if state.plan_needs_criteria and state.streaks.failures.pop(Step.PLAN, 0):
        state.plan_needs_criteria = False
        return ctx.update("go on without criteria")
    wanted = state.plan is None or state.wants_plan or state.plan_needs_criteria
    return start(ctx, Step.PLAN) if wanted else None


def await_approval(ctx: RuleContext) -> Move | None:
    state = ctx.state
    if state.plan is None or state.plan_approved:
        return None
    if not ctx.needs_approval:
        state.plan_approved = True
        return ctx.update("accept the plan")
    # An approval is held against the comment that shows the plan, so a deleted one is posted again.
    shown = state.plan_notice in ctx.facts.posted or any(notice.key == state.plan_notice for notice in state.notices)
    if not state.plan_notice or (not shown and ctx.facts.delivery == "pull_request"):
        state.plan_notice = state.next_key(Topic.PLAN)
        state.queue_notice(Notice(key=state.plan_notice, topic=Topic.PLAN))
    if state.status is not Status.AWAITING_APPROVAL:
        state.status = Status.AWAITING_APPROVAL
        return ctx.update("post the plan")
    return ctx.idle("wait for approval")
