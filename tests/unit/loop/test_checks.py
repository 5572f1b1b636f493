"""What a finished branch waits for, and what it does about each state of its checks."""

from dataclasses import replace
from datetime import timedelta

import pytest

from ralph_bot.loop.model.facts import Check, Checks
from ralph_bot.loop.model.result import Failure, Fault
from tests.rig.engine import GREEN, Loop

PASSED, SKIPPED, PENDING = Check("lint", "passed"), Check("e2e", "skipped"), Check("ci", "pending")
RED_ONCE = Check("ci", "failed", run=7)
RED = Check("ci", "failed", id=2, run=7, was_rerun=True)


def finished(*reported, missing=(), facts=None, **config):
    loop = Loop(facts=facts, review=False, **config)
    loop.lazy_facts["checks"] = Checks(reported, missing)
    return loop.finish()


@pytest.mark.parametrize(
    ("reported", "missing", "status", "step"),
    [
        ([PASSED], (), "ready", None),
        ([PASSED, PENDING], (), "awaiting_checks", None),
        ([PASSED], ("build",), "awaiting_checks", None),
        ([Check("ci", "held")], (), "awaiting_checks", None),
        ([PASSED, RED_ONCE], (), "awaiting_checks", None),
        ([RED, Check("slow", "pending")], (), "awaiting_checks", None),
        ([PASSED, RED], (), "working", "repair"),
        ([Check("outside", "failed")], (), "working", "repair"),
        ([PASSED, Check("cla", "needs_person")], (), "needs_help: checks_need_person", None),
    ],
)
def test_the_next_move(reported, missing, status, step):
    loop = finished(*reported, missing=missing)
    assert (loop.status, loop.step) == (status, step)


def test_one_fast_check_is_not_green_before_the_others_can_exist():
    loop = finished(PASSED, checks_grace=90).wait(60)
    assert loop.status == "awaiting_checks"
    assert loop.see(checks=Checks((PASSED, PENDING))).wait(60).status == "awaiting_checks"
    assert loop.see(checks=GREEN).status == "ready"


def test_with_no_checks_on_a_draft_ralph_marks_it_ready_and_waits_once_more():
    loop = finished(SKIPPED, checks_grace=90).wait(90)
    assert loop.state.check_wait.undraft
    loop.see(pull=replace(loop.facts.pull, draft=False))
    assert loop.wait(89).status == "awaiting_checks"
    assert loop.wait(1).status == "ready"
    assert (loop.state.check_wait.passed, loop.state.check_wait.skipped) == ([], ["e2e"])


def test_a_check_that_never_reports_ends_in_a_call_for_help_and_its_report_ends_that():
    loop = finished(PASSED, missing=("build",), checks_timeout=3600).wait(3600)
    assert (loop.status, loop.state.halt.subject) == ("needs_help: checks_timeout", "build")
    assert not loop.state.is_live
    assert loop.see(checks=Checks((PASSED, Check("build", "passed")))).status == "ready"


def test_a_rerun_that_never_begins_does_not_hold_up_the_repair():
    loop = finished(RED_ONCE)
    assert list(loop.state.check_wait.reruns) == [7]
    assert loop.wait(600).step == "repair"


def test_a_check_that_is_red_on_the_base_is_reported_and_not_repaired():
    loop = Loop(review=False)
    loop.lazy_facts |= {"checks": Checks((RED,)), "red_on_base": frozenset({"ci"})}
    assert (loop.finish().status, loop.state.iterations) == ("needs_help: red_on_base", 1)


def test_repairs_stop_after_three_in_a_row_whether_or_not_they_commit():
    loop = finished(RED).finish().fail(Fault.GATE)
    assert loop.step == "repair"
    assert loop.finish().status == "needs_help: max_repairs"
    loop.say("/ralph resume")
    assert loop.step == "repair"


def test_ready_does_not_outlast_its_head_or_its_checks_and_is_announced_once():
    loop = finished(PASSED)
    loop.move_branch("by-hand")
    assert loop.see(checks=Checks((PENDING,))).status == "awaiting_checks"
    assert loop.see(checks=GREEN).status == "ready"
    assert [notice.topic for notice in loop.notices] == ["ready"]
    assert loop.see(checks=Checks((RED,))).step == "repair"


def test_a_base_that_keeps_moving_is_not_chased_for_ever():
    loop = Loop(review=False)
    loop.lazy_facts |= {"checks": replace(GREEN, must_be_current=True), "merge_base": "long ago"}
    loop.finish().run_out()
    assert [(run.step, run.agent_ran) for run in loop.state.ledger[1:]] == [("merge", False)] * 3
    assert loop.status == "ready"


def test_ready_waits_for_githubs_test_merge():
    loop = finished(PENDING)
    loop.see(checks=GREEN, pull=replace(loop.facts.pull, conflicts=None))
    assert loop.status == "awaiting_checks"


def test_a_late_wake_up_gives_githubs_test_merge_time_of_its_own():
    loop = finished(PENDING, checks_timeout=3600)
    loop.now += timedelta(hours=3)
    loop.see(checks=GREEN, pull=replace(loop.facts.pull, conflicts=None))
    assert loop.wait(3599).status == "awaiting_checks"
    assert loop.wait(1).status == "needs_help: checks_timeout"


def test_a_job_that_runs_again_gets_the_whole_time_out():
    loop = finished(PENDING, checks_timeout=3600).wait(3000).see(checks=Checks((RED_ONCE,)))
    assert loop.see(checks=Checks((PENDING,))).wait(3000).status == "awaiting_checks"
    assert loop.wait(600).status == "needs_help: checks_timeout"


def test_the_time_that_a_pull_request_was_closed_is_no_wait_for_checks():
    loop = finished(PASSED)
    pull = loop.facts.pull
    loop.see(pull=replace(pull, state="closed")).wait(86400)
    assert loop.see(pull=pull, checks=Checks((PENDING,))).status == "awaiting_checks"


def test_a_pull_request_that_never_shows_the_head_ends_in_a_call_for_help():
    loop = finished(PENDING, checks_timeout=3600)
    loop.see(pull=replace(loop.facts.pull, head="older")).wait(3600)
    assert (loop.status, loop.state.halt.subject) == ("needs_help: checks_timeout", "the pull request")


def behind(stories=1):
    loop = Loop(stories, review=False)
    loop.lazy_facts |= {"checks": replace(GREEN, must_be_current=True), "merge_base": "long ago"}
    return loop


def test_a_branch_that_cannot_be_brought_up_to_date_is_not_ready():
    loop = behind().finish()
    while loop.step == "merge":
        loop.finish(commit=False, has_patch=True, failure=Failure(fault=Fault.GATE, message="Red."))
    assert loop.state.status == "needs_help"


def test_merges_between_stories_do_not_use_up_the_last_catching_up():
    loop = behind(stories=4)
    for _ in range(3):
        loop.finish()
        loop.facts = replace(loop.facts, pull=replace(loop.facts.pull, conflicts=True))
        loop.fail(Fault.WITHDRAWN, has_patch=False)
        assert loop.step == "merge"
        loop.finish()
    assert loop.finish().step == "merge"


def test_a_base_that_was_renamed_is_followed():
    loop = finished(PENDING).see(base_branch="trunk")
    assert (loop.status, loop.state.target.base) == ("awaiting_checks", "trunk")
