"""The changes of state that a driver may ask for, besides `decide` and `absorb`. Each returns a new state."""

from collections.abc import Collection

from ralph_bot.loop.model.result import Pictures
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Halt, Reason
from ralph_bot.loop.model.ticket import IssueText
from ralph_bot.loop.results.plan_edits import adopt, match_stories
from ralph_bot.loop.rules.commands import resume
from ralph_bot.loop.rules.moves import RuleContext
from ralph_bot.plan.story import Plan


def halted(state: State, halt: Halt, withdrawn: Collection[str] = ()) -> State:
    """Halt the loop, and close the tickets `withdrawn`, which will get no run."""
    state = state.model_copy(deep=True)
    state.tickets = {name: ticket for name, ticket in state.tickets.items() if name not in withdrawn}
    if state.halt != halt:
        state.stop(halt)
    return state


def without_saved(state: State, names: Collection[str]) -> State:
    """Forget these offers, commits of saved work and pictures, which GitHub has refused."""
    state = state.model_copy(deep=True)
    if state.preview.pictures.commit in names:
        state.preview.pictures = Pictures(not_checked=["GitHub refused the push that held the pictures."])
    state.offers = {name: paths for name, paths in state.offers.items() if name not in names}
    state.outbox.notices = [notice for notice in state.outbox.notices if notice.values.get("patch") not in names]
    for saved in (*state.work.values(), *(ticket.saved_work for ticket in state.tickets.values())):
        if saved and saved.change in names:
            saved.change, saved.finished, saved.is_dropped = None, None, True
    for run in state.ledger:
        run.saved = None if run.saved in names else run.saved
    return state


def with_bookkeeping_commit(state: State, commit: str) -> State:
    """Move the head to a commit that changes no code, so that what was verified on the old head still holds."""
    state = state.model_copy(deep=True)
    if state.review.rechecked == state.head:
        state.review.rechecked = commit
    if state.preview.head == state.head:
        state.preview.head = commit
    if state.goal and state.goal.commit == state.head:
        state.goal.commit = commit
    if tests := state.head_tests:
        tests.head = commit
    state.target.head = commit
    return state


def with_fork_commit(state: State) -> State:
    """Move the head to the commit from a fork, at which the driver is creating the loop's branch."""
    state = state.model_copy(deep=True)
    state.target.head = state.target.fork_commit
    return state


def with_progress(state: State, progress: str) -> State:
    return state.model_copy(update={"progress": progress})


def with_edited_file(state: State, text: IssueText, before: Plan | None, after: Plan | None) -> State:
    """Have the rules read a local plan file again. A story that a person has unticked or removed no longer passes."""
    state = state.model_copy(deep=True)
    changed, listed = changed_stories(state, before, after), match_stories(state.plan, after) if after else {}
    for story in state.stories_that_are("passed"):
        story.passes = story.id not in changed or (story.id in listed and listed[story.id].passes)
    state.issue_text, state.planning.read_from = text, None
    # Prose beside `Done when` is planned again like any other, but not for a correction of that line.
    is_prose = after is None or (not after.names_the_work and after.measured_goal == (before and before.measured_goal))
    state.planning.wanted = is_prose and state.plan is not None
    return state


def changed_stories(state: State, before: Plan | None, after: Plan | None) -> set[str]:
    """Return the loop's stories that an edit to the plan file has rewritten, ticked or removed."""
    was_listed, listed = (match_stories(state.plan, plan) if plan else {} for plan in (before, after))
    fields = {"title", "description", "acceptance_criteria", "verify", "passes"}
    return {
        name
        for name, story in was_listed.items()
        if name not in listed or listed[name].model_dump(include=fields) != story.model_dump(include=fields)
    }


def shows_progress(state: State, plan: Plan | None) -> bool:
    """Return whether the plan has ticked each of its stories that has passed."""
    listed = match_stories(state.plan, plan) if plan else {}
    return all(listed[story.id].passes for story in state.stories_that_are("passed") if story.id in listed)


def for_new_run(ctx: RuleContext, plan_was_edited: bool, grants_budget: bool) -> State:
    """Treat `ralph run` as a `resume` with a full allowance of iterations. A question still needs its answer."""
    ctx = RuleContext(ctx.state.model_copy(deep=True), ctx.facts, ctx.config, ctx.now)
    if ctx.halted_for(Reason.QUESTION) and not plan_was_edited:
        ctx.state.streaks.no_change = 0
    else:
        resume(ctx, grants_budget=grants_budget)
    ctx.state.grants.iterations = ctx.state.iterations
    return ctx.state


def with_plan(state: State, plan: Plan) -> State:
    adopt(state := state.model_copy(deep=True), plan.model_copy(deep=True))
    return state
