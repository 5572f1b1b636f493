"""The last rule, which waits for the pull request's checks and has failures repaired."""

from datetime import timedelta

from ralph_bot.loop import readiness
from ralph_bot.loop.model.facts import Check, Checks, Facts, LazyFact, Pull
from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.model.steps import MergeStep, RepairStep, StepName
from ralph_bot.loop.model.stories import CheckWait
from ralph_bot.loop.rules.moves import Fetch, Move, RuleContext
from ralph_bot.loop.rules.tickets import start, start_review
from ralph_bot.model import digest

# A re-run that has not begun by then was refused.
RERUN_GRACE = 600
# Without a limit, a base that moves faster than the checks run would be merged again and again.
MAX_BASE_MERGES = 3
TEST_MERGE = "GitHub's test merge"


def fingerprint(state: State, checks: Checks) -> str:
    return digest(state.head, sorted((check.name, check.id, check.verdict) for check in checks.reported))


def needs_final_commit(state: State, facts: Facts) -> bool:
    """Return whether the loop waits for CI on a commit whose message tells the relay not to report CI's end.

    That happens when the stories that were to follow are skipped, removed or need no change.
    """
    is_waiting = state.status is Status.AWAITING_CHECKS and facts.head_expects_more
    return is_waiting and facts.checks is not None and bool(_having(facts.checks, "pending", "held"))


def wait_for_checks(ctx: RuleContext) -> Move:
    state, pull, checks = ctx.state, ctx.facts.pull, ctx.facts.checks
    assert state.head
    ctx.record_size()
    if state.check_wait is None or state.check_wait.head != state.head:
        state.check_wait, state.status = CheckWait(head=state.head, since=ctx.now), Status.AWAITING_CHECKS
        return ctx.update("watch the checks")
    if pull is None or pull.state != "open" or pull.head != state.head:
        # No check can start before the pull request exists, so neither does the grace period.
        if pull is None or pull.state != "open":
            state.check_wait.since = ctx.now
        return _wait(ctx, state.check_wait, ["the pull request"])
    if checks is None:
        return Fetch(LazyFact.CHECKS)
    check_wait = state.check_wait
    return (
        _merge_base_branch(ctx, pull, checks)
        or _handle_failures(ctx, check_wait, checks)
        or _wait_for_reports(ctx, check_wait, pull, checks)
        or confirm_ready(ctx, checks)
        or _announce(ctx, check_wait, checks)
    )


def confirm_ready(ctx: RuleContext, checks: Checks) -> Move | None:
    """Return None only if the head is ready. Where no check has passed on it, the gates are tried first."""
    state = ctx.state
    if state.head and _having(checks, "passed") and "ci" not in (tests := state.record_tests(state.head)).passed:
        tests.passed.append("ci")
    if readiness.is_untested(state):
        return start_review(ctx, needs_agent=False)
    if (halt := readiness.why_not_ready(state, ctx.config)) is None:
        return None
    return ctx.halt(halt.reason, halt.subject, detail=halt.detail, cause=fingerprint(state, checks))


def _having(checks: Checks, *verdicts: str) -> list[Check]:
    return [check for check in checks.reported if check.verdict in verdicts]


def _names(checks: list[Check]) -> list[str]:
    return sorted({check.name for check in checks})


def _halt(ctx: RuleContext, reason: Reason, checks: Checks, about: list[Check]) -> Move:
    return ctx.halt(reason, ", ".join(_names(about)), url=about[0].url, cause=fingerprint(ctx.state, checks))


def _merge_base_branch(ctx: RuleContext, pull: Pull, checks: Checks) -> Move | None:
    state, facts = ctx.state, ctx.facts
    announced = state.ready_after == len(state.ledger)
    # A failed merge is retried until it reaches its own limit, and then the loop asks for help.
    has_failed = StepName.MERGE in state.streaks.failures
    merged_enough = state.streaks.merges >= MAX_BASE_MERGES and not has_failed
    if not (checks.must_be_current or pull.behind) or announced or merged_enough:
        return None
    if facts.merge_base is None:
        return Fetch(LazyFact.MERGE_BASE)
    if facts.merge_base == facts.base_head or pull.conflicts is None:
        return None
    return start(ctx, MergeStep(), needs_agent=has_failed)


