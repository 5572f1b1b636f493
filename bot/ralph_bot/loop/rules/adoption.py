"""Rules for a loop that works on a pull request which Ralph did not open."""

from ralph_bot.loop.model.facts import Facts
from ralph_bot.loop.model.notices import Notice, Topic
from ralph_bot.loop.model.state import Origin, State
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.model.target import Target
from ralph_bot.loop.rules.moves import Move, RuleContext
from ralph_bot.plan.story import Plan


def refusal(facts: Facts) -> Notice | None:
    """Return why a pull request that a writer has labelled cannot be adopted."""
    pull, labelling = facts.other_pull, facts.labelling
    if not (pull and facts.issue_open and labelling and labelling.by_writer):
        return None
    why = "pushed" if pull.may_have_moved_since(labelling.at) else "" if pull.is_from_fork else why_off_limits(facts)
    values = {"why": why, "branch": pull.branch}
    return Notice(key=f"not-adopted-{labelling.event}", topic=Topic.NOT_ADOPTED, values=values) if why else None


def why_off_limits(facts: Facts) -> str:
    """Return "default" or "protected" if Ralph must not push to the pull request's branch, and otherwise nothing."""
    if (pull := facts.other_pull) is None:
        return ""
    return "default" if pull.branch == facts.default_branch else "protected" if pull.is_protected else ""


def adopt(state: State, facts: Facts) -> None:
    """Turn a new loop into one that has no stories, and only answers checks, conflicts and people."""
    pull = facts.other_pull
    assert pull
    state.plan, state.planning.approved, state.review.due = Plan(user_stories=[]), True, False
    if pull.is_from_fork:
        state.origin, state.target.fork_commit, state.target.chosen_base = Origin.FORK, pull.head, pull.base
    else:
        state.origin, state.target = Origin.ADOPTED, Target(branch=pull.branch, base=pull.base, head=pull.head)


def lacks_its_branch(state: State) -> bool:
    """Return whether Ralph's own branch must still be created, at the commit from a fork."""
    return bool(state.target.fork_commit and state.head is None and state.halt is None)


def wait_for_branch(ctx: RuleContext) -> Move | None:
    return ctx.idle("create the branch", Status.QUEUED) if lacks_its_branch(ctx.state) else None


def announce_own_pull(ctx: RuleContext) -> Move | None:
    state, pull = ctx.state, ctx.facts.pull
    if not (state.target.fork_commit and pull and pull.state == "open"):
        return None
    is_new = state.notify(Topic.FORK, f"fork-{pull.number}", commit=state.target.fork_commit)
    return ctx.update("say where the work continues") if is_new else None


def report_newer_fork_commit(ctx: RuleContext) -> None:
    """A writer who labels the pull request again may expect Ralph to take what has been pushed to the fork since."""
    state, theirs = ctx.state, ctx.facts.other_pull
    if theirs and ctx.facts.pull and state.target.fork_commit not in (None, theirs.head):
        state.notify(Topic.ANSWER, f"fork-moved-{theirs.head}", answer="fork_has_moved", commit=theirs.head)
