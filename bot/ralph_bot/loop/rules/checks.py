"""The last rule: from a finished branch to a green pull request."""

from datetime import timedelta

from ralph_bot.loop.model.facts import Check, Checks, LazyFact, Pull
from ralph_bot.loop.model.state import CheckWait, Notice, State, Topic
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.model.ticket import Step
from ralph_bot.loop.rules.moves import Fetch, Move, RuleContext
from ralph_bot.loop.rules.tickets import start
from ralph_bot.model import digest

# A re-run that has not begun by then was refused.
RERUN_GRACE = 600
# A base that moves faster than the checks run would be chased for ever.
MAX_BASE_MERGES = 3
TEST_MERGE = "GitHub's test merge"


def fingerprint(state: State, checks: Checks) -> str:
    return digest(state.head, sorted((check.name, check.id, check.verdict) for check in checks.reported))


def wait_for_checks(ctx: RuleContext) -> Move:
    state, pull, checks = ctx.state, ctx.facts.pull, ctx.facts.checks
    assert state.head
    if state.watch is None or state.watch.head != state.head:
        state.watch, state.status = CheckWait(head=state.head, since=ctx.now), Status.AWAITING_CHECKS
        return ctx.update("watch the checks")
    if pull is None or pull.state != "open" or pull.head != state.head:
        # No check can start before the pull request exists, so neither does the grace period.
        if pull is None or pull.state != "open":
            state.watch.since = ctx.now
        return _wait(ctx, state.watch, ["the pull request"])
    if checks is None:
        return Fetch(LazyFact.CHECKS)
    watch = state.watch
    return (
        _merge_base_branch(ctx, pull, checks)
        or _handle_failures(ctx, watch, checks)
        or _wait_for_reports(ctx, watch, pull, checks)
        or _announce(ctx, watch, checks)
    )


def _having(checks: Checks, *verdicts: str) -> list[Check]:
    return [check for check in checks.reported if check.verdict in verdicts]


def _names(checks: list[Check]) -> list[str]:
    return sorted({check.name for check in checks})


def _halt(ctx: RuleContext, reason: Reason, checks: Checks, about: list[Check]) -> Move:
    return ctx.halt(reason, ", ".join(_names(about)), url=about[0].url, cause=fingerprint(ctx.state, checks))


def _merge_base_branch(ctx: RuleContext, pull: Pull, checks: Checks) -> Move | None:
    state, facts = ctx.state, ctx.facts
    announced = state.ready_after == len(state.ledger)
    # A merge that fails is not given up in silence: its own limit ends in a call for help.
    has_failed = Step.MERGE in state.streaks.failures
    merged_enough = state.streaks.merges >= MAX_BASE_MERGES and not has_failed
    if not (checks.must_be_current or pull.behind) or announced or merged_enough:
        return None
    if facts.merge_base is None:
        return Fetch(LazyFact.MERGE_BASE)
    if facts.merge_base == facts.base_head or pull.conflicts is None:
        return None
    return start(ctx, Step.MERGE, needs_agent=has_failed)


def _handle_failures(ctx: RuleContext, watch: CheckWait, checks: Checks) -> Move | None:
    facts = ctx.facts
    failed = _having(checks, "failed")
    # GitHub re-runs only a finished run, and one repair should see every failure.
    patient = ctx.seconds_since(watch.began) < ctx.config.checks_timeout
    if not failed or (_having(checks, "pending") and patient):
        return None
    if facts.red_on_base is None:
        return Fetch(LazyFact.RED_ON_BASE)
    first_failures = [check for check in failed if check.run and not check.was_rerun]
    asked = [watch.reruns.setdefault(check.run, ctx.now) for check in first_failures if check.run]
    if any(ctx.seconds_since(moment) < RERUN_GRACE for moment in asked):
        watch.pending = [f"{name} (running again)" for name in _names(first_failures)]
        return ctx.idle("run failed jobs again", Status.AWAITING_CHECKS)
    ours = [check for check in failed if check.name not in facts.red_on_base]
    if not ours:
        return _halt(ctx, Reason.RED_ON_BASE, checks, failed)
    if ctx.state.streaks.repairs >= ctx.config.max_repairs:
        return _halt(ctx, Reason.MAX_REPAIRS, checks, ours)
    if facts.failure_logs is None:
        return Fetch(LazyFact.FAILURE_LOGS)
    return start(ctx, Step.REPAIR, failed_checks=facts.failure_logs)


def _wait_for_reports(ctx: RuleContext, watch: CheckWait, pull: Pull, checks: Checks) -> Move | None:
    held = _having(checks, "held")
    watch.held_url = held[0].url if held else ""
    if held:
        ctx.state.queue_notice(Notice(key=f"held-{pull.number}", topic=Topic.HELD, values={"url": held[0].url}))
    if pending := _names(_having(checks, "pending", "held")):
        return _wait(ctx, watch, pending)
    if for_people := _having(checks, "needs_person"):
        return _halt(ctx, Reason.CHECKS_NEED_PERSON, checks, for_people)
    # One fast check can pass before the others exist.
    if ctx.seconds_since(watch.since) < ctx.config.checks_grace:
        return _wait(ctx, watch, list(checks.required_missing))
    may_skip_drafts = checks.required_missing or _having(checks, "skipped") or not checks.reported
    if pull.draft and may_skip_drafts and ctx.facts.starts_ci:
        if not watch.undraft:
            watch.undraft, watch.since = True, ctx.now
        return _wait(ctx, watch, list(checks.required_missing))
    if checks.required_missing:
        return _wait(ctx, watch, list(checks.required_missing))
    if pull.conflicts is not False:
        # GitHub forgets the answer whenever the base moves, and works it out again only when asked.
        watch.green_since = watch.green_since or ctx.now
        return _wait(ctx, watch, [TEST_MERGE])
    return None


def _wait(ctx: RuleContext, watch: CheckWait, names: list[str]) -> Move:
    watch.pending = names
    watch.until = watch.began + timedelta(seconds=max(ctx.config.checks_timeout, ctx.config.checks_grace))
    if ctx.now < watch.until:
        return ctx.idle("wait for checks", Status.AWAITING_CHECKS)
    if ctx.facts.checks is None:
        return Fetch(LazyFact.CHECKS)
    cause = fingerprint(ctx.state, ctx.facts.checks)
    return ctx.halt(Reason.CHECKS_TIMEOUT, ", ".join(names), url=watch.held_url, cause=cause)


def _announce(ctx: RuleContext, watch: CheckWait, checks: Checks) -> Move:
    state = ctx.state
    watch.pending = []
    watch.passed, watch.skipped = _names(_having(checks, "passed")), _names(_having(checks, "skipped"))
    state.streaks.repairs = state.streaks.merges = 0
    if state.ready_after != len(state.ledger):
        state.ready_after, state.ready_notice = len(state.ledger), state.next_key(Topic.READY)
        state.notices = [notice for notice in state.notices if notice.topic is not Topic.READY]
        state.queue_notice(Notice(key=state.ready_notice, topic=Topic.READY))
    return ctx.idle("ready", Status.READY)
