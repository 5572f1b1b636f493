"""Rules between the last story and `ready`, apart from the checks."""

from ralph_bot.loop import limits
from ralph_bot.loop.model.facts import LazyFact
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.model.ticket import Step
from ralph_bot.loop.rules.moves import Fetch, Move, RuleContext
from ralph_bot.loop.rules.tickets import start

CLAIMS_BEFORE_REVIEW = 3


def stay_ready(ctx: RuleContext) -> Move | None:
    """Keep a ready loop idle unless someone asks for more or its head changes."""
    state, facts = ctx.state, ctx.facts
    asked = any(note.needs_answer or note.is_unread for note in state.inbox.notes)
    if state.status is not Status.READY or asked or state.stories_that_are("open", "claimed", "blocked"):
        return None
    if facts.delivery == "branch":
        return None if facts.to_merge else ctx.idle("stay ready")
    if state.check_wait and state.check_wait.head == state.head:
        if facts.checks is None:
            return Fetch(LazyFact.CHECKS)
        if all(check.verdict in ("passed", "skipped") for check in facts.checks.reported):
            return ctx.idle("stay ready")
    state.status, state.check_wait = Status.AWAITING_CHECKS, None
    return ctx.update("read the checks again")


def merge_conflicts(ctx: RuleContext) -> Move | None:
    """Merge the base into unfinished work at once. A pull request that has been ready takes its turn instead."""
    state, pull = ctx.state, ctx.facts.pull
    if ctx.facts.to_merge:
        return start(ctx, Step.MERGE)
    if not (pull and pull.state == "open" and pull.head == state.head and pull.conflicts):
        return None
    if ctx.facts.merge_base is None:
        return Fetch(LazyFact.MERGE_BASE)
    # GitHub's verdict can lag behind a merge that has already been made.
    return None if ctx.facts.merge_base == ctx.facts.base_head else start(ctx, Step.MERGE)


def review_claims_early(ctx: RuleContext) -> Move | None:
    if ctx.config.review and ctx.state.streaks.claims >= CLAIMS_BEFORE_REVIEW:
        return start(ctx, Step.REVIEW)
    return None


def review(ctx: RuleContext) -> Move | None:
    """Run the stories' `verify` commands again, and then have an agent check the diff against the issue."""
    state, config = ctx.state, ctx.config
    if not (state.head or state.stories_that_are("claimed")):
        return None
    recheck = _verify_commands(state) if config.proof != "off" and state.review.rechecked != state.head else {}
    wanted = config.review and state.review.due and not limits.out_of_money(state, config)
    return start(ctx, Step.REVIEW, needs_agent=wanted, recheck=recheck) if wanted or recheck else None


def _verify_commands(state: State) -> dict[str, str]:
    """Return the commands that Ralph saw pass. Claimed stories count, because this review may pass them."""
    proofs = {story.id: state.stories.get(story.id) for story in state.stories_that_are("passed", "claimed")}
    return {name: seen.proof.command for name, seen in proofs.items() if seen and seen.proof and seen.proof.command}


def report_unconfirmed(ctx: RuleContext) -> Move | None:
    claimed = ctx.state.stories_that_are("claimed")
    return ctx.halt(Reason.UNCONFIRMED, ", ".join(story.id for story in claimed)) if claimed else None


def finish_without_pull_request(ctx: RuleContext) -> Move | None:
    if ctx.facts.delivery == "branch":
        return ctx.idle("ready", Status.READY)
    return None if ctx.state.head else ctx.halt(Reason.NOTHING_TO_DO, cause=ctx.state.issue_text.source)
