"""Budgets, pauses, the circuit breaker and the choice of model, over `decide` and `absorb` alone."""

from datetime import timedelta

import pytest

from ralph_bot.loop.model.facts import OtherLoops
from ralph_bot.loop.model.result import Fault, Usage
from ralph_bot.loop.signature import signature
from ralph_bot.text.messages import numbers
from tests.rig.engine import START, Loop, plan, story

MORE = {"outcome": "more"}


def open_ended(**config):
    """A loop whose one story is never split, so that only the breaker can stop it."""
    return Loop(plan(story(1), open_ended=True), **config)


def minutes_paused(loop):
    return (loop.state.halt.until - loop.now) / timedelta(minutes=1)


def sit_out(loop):
    loop.wait(minutes_paused(loop) * 60)


def test_a_usage_limit_pauses_until_its_reset_and_spends_nothing():
    loop = Loop(escalation=["cheap", "strong"], max_iterations=1)
    reset = START + timedelta(hours=5)

    loop.fail(Fault.RATE_LIMIT, retry_at=reset)
    assert (loop.status, loop.state.halt.until, loop.state.is_live) == ("paused: rate_limit", reset, True)
    assert loop.wait(minutes_paused(loop) * 60 - 1).step is None

    assert loop.wait(1).step == "story US-001"
    assert (loop.state.iterations, loop.state.record("US-001").attempts, loop.ticket.model) == (0, 0, "cheap")
    assert loop.ticket.change
    assert loop.notices == []


@pytest.mark.parametrize(("stated", "minutes"), [(timedelta(hours=-1), 1), (timedelta(days=400), 8 * 24 * 60)])
def test_a_reset_in_the_past_or_the_far_future_is_not_believed(stated, minutes):
    assert minutes_paused(Loop().fail(Fault.RATE_LIMIT, retry_at=START + stated)) == minutes


@pytest.mark.parametrize(
    ("fault", "expected"),
    [(Fault.OUTAGE, [1, 2, 4, 8, 16, 32]), (Fault.RATE_LIMIT, [1, 2, 4, 8, 16, 32] + [60] * 18)],
)
def test_back_off_doubles_spends_no_attempt_and_ends_in_a_call_for_help(fault, expected):
    loop, pauses = Loop(), []
    while loop.fail(fault, has_patch=False).status == f"paused: {fault}":
        pauses.append(minutes_paused(loop))
        sit_out(loop)

    assert pauses == expected
    assert loop.status == "needs_help: provider_down"
    assert (loop.state.iterations, loop.state.record("US-001").attempts) == (0, 0)


def test_back_off_starts_again_once_the_provider_has_answered():
    loop = Loop(stories=2)
    for _ in range(3):
        sit_out(loop.fail(Fault.OUTAGE))

    assert minutes_paused(loop.finish().fail(Fault.OUTAGE)) == 1


@pytest.mark.parametrize("fault", [Fault.CREDENTIALS, Fault.NO_CREDIT, Fault.AGENT_MISSING])
def test_an_unusable_agent_stops_the_loop_at_once_until_a_person_resumes(fault):
    loop = Loop().fail(fault, has_patch=False).wait(86400)

    assert (loop.status, loop.step, loop.state.iterations) == ("needs_help: agent_unusable", None, 0)
    assert [notice.halt.subject for notice in loop.notices] == [f"It failed: {fault}."]
    loop.say("/ralph resume")
    assert loop.step == "story US-001"


@pytest.mark.parametrize(("fault", "kept"), [(Fault.TIMEOUT, True), (Fault.TURN_LIMIT, True), (Fault.GATE, False)])
def test_work_that_was_cut_short_is_kept_even_when_that_happens_twice(fault, kept):
    loop = Loop(max_cost_usd_per_call=1).fail(fault).fail(fault)

    assert (loop.state.record("US-001").attempts, loop.ticket.change is not None) == (2, kept)


def test_a_context_overflow_splits_the_story_at_once():
    assert Loop().fail(Fault.OVERFLOW).step == "split US-001"