def _handle_failures(ctx: RuleContext, check_wait: CheckWait, checks: Checks) -> Move | None:
    facts = ctx.facts
    failed = _having(checks, "failed")
    # GitHub re-runs only a finished run, and one repair should see every failure.
    may_wait = ctx.seconds_since(check_wait.began) < ctx.config.checks_timeout
    if not failed or (_having(checks, "pending") and may_wait):
        return None
    if facts.red_on_base is None:
        return Fetch(LazyFact.RED_ON_BASE)
    first_failures = [check for check in failed if check.run and not check.was_rerun]
    asked = [check_wait.reruns.setdefault(check.run, ctx.now) for check in first_failures if check.run]
    if any(ctx.seconds_since(moment) < RERUN_GRACE for moment in asked):
        check_wait.pending = [f"{name} (running again)" for name in _names(first_failures)]
        return ctx.idle("run failed jobs again", Status.AWAITING_CHECKS)
    ours = [check for check in failed if check.name not in facts.red_on_base]
    if not ours:
        return _halt(ctx, Reason.RED_ON_BASE, checks, failed)
    if ctx.state.target.removal_head:
        # The simplest repair would be to put back what the person has removed.
        return _halt(ctx, Reason.RED_AFTER_REMOVAL, checks, ours)
    if ctx.state.streaks.repairs >= ctx.config.max_repairs:
        return _halt(ctx, Reason.MAX_REPAIRS, checks, ours)
    if facts.failure_logs is None:
        return Fetch(LazyFact.FAILURE_LOGS)
    return start(ctx, RepairStep(failed_checks=list(facts.failure_logs)))


def _wait_for_reports(ctx: RuleContext, check_wait: CheckWait, pull: Pull, checks: Checks) -> Move | None:
    held = _having(checks, "held")
    check_wait.held_url = held[0].url if held else ""
    check_wait.is_external = any(check.is_external for check in _having(checks, "pending"))
    if held:
        ctx.state.notify(Topic.HELD, f"held-{pull.number}", url=held[0].url)
    if pending := _names(_having(checks, "pending", "held")):
        return _wait(ctx, check_wait, pending)
    if for_people := _having(checks, "needs_person"):
        return _halt(ctx, Reason.CHECKS_NEED_PERSON, checks, for_people)
    # One fast check can pass before the others exist.
    if ctx.seconds_since(check_wait.since) < ctx.config.checks_grace:
        return _wait(ctx, check_wait, list(checks.required_missing))
    may_skip_drafts = checks.required_missing or _having(checks, "skipped") or not checks.reported
    if pull.draft and may_skip_drafts and ctx.facts.starts_ci and not ctx.state.is_adopted:
        if readiness.is_untested(ctx.state) and not _having(checks, "passed"):
            return start_review(ctx, needs_agent=False)
        if not check_wait.undraft:
            check_wait.undraft, check_wait.since = True, ctx.now
        return _wait(ctx, check_wait, list(checks.required_missing))
    if checks.required_missing:
        return _wait(ctx, check_wait, list(checks.required_missing))
    if pull.conflicts is not False:
        # GitHub forgets the answer whenever the base moves, and works it out again only when asked.
        check_wait.green_since = check_wait.green_since or ctx.now
        return _wait(ctx, check_wait, [TEST_MERGE])
    return None


def _wait(ctx: RuleContext, check_wait: CheckWait, names: list[str]) -> Move:
    check_wait.pending = names
    check_wait.until = check_wait.began + timedelta(seconds=max(ctx.config.checks_timeout, ctx.config.checks_grace))
    if ctx.now < check_wait.until:
        return ctx.idle("wait for checks", Status.AWAITING_CHECKS)
    if ctx.facts.checks is None:
        return Fetch(LazyFact.CHECKS)
    cause = fingerprint(ctx.state, ctx.facts.checks)
    return ctx.halt(Reason.CHECKS_TIMEOUT, ", ".join(names), url=check_wait.held_url, cause=cause)


def _announce(ctx: RuleContext, check_wait: CheckWait, checks: Checks) -> Move:
    state = ctx.state
    check_wait.pending = []
    check_wait.passed, check_wait.skipped = _names(_having(checks, "passed")), _names(_having(checks, "skipped"))
    state.streaks.repairs = state.streaks.merges = 0
    state.target.removal_head = None
    if _was_only_updated(state):
        state.ready_after = len(state.ledger)
    if state.ready_after != len(state.ledger):
        state.ready_after, state.outbox.ready_notice = len(state.ledger), state.next_key(Topic.READY)
        state.outbox.notices = [notice for notice in state.outbox.notices if notice.topic is not Topic.READY]
        state.notify(Topic.READY, state.outbox.ready_notice)
        for run in state.ledger[-1:]:
            run.ready_at = run.ready_at or ctx.now
    return ctx.idle("ready", Status.READY)


def _was_only_updated(state: State) -> bool:
    """Return whether all that happened since the last ready notice is tests, or a merge that needs no review."""
    since, update = state.ready_after, state.base_update
    steps = (StepName.REVIEW, StepName.MEASURE, *([StepName.MERGE] if update and not update.is_requested else []))
    return since is not None and all(run.step in steps and not run.agent_ran for run in state.ledger[since:])
