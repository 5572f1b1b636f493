"""The rules that get from an issue to an approved plan."""

from ralph_bot.loop.model.facts import LazyFact
from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.model.steps import PlanStep, StepName
from ralph_bot.loop.results.plan_edits import adopt
from ralph_bot.loop.rules.moves import Fetch, Move, RuleContext
from ralph_bot.loop.rules.tickets import start
from ralph_bot.model import digest


def has_unread_text(state: State) -> bool:
    """Return whether Ralph has yet to look for stories in the issue's current text."""
    # A pull request's text describes work that exists, and so does the issue of a follow-up.
    return not (state.is_pull or state.merged_pulls) and state.planning.read_from != digest(state.issue_text.body)


def read_the_issue(ctx: RuleContext) -> Move | None:
    """Read the stories that the issue lists, at first and after each edit. This needs no model."""
    state, issue_plan = ctx.state, ctx.facts.issue_plan
    if not has_unread_text(state):
        return None
    if issue_plan is None:
        return Fetch(LazyFact.ISSUE_PLAN)
    if issue_plan.error:
        return ctx.halt(Reason.BAD_PLAN, detail=issue_plan.error, cause=state.issue_text.source)
    state.planning.read_from = digest(state.issue_text.body)
    state.planning.is_authored = issue_plan.plan is not None
    if issue_plan.plan:
        adopt(state, issue_plan.plan.model_copy(deep=True))
        # The planner adds criteria to stories that have none. `ralph run` uses a checklist as it is.
        stories = state.stories_that_are("open") if ctx.facts.delivery != "branch" else []
        state.planning.needs_criteria = any(not story.acceptance_criteria for story in stories)
    elif state.plan and ctx.needs_approval:
        state.planning.wanted = True
    return ctx.update("read the issue")


def plan(ctx: RuleContext) -> Move | None:
    state = ctx.state
    if not state.planning.approved and any(note.revises_plan and note.is_unread for note in state.inbox.notes):
        state.planning.wanted = True
    # If only the plan is wanted, there is nothing to continue with, so the step is retried like any other.
    if state.planning.needs_criteria and ctx.facts.delivery != "plan" and state.streaks.failures.pop(StepName.PLAN, 0):
        state.planning.needs_criteria = False
        return ctx.update("continue without criteria")
    wanted = state.plan is None or state.planning.wanted or state.planning.needs_criteria
    return start(ctx, PlanStep()) if wanted else None


def await_approval(ctx: RuleContext) -> Move | None:
    state = ctx.state
    if ctx.facts.delivery == "plan":
        return ctx.idle("the plan is ready", Status.READY)
    if state.plan is None or state.planning.approved:
        return None
    if not ctx.needs_approval:
        state.planning.approved = True
        return ctx.update("accept the plan")
    # An approval must come after the comment that shows the plan, so a deleted comment is posted again.
    shown = state.planning.notice in (*ctx.facts.posted, *(notice.key for notice in state.outbox.notices))
    if not state.planning.notice or (not shown and ctx.facts.delivery == "pull_request"):
        state.planning.notice = state.next_key(Topic.PLAN)
        state.notify(Topic.PLAN, state.planning.notice)
    if state.status is not Status.AWAITING_APPROVAL:
        state.status = Status.AWAITING_APPROVAL
        return ctx.update("post the plan")
    return ctx.idle("wait for approval")