@pytest.mark.parametrize(
    ("config", "usage", "runs", "reason", "granted"),
    [
        ({}, Usage(), 20, "max_iterations", {"iterations": "20"}),
        ({"max_iterations": 3}, Usage(), 3, "max_iterations", {"iterations": "3"}),
        ({}, Usage(cost_usd=12.5), 2, "max_cost", {"cost": "$25.00"}),
        ({"max_cost_usd": 5}, Usage(cost_usd=2, cost_is_estimate=True), 3, "max_cost", {"cost": "$5.00"}),
        ({}, Usage(input_tokens=50_000_000), 2, "max_tokens", {"tokens": "100,000,000"}),
        ({"max_tokens": 1000}, Usage(input_tokens=400, output_tokens=100), 2, "max_tokens", {"tokens": "1,000"}),
    ],
)
def test_each_limit_is_finite_and_resume_grants_as_much_again(config, usage, runs, reason, granted):
    loop = Loop(**config)
    for allowance in (1, 2):
        while loop.step and len(loop.state.ledger) < 50:
            loop.finish(report=MORE, usage=usage)
        assert (len(loop.state.ledger), loop.status) == (allowance * runs, f"needs_help: {reason}")

        loop.say("/ralph resume")
        assert loop.notices[-1].values.items() >= {"answer": "granted", **granted}.items()


def test_the_default_number_of_iterations_grows_with_the_plan():
    loop = Loop(stories=11)
    while loop.step and len(loop.state.ledger) < 50:
        loop.finish(report=MORE)

    assert (loop.state.iterations, loop.status) == (22, "needs_help: max_iterations")


def test_resume_can_name_the_number_of_iterations():
    loop = Loop(stories=5, max_iterations=1).finish()
    loop.say("/ralph resume 2")

    assert (loop.run_out().state.iterations, loop.status) == (3, "needs_help: max_iterations")


def test_a_ticket_carries_what_is_left_of_the_budget_after_failed_and_interrupted_runs_too():
    loop = Loop(stories=2, max_cost_usd_per_call=25)
    assert loop.ticket.budget_usd == 25

    loop.fail(usage=Usage(cost_usd=4)).finish(usage=Usage(cost_usd=1))
    sit_out(loop.fail(Fault.RATE_LIMIT, usage=Usage(cost_usd=2)))
    assert loop.ticket.budget_usd == 18


def test_a_run_that_the_budget_stopped_is_taken_up_again_after_resume():
    loop = Loop(max_cost_usd=1).fail(Fault.TURN_LIMIT, usage=Usage(cost_usd=1.2))
    assert loop.status == "needs_help: max_cost"

    loop.say("/ralph resume")
    assert loop.ticket.change
    assert loop.ticket.budget_usd == pytest.approx(1)


@pytest.mark.parametrize("request_for_work", ["/ralph retry US-001", "Please go on.", "/ralph replan"])
def test_only_resume_lifts_a_spent_budget(request_for_work):
    loop = Loop(stories=2).finish(usage=Usage(cost_usd=25))
    loop.say(request_for_work)

    assert (loop.status, loop.step) == ("needs_help: max_cost", None)


@pytest.mark.parametrize(("elsewhere", "status"), [(98, "working"), (99, "paused: calls_per_hour")])
def test_calls_an_hour_are_counted_across_loops(elsewhere, status):
    long_ago, lately = START - timedelta(hours=2), START - timedelta(minutes=30)
    loop = Loop(stories=2).see(other_loops=OtherLoops(calls=(long_ago,) * 50 + (lately,) * elsewhere))

    assert loop.finish().status == status


def test_the_hourly_pause_ends_by_itself_when_the_oldest_call_is_an_hour_old():
    loop = Loop(stories=3, max_calls_per_hour=2).finish().finish()
    assert (loop.status, minutes_paused(loop)) == ("paused: calls_per_hour", 59)

    sit_out(loop)
    assert loop.step == "story US-003"


def test_three_iterations_with_no_change_open_the_breaker_which_shows_the_error():
    loop = open_ended()
    for word in ("one", "two", "three"):
        assert loop.step
        loop.fail(Fault.AGENT, f"error: {word}", has_patch=False)

    assert loop.status == "needs_help: no_progress"
    assert "error: three" in loop.state.halt.detail


def test_five_times_the_same_error_opens_the_breaker_which_shows_it():
    loop = open_ended()
    for n in range(5):
        assert loop.step
        loop.fail(Fault.GATE, f"12:00:0{n} error: no widget at 0x7f{n} in /tmp/run{n}/a.py after {n}.5s")

    assert loop.status == "needs_help: same_error"
    assert "error: no widget" in loop.state.halt.detail
    loop.say("/ralph resume")
    assert loop.fail(Fault.GATE, "error: no widget").step


def test_errors_that_differ_leave_the_breaker_closed():
    loop = open_ended()
    for n in range(8):
        loop.fail(Fault.GATE, f"error: {'ab'[n % 2]} is missing")

    assert loop.status == "working"


@pytest.mark.parametrize(("has_patch", "short_of_opening"), [(False, 2), (True, 4)])
def test_real_progress_resets_the_breaker(has_patch, short_of_opening):
    loop = open_ended()
    for _ in range(2):
        for _ in range(short_of_opening):
            loop.fail(Fault.AGENT, "error: boom", has_patch=has_patch)
        assert loop.finish(report=MORE).status == "working"


