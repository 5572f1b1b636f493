"""Reservations against the limits that all loops share."""

from dataclasses import replace
from datetime import date, timedelta

import pytest

from ralph_bot.loop.model.facts import OtherLoops, Run
from ralph_bot.loop.model.result import Fault, Usage
from ralph_bot.store.git_ref import summary_of
from ralph_bot.store.ref_index import RefIndex
from ralph_bot.store.repo_record import RepoRecord, Reservation
from tests.rig.engine import START, Loop, independent

TODAY, YESTERDAY, LAST_MONTH = START.date(), date(2026, 1, 4), date(2025, 12, 31)
DAY, MONTH = {"max_cost_usd_per_day": 20}, {"max_cost_usd_per_month": 100}


def loop_beside(others, **config):
    return Loop(stories=2, facts={"other_loops": others}, **config)


@pytest.mark.parametrize(
    ("config", "spent", "reserved", "expected"),
    [
        ({}, [(TODAY, 50)], 0, "paused: cost_per_day until 2026-01-06"),
        ({}, [(TODAY, 47)], 0, "paused: cost_per_day until 2026-01-06"),
        ({"max_cost_usd_per_day": 2000}, [(TODAY, 1000)], 0, 12.5),
        ({"max_cost_usd": 4}, [], 0, 4),
        ({"max_cost_usd_per_call": 2}, [], 0, 2),
        (DAY, [(YESTERDAY, 20), (TODAY, 5)], 9, 6),
        (DAY, [(TODAY, 5)], 12, "queued"),
        (DAY, [(TODAY, 10), (TODAY, 9.5)], 0, "paused: cost_per_day until 2026-01-06"),
        (DAY, [(TODAY, 7.5)], 12.5, "queued"),
        (MONTH, [(LAST_MONTH, 100), (YESTERDAY, 92)], 0, 8),
        (DAY | MONTH, [(YESTERDAY, 80), (TODAY, 20)], 0, "paused: cost_per_month until 2026-02-01"),
    ],
)
def test_what_a_call_may_spend(config, spent, reserved, expected):
    loop = loop_beside(OtherLoops(spent=tuple(spent), reserved_usd=reserved), **config)
    ticket, halt = loop.ticket, loop.state.halt
    found = ticket.budget_usd if ticket else loop.status + (f" until {halt.until.date()}" if halt else "")
    assert found == expected and (not ticket or ticket.reserved_usd == expected)


def test_a_capped_loop_continues_by_itself_or_after_the_cap_is_raised():
    for raised in (False, True):
        loop = Loop(stories=2, **DAY).finish(usage=Usage(agent="a", cost_usd=12))
        assert loop.status == "paused: cost_per_day"
        if raised:
            loop.config.max_cost_usd_per_day = 40
            loop.say("/ralph resume all")
        else:
            loop.wait(timedelta(hours=15).total_seconds())
        assert loop.step == "story US-002"


@pytest.mark.parametrize(
    ("config", "ran", "cost"), [({}, True, 12.5), ({}, False, 0), ({"agent_command": "a"}, True, 0)]
)
def test_a_dead_runs_reservation_is_released_and_charged_if_its_agent_may_have_run(config, ran, cost):
    loop = Loop(**config)
    loop.say("/ralph pause")
    loop.see(runs=(Run("run", started=True, ended=True, agent_may_have_run=ran),))
    summary = summary_of(loop.state, loop.now)
    assert (summary.reserved_usd, summary.open_calls, sum(summary.spent.values())) == (0, 0, cost)
    assert loop.state.ledger[0].usage.cost_is_estimate == bool(cost)


def test_a_call_that_times_out_with_no_usage_is_charged_its_reservation():
    assert Loop().fail(Fault.TIMEOUT).state.cost_usd == 12.5
    assert Loop().fail(Fault.TIMEOUT, usage=Usage(agent="a", input_tokens=9)).state.cost_usd == 0


def test_no_call_starts_with_the_last_cents_of_a_loops_budget():
    loop = Loop(stories=2).finish(usage=Usage(cost_usd=24.998))
    assert loop.status == "needs_help: max_cost"
    loop.say("/ralph resume")
    assert loop.ticket.budget_usd == 12.5


