"""The rules that read an issue and what it links to, and get from there to an approved plan."""

from ralph_bot.config import Config
from ralph_bot.loop.model.facts import Facts, LazyFact
from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.model.steps import FirstStep, PlanStep, StepName
from ralph_bot.loop.results.goal_results import set_goal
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
    state.child_issues |= issue_plan.children
    set_goal(state, issue_plan.plan.measured_goal if issue_plan.plan else None)
    listed = issue_plan.plan if issue_plan.plan and issue_plan.plan.names_the_work else None
    state.planning.is_authored = listed is not None
    if listed:
        adopt(state, listed.model_copy(deep=True))
        # The planner adds criteria to stories that have none. `ralph run` uses a checklist as it is.
        stories = state.stories_that_are("open") if ctx.facts.delivery != "branch" else []
        state.planning.needs_criteria = any(not (s.acceptance_criteria or state.is_batch(s.id)) for s in stories)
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
    return start(ctx, FirstStep() if _may_build(ctx) else PlanStep()) if wanted else None


def _may_build(ctx: RuleContext) -> bool:
    """Return whether the first call may do the work. The `work` job knows whether there is a custom prompt."""
    state, config = ctx.state, ctx.config
    wants_a_plan = config.planning == "always" or "plan" in config.models or ctx.facts.delivery == "plan"
    return state.plan is None and not (wants_a_plan or state.planning.wanted or ctx.needs_approval)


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


def read_linked_material(ctx: RuleContext) -> Move | None:
    state, facts = ctx.state, ctx.facts
    is_labelled = state.is_review_only or (facts.labelling is not None and facts.labelling.event == state.label_event)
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
