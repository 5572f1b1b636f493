"""The last rule: from a finished branch to a green pull request."""

from datetime import timedelta

from ralph_bot.loop.model.facts import Check, Checks, Pull, Sight
from ralph_bot.loop.model.state import Notice, State, Topic, Watch
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.model.ticket import Step
from ralph_bot.loop.rules.moves import Look, Move, Turn
from ralph_bot.loop.rules.tickets import start
from ralph_bot.model import digest

# A re-run that has not begun by then was refused.
RERUN_GRACE = 600
# A base that moves faster than the checks run would be chased for ever.
MAX_CATCH_UPS = 3
TEST_MERGE = "GitHub's test merge"


def fingerprint(state: State, checks: Checks) -> str:
    return digest(state.head, sorted((check.name, check.id, check.verdict) for check in checks.reported))


def get_to_green(turn: Turn) -> Move:
    state, pull, checks = turn.state, turn.facts.pull, turn.facts.checks
    assert state.head
    if state.watch is None or state.watch.head != state.head:
        state.watch, state.status = Watch(head=state.head, since=turn.now), Status.AWAITING_CHECKS
        return turn.change("watch the checks")
    if pull is None or pull.state != "open" or pull.head != state.head:
        # No check can start before the pull request exists, so neither does the grace period.
        if pull is None or pull.state != "open":
            state.watch.since = turn.now
        return _wait(turn, state.watch, ["the pull request"])
    if checks is None:
        return Look(Sight.CHECKS)
    watch = state.watch
    return (
        _catch_up(turn, pull, checks)
        or _deal_with_failures(turn, watch, checks)
        or _wait_for_reports(turn, watch, pull, checks)
        or _announce(turn, watch, checks)
    )


def _having(checks: Checks, *verdicts: str) -> list[Check]:
    return [check for check in checks.reported if check.verdict in verdicts]


def _names(checks: list[Check]) -> list[str]:
    return sorted({check.name for check in checks})


def _halt(turn: Turn, reason: Reason, checks: Checks, about: list[Check]) -> Move:
    return turn.halt(reason, ", ".join(_names(about)), url=about[0].url, cause=fingerprint(turn.state, checks))


def _catch_up(turn: Turn, pull: Pull, checks: Checks) -> Move | None:
    state, facts = turn.state, turn.facts
    announced = state.ready_after == len(state.ledger)
    # A merge that fails is not given up in silence: its own limit ends in a call for help.
    has_failed = Step.MERGE in state.streaks.failures
    has_chased_enough = state.streaks.merges >= MAX_CATCH_UPS and not has_failed
    if not (checks.must_be_current or pull.behind) or announced or has_chased_enough:
        return None
    if facts.merge_base is None:
        return Look(Sight.MERGE_BASE)
    if facts.merge_base == facts.base_head or pull.conflicts is None:
        return None
    return start(turn, Step.MERGE, needs_agent=has_failed)


def _deal_with_failures(turn: Turn, watch: Watch, checks: Checks) -> Move | None:
    facts = turn.facts
    failed = _having(checks, "failed")
    # GitHub re-runs only a finished run, and one repair should see every failure.
    patient = turn.seconds_since(watch.began) < turn.config.checks_timeout
    if not failed or (_having(checks, "pending") and patient):
        return None
    if facts.red_on_base is None:
        return Look(Sight.RED_ON_BASE)
    first_failures = [check for check in failed if check.run and not check.was_rerun]
    asked = [watch.reruns.setdefault(check.run, turn.now) for check in first_failures if check.run]
    if any(turn.seconds_since(moment) < RERUN_GRACE for moment in asked):
        watch.pending = [f"{name} (running again)" for name in _names(first_failures)]
        return turn.rest("run failed jobs again", Status.AWAITING_CHECKS)
    ours = [check for check in failed if check.name not in facts.red_on_base]
    if not ours:
        return _halt(turn, Reason.RED_ON_BASE, checks, failed)
    if turn.state.streaks.repairs >= turn.config.max_repairs:
        return _halt(turn, Reason.MAX_REPAIRS, checks, ours)
    if facts.failure_logs is None:
        return Look(Sight.FAILURE_LOGS)
    return start(turn, Step.REPAIR, failed_checks=facts.failure_logs)


def _wait_for_reports(turn: Turn, watch: Watch, pull: Pull, checks: Checks) -> Move | None:
    held = _having(checks, "held")
    watch.held_url = held[0].url if held else ""
    if held:
        turn.state.say(Notice(key=f"held-{pull.number}", topic=Topic.HELD, values={"url": held[0].url}))
    if pending := _names(_having(checks, "pending", "held")):
        return _wait(turn, watch, pending)
    if for_people := _having(checks, "needs_person"):
        return _halt(turn, Reason.CHECKS_NEED_PERSON, checks, for_people)
    # One fast check can pass before the others exist.
    if turn.seconds_since(watch.since) < turn.config.checks_grace:
        return _wait(turn, watch, list(checks.required_missing))
    may_skip_drafts = checks.required_missing or _having(checks, "skipped") or not checks.reported
    if pull.draft and may_skip_drafts and turn.facts.starts_ci:
        if not watch.undraft:
            watch.undraft, watch.since = True, turn.now
        return _wait(turn, watch, list(checks.required_missing))
    if checks.required_missing:
        return _wait(turn, watch, list(checks.required_missing))
    if pull.conflicts is not False:
        # GitHub forgets the answer whenever the base moves, and works it out again only when asked.
        watch.green_since = watch.green_since or turn.now
        return _wait(turn, watch, [TEST_MERGE])
    return None


def _wait(turn: Turn, watch: Watch, names: list[str]) -> Move:
    watch.pending = names
    watch.until = watch.began + timedelta(seconds=max(turn.config.checks_timeout, turn.config.checks_grace))
    if turn.now < watch.until:
        return turn.rest("wait for checks", Status.AWAITING_CHECKS)
    if turn.facts.checks is None:
        return Look(Sight.CHECKS)
    cause = fingerprint(turn.state, turn.facts.checks)
    return turn.halt(Reason.CHECKS_TIMEOUT, ", ".join(names), url=watch.held_url, cause=cause)


def _announce(turn: Turn, watch: Watch, checks: Checks) -> Move:
    state = turn.state
    watch.pending = []
    watch.passed, watch.skipped = _names(_having(checks, "passed")), _names(_having(checks, "skipped"))
    state.streaks.repairs = state.streaks.merges = 0
    if state.ready_after != len(state.ledger):
        state.ready_after, state.ready_notice = len(state.ledger), state.next_key(Topic.READY)
        state.notices = [notice for notice in state.notices if notice.topic is not Topic.READY]
        state.say(Notice(key=state.ready_notice, topic=Topic.READY))
    return turn.rest("ready", Status.READY)