def test_runs_that_find_all_loops_paused_do_not_count_as_lost():
    loop = Loop()
    for _ in range(4):
        loop.say("/ralph pause all")
        loop.fail(Fault.WITHDRAWN, has_patch=False, agent_ran=False).say("/ralph resume all")
    assert loop.step == "story US-001"


def test_a_merged_loops_issue_can_pause_the_others():
    loop = Loop().run_out()
    loop.see(pull=replace(loop.facts.pull, state="merged")).say("/ralph pause all\n/ralph retry US-001")
    assert (loop.status, loop.repo.pause.halt.reason) == ("merged", "paused_all")
    assert loop.state.plan.story("US-001").passes and loop.notices[-1].values["answer"] == "all_loops"


def test_no_limit_holds_back_work_that_only_needs_the_checks():
    loop = Loop(max_calls_per_hour=1, max_iterations=1, max_cost_usd_per_day=1)
    loop.fail(Fault.UNVERIFIED, usage=Usage(agent="a", cost_usd=1))
    assert (loop.step, loop.ticket.may_use_agent, loop.ticket.reserved_usd) == ("story US-001", False, 0)


def test_a_ready_loop_that_is_woken_waits_if_every_slot_has_a_run():
    loop = Loop(max_parallel=1).run_out().see(other_loops=OtherLoops(running=1, with_tickets=1))
    loop.say("/ralph rename the file")
    assert (loop.status, loop.step) == ("queued", None)


def test_a_reservation_counts_before_its_state_can_be_seen():
    working, waiting = Loop().state, Loop(facts={"issue": 2}).state
    record = RepoRecord(last_reservation=Reservation(issue=1, replaces=None, summary=summary_of(working, START)))
    assert RefIndex(record=record).other_loops(waiting, START).with_tickets == 1
    assert RefIndex(record=record).other_loops(waiting, START + timedelta(minutes=2)).with_tickets == 0


def test_a_command_for_all_loops_that_is_heard_late_does_not_undo_a_newer_one():
    loop = Loop()
    loop.write("/ralph pause all")
    newer = Loop().wait(60)
    newer.say("/ralph resume all")
    loop.see(repo_pause=newer.repo.pause).finish()
    assert (loop.repo.pause, loop.step, loop.notices[0].values["applied"]) == (None, "review", "")


@pytest.mark.parametrize("spent", [0, 2, 4.9])
@pytest.mark.parametrize("width", [1, 3, 6])
def test_stories_that_run_at_once_wait_for_money_instead_of_being_cut_off(width, spent):
    others = OtherLoops(spent=((TODAY, spent),))
    loop = Loop(independent(6), {"other_loops": others}, parallel_stories=width, max_cost_usd_per_day=17, review=False)
    while loop.state.tickets:
        ticket = next(iter(loop.state.tickets.values()))
        assert not ticket.may_use_agent or ticket.budget_usd >= 2
        loop.finish(usage=Usage(agent="a", cost_usd=2) if ticket.may_use_agent else Usage())
    assert (len(loop.state.stories_that_are("passed")), loop.state.cost_usd) == (6, 12)


def test_the_record_keeps_what_a_state_no_longer_has_and_counts_nothing_twice():
    def summary(usd):
        return summary_of(Loop(stories=2).finish(usage=Usage(cost_usd=usd)).state, START)

    def spent_beside(issue, loops):
        others = RefIndex(loops=loops, record=record).other_loops(Loop(facts={"issue": issue}).state, START)
        return sum(usd for _, usd in others.spent)

    # Issue 2 was written by a release that kept no such record.
    before = RefIndex(loops={2: summary(1)}, record=RepoRecord(spent={3: {LAST_MONTH: 9}}))
    record = RepoRecord(spent=before.spending_with(1, summary(4), START))

    assert record.spent == {1: {TODAY: 4}, 2: {TODAY: 1}}
    assert [spent_beside(9, loops) for loops in ({}, {1: summary(3)}, {1: summary(4), 2: summary(1)})] == [5, 5, 5]
    assert [spent_beside(1, loops) for loops in ({}, {1: summary(4)})] == [5, 1]
    assert RefIndex(record=record).spending_with(1, summary(2), START)[1] == {TODAY: 6}