def test_a_story_is_split_once_before_the_breaker_opens():
    loop, steps = Loop(), []
    while loop.step:
        steps.append(loop.step.split()[0])
        loop.finish() if steps[-1] == "split" else loop.fail(Fault.NO_CHANGE, has_patch=False)

    assert steps == ["story"] * 3 + ["split"] + ["story"] * 3
    assert loop.state.status == "needs_help"


def test_flipping_the_same_lines_back_and_forth_is_no_progress():
    loop = Loop()
    while loop.step and len(loop.state.ledger) < 10:
        loop.finish(report=MORE, tree="ab"[len(loop.state.ledger) % 2] * 40)

    assert (len(loop.state.ledger), loop.status) == (5, "needs_help: no_progress")


def test_more_with_nothing_to_show_is_no_progress():
    loop = Loop()
    while loop.step and len(loop.state.ledger) < 10:
        loop.finish(commit=False, report=MORE)

    assert loop.state.status == "needs_help"
    assert len(loop.state.ledger) < 10


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("2026-01-05T09:00:00Z error: x", "2026-02-06T10:11:12Z error: x", True),
        ("FAILED test_a in 0.31s", "FAILED test_a in 12.9s", True),
        ("panic at 0xc000123", "panic at 0xc000fff", True),
        ("error: refused by 127.0.0.1:41234", "error: refused by 127.0.0.1:50001", True),
        ("error: refused by localhost:41234", "error: refused by localhost:50001", True),
        ("error in /tmp/pytest-1/a", "error in /tmp/pytest-22/a", True),
        ("error in /var/folders/ab/T/x1", "error in /var/folders/ab/T/y2", True),
        ("FAILED a\nFAILED b", "FAILED b\nFAILED a", True),
        ("FAILED test_a", "FAILED test_b", False),
        ("assert 1 == 2", "assert 1 == 3", False),
        ("FAILED a\nFAILED b", "FAILED a", False),
        ("error in src/a.py", "error in src/b.py", False),
    ],
)
def test_errors_are_compared_without_times_addresses_and_temporary_paths(one, other, same):
    assert (signature(one) == signature(other)) is same


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, [None] * 6),
        ({"model": "m"}, ["m"] * 6),
        ({"model": "m", "models": {"plan": "p", "review": "r"}}, ["p", "m", "m", "m", "m", "r"]),
        ({"escalation": ["cheap", "strong"]}, ["cheap", "cheap", "strong", "strong", "cheap", "cheap"]),
        ({"escalation": ["a", "b", "c"], "models": {"plan": "p", "story": "s"}}, ["p", "s", "b", "c", "s", "a"]),
    ],
)
def test_the_model_of_a_plan_three_attempts_at_a_story_the_next_story_and_the_review(config, expected):
    loop, models = Loop(stories=None, **config), []
    for act in (loop.finish, loop.fail, loop.fail, loop.finish, loop.finish, loop.finish):
        models.append(loop.ticket.model)
        act()

    assert models == expected


@pytest.mark.parametrize(
    ("labels", "agent", "model"),
    [
        ([], None, "cheap"),
        (["ralph:agent:codex", "ralph:model:big-1"], "codex", "Big-1"),
        (["ralph:agent:gemini", "ralph:model:dearest"], None, "cheap"),
    ],
)
def test_labels_choose_only_among_what_is_allowed(labels, agent, model):
    allowed = {"allowed_agents": ["claude", "codex"], "allowed_models": ["Big-1"]}
    ticket = Loop(facts={"labels": frozenset(labels)}, escalation=["cheap", "strong"], **allowed).state.ticket

    assert (ticket.agent, ticket.model) == (agent, model)


@pytest.mark.parametrize(
    ("usages", "words"),
    [
        ([Usage()], "unknown"),
        ([Usage(cost_usd=0)], "$0.00"),
        ([Usage(cost_usd=0.001), Usage(input_tokens=18_000_000)], "unknown"),
        ([Usage(cost_usd=2, cost_is_assumed=True)], "$2.00 (assumes a high price for a model not in `prices`)"),
        ([Usage(cost_usd=0.001)], "under $0.01"),
        ([Usage(cost_usd=1), Usage(cost_usd=0.5, cost_is_estimate=True)], "$1.50 (estimate)"),
        ([Usage(cost_usd=1), Usage()], "at least $1.00 (unknown for 1 run)"),
    ],
)
def test_an_unknown_cost_is_never_shown_as_zero_nor_a_part_as_the_total(usages, words):
    assert numbers.cost(usages) == words
