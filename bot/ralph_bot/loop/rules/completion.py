"""Rules between the last story and `ready`, apart from the checks."""

from ralph_bot.loop import readiness
from ralph_bot.loop.model.facts import Checks, LazyFact
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.preview import needs_pictures
from ralph_bot.loop.results.plan_edits import add_fix
from ralph_bot.loop.rules.checks import confirm_ready
from ralph_bot.loop.rules.moves import Fetch, Move, RuleContext
from ralph_bot.loop.rules.tickets import start_review

CLAIMS_BEFORE_REVIEW = 3


def withdraw_ready(ctx: RuleContext) -> Move | None:
    """A pull request that goes back to being a draft must be announced again when it is ready."""
    if ctx.state.ready_after is None or not readiness.must_be_a_draft(ctx.state, ctx.config):
        return None
    ctx.state.ready_after = None
    return ctx.update("no longer ready")


def stay_ready(ctx: RuleContext) -> Move | None:
    """Keep a ready loop idle unless someone asks for more or its head changes."""
    state, facts = ctx.state, ctx.facts
    has_work = state.inbox.asks_for_work or state.stories_that_are("open", "claimed", "blocked")
    if state.status is not Status.READY or has_work or (state.goal and state.goal.is_open):
        return None
    is_ready = readiness.why_not_ready(state, ctx.config) is None
    if facts.delivery == "branch":
        return ctx.idle("stay ready") if is_ready and not facts.to_merge else None
    if is_ready and state.check_wait and state.check_wait.head == state.head:
        if facts.checks is None:
            return Fetch(LazyFact.CHECKS)
        if all(check.verdict in ("passed", "skipped") for check in facts.checks.reported):
            return ctx.idle("stay ready")
    state.status, state.check_wait = Status.AWAITING_CHECKS, None
    return ctx.update("read the checks again")


def review_claims_early(ctx: RuleContext) -> Move | None:
    if ctx.config.review and not ctx.state.review.is_skipped and ctx.state.streaks.claims >= CLAIMS_BEFORE_REVIEW:
        return start_review(ctx, needs_agent=True)
    return None


def review(ctx: RuleContext) -> Move | None:
    """Run the stories' and the findings' commands again, and then have an agent check the diff against the issue."""
    state, config, tests = ctx.state, ctx.config, ctx.state.head_tests
    if not (state.head or state.stories_that_are("claimed")) or (tests and tests.failure):
        return None
    is_stale, wanted = state.review.rechecked != state.head, readiness.needs_review(state, config)
    recheck = _verify_commands(state) if config.proof != "off" and is_stale else {}
    if wanted or recheck or (is_stale and state.review.bugs) or needs_pictures(state, config):
        return start_review(ctx, needs_agent=wanted, recheck=recheck)
    if not state.review.wants_fixes:
        return None
    state.review.wants_fixes = False
    if bugs := readiness.standing_bugs(state):
        add_fix(state, bugs)
    return ctx.update("fix the bugs that stand")


def _verify_commands(state: State) -> dict[str, str]:
    """Return the commands that Ralph saw pass. Claimed stories count, because this review may pass them."""
    proofs = {story.id: state.stories.get(story.id) for story in state.stories_that_are("passed", "claimed")}
    return {name: seen.proof.command for name, seen in proofs.items() if seen and seen.proof and seen.proof.command}


def report_unconfirmed(ctx: RuleContext) -> Move | None:
    claimed, tests = ctx.state.stories_that_are("claimed"), ctx.state.head_tests
    if not claimed or (tests and tests.failure):
        return None
    return ctx.halt(Reason.UNCONFIRMED, ", ".join(story.id for story in claimed))


def report_known_faults(ctx: RuleContext) -> Move | None:
    """Halt without waiting for CI, unless a test is all that the head lacks."""
    halt = readiness.why_not_ready(ctx.state, ctx.config)
    return ctx.stop(halt) if halt and halt.reason is not Reason.NOT_VERIFIED else None


def finish_without_pull_request(ctx: RuleContext) -> Move | None:
    if ctx.facts.delivery == "branch":
        # With no pull request to say "Part of", the exit status must tell that the goal is not met.
        is_short = ctx.state.goal is not None and not ctx.state.goal.is_met
        halt = readiness.goal_halt(ctx.state, Reason.GOAL_UNMET)
        return confirm_ready(ctx, Checks()) or (ctx.stop(halt) if is_short else ctx.idle("ready", Status.READY))
    return None if ctx.state.head else ctx.halt(Reason.NOTHING_TO_DO, cause=ctx.state.issue_text.source)
