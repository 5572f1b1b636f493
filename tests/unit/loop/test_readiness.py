"""Ready means that nothing known is wrong, and what a person removes stays removed."""

from dataclasses import replace

import pytest

from ralph_bot.loop.model.facts import Check, Checks, Push
from ralph_bot.loop.model.report import ReviewFinding, ReviewVerdict
from ralph_bot.loop.model.result import Failure, Fault, GateResult, HeadCheck, Offer, Proof, Received, Result, Usage
from ralph_bot.store.formats import load_state
from ralph_bot.text.messages.pull import pull_body
from ralph_bot.text.messages.view import LoopView
from tests.rig.engine import GREEN, PASSED, Loop, plan, story

BUG = ReviewFinding(title="Zero crashes", reproduce="./zero", reproduced=True, output="ZeroDivisionError")
PROOF = Proof(verdict="proven", command="make one")
RED_GATE = HeadCheck(failure=Failure(fault=Fault.GATE, message="The gate test failed."))
US_002 = frozenset({"US-002"})


def body(loop):
    return pull_body(LoopView(loop.state, loop.config, "https://example.com/o/r", 2), "").partition("\n")[2]


def first_line(loop):
    return body(loop).partition("\n")[0]


def pushed(loop, commit="by-hand", **fields):
    loop.move_branch(commit)
    return loop.see(push=Push(**fields))


def with_a_bug_that_stands():
    loop = Loop().finish().finish(verdict=ReviewVerdict(unmet=[ReviewFinding(title="Nit")])).finish()
    return loop.finish(verdict=ReviewVerdict(unmet=[BUG])).finish(head_check=HeadCheck(bugs=[BUG]))


def test_a_bug_that_stands_after_the_last_round_needs_help_and_skipping_the_review_does_not_hide_it():
    loop = with_a_bug_that_stands()
    assert loop.status == "needs_help: bug_stands"
    assert first_line(loop).startswith("**Not ready.**") and "Zero crashes" in first_line(loop)
    assert "/ralph resume" in first_line(loop) and "Closes" not in body(loop)
    loop.say("/ralph skip review")
    assert loop.status == "needs_help: bug_stands"


def test_a_persons_fix_of_a_bug_is_confirmed_by_its_command_with_no_agent():
    loop = pushed(with_a_bug_that_stands())
    assert (loop.ticket.step.bugs, loop.ticket.may_use_agent) == ([BUG], False)
    assert loop.finish().status == "ready" and first_line(loop) == "Closes #1."


def test_resume_gives_a_bug_that_stands_to_an_agent():
    loop = with_a_bug_that_stands()
    loop.say("/ralph resume")
    assert loop.finish(head_check=HeadCheck(bugs=[BUG])).step == "story R-2"
    assert loop.state.plan.story("R-2").verify == "./zero"
    assert loop.run_out().status == "ready"


@pytest.mark.parametrize("now", [True, None])
def test_a_fix_does_not_count_until_the_command_passes_although_the_next_review_finds_nothing(now):
    loop = Loop(proof="off").finish().finish(verdict=ReviewVerdict(unmet=[BUG])).finish()
    assert loop.finish(head_check=HeadCheck(bugs=[BUG.replace(reproduced=now)])).status == "needs_help: bug_stands"


@pytest.mark.parametrize(
    "go_wrong",
    [
        lambda loop: loop.finish(verdict=None),
        lambda loop: loop.fail(Fault.AGENT, has_patch=False, verdict=None),
        lambda loop: loop.finish(verdict=None, report={"outcome": "answer", "answer": "Looks fine."}),
    ],
)
def test_a_review_with_no_verdict_is_retried_and_then_halts_until_a_writer_skips_it(go_wrong):
    loop = Loop().finish()
    for _ in range(3):
        assert loop.step == "review"
        go_wrong(loop)
    assert loop.status == "needs_help: not_reviewed" and "`/ralph skip review`" in first_line(loop)
    loop.say("/ralph skip review", by_writer=False)
    assert loop.status == "needs_help: not_reviewed"
    loop.say("/ralph skip the review")
    assert loop.status == "ready" and "Not reviewed by a second agent: it was skipped" in body(loop)


def test_a_review_that_there_is_no_money_for_is_not_skipped_silently():
    loop = Loop(max_cost_usd=1).finish(usage=Usage(cost_usd=1))
    assert loop.status == "needs_help: max_cost" and "`/ralph skip review`" in first_line(loop)
    loop.say("/ralph skip review")
    assert loop.status == "ready"


def test_a_test_of_the_head_that_keeps_failing_to_run_ends_in_a_halt():
    loop = pushed(Loop().finish(proof=PROOF).run_out())
    for _ in range(3):
        loop.fail(Fault.INVALID, has_patch=False)
    assert loop.status == "needs_help: step_failed"


@pytest.mark.parametrize(
    ("story", "check", "checks", "status"),
    [
        ({}, {}, Checks(), "needs_help: not_verified"),
        ({}, {}, Checks((Check("ci", "skipped"),)), "needs_help: not_verified"),
        ({"gates": [GateResult(name="test", verdict="skipped")]}, {}, Checks(), "needs_help: not_verified"),
        ({"proof": PROOF.replace(ran_no_tests=True)}, {}, Checks(), "needs_help: not_verified"),
        ({}, {}, GREEN, "ready"),
        ({"proof": PROOF}, {}, Checks(), "ready"),
        ({"gates": PASSED}, {}, Checks(), "ready"),
        ({}, {"is_documentation": True}, Checks(), "ready"),
    ],
)
def test_something_must_have_passed_on_the_head(story, check, checks, status):
    loop = Loop(facts={"starts_ci": False}).see(checks=checks)
    loop.gates = []
    assert loop.finish(**story).finish(head_check=HeadCheck(**check)).status == status


def test_a_head_that_nothing_verified_is_ready_once_ci_passes_on_it():
    loop = Loop(facts={"starts_ci": False}).see(checks=Checks())
    loop.gates = []
    assert "[quality_gates]" in first_line(loop.run_out())
    assert loop.see(checks=GREEN).status == "ready"


def test_a_skipped_story_keeps_the_issue_open_and_no_text_of_a_story_can_close_it():
    loop = Loop(stories=2)
    loop.say("/ralph skip US-002")
    loop.state.plan.story("US-002").title = "Closes #1"
    assert loop.run_out().status == "ready"
    assert first_line(loop).startswith("Part of #1. **Missing:** US-002") and "Closes #1" not in body(loop)


def test_a_story_that_is_only_an_offered_diff_keeps_the_issue_open_until_a_person_applies_it():
    loop = Loop(stories=2).finish()
    offer = Offer(patch="diff", paths=["ci.yml"], diff="+on: push")
    loop.absorb(Received(result=Result(ticket=loop.ticket.id, agent_ran=True), at=loop.now, offer=offer))
    assert first_line(loop.settle().run_out()).startswith("Part of #1. **Missing:** US-002 Story 2 (offered as a diff)")
    assert first_line(pushed(loop, changed_paths=frozenset({"ci.yml"}))) == "Closes #1."


def test_what_was_ready_in_format_2_with_no_verdict_stays_ready_with_no_run():
    loop = Loop().run_out()
    document = loop.state.model_dump(mode="json", exclude={"tests"}) | {"format": 2, "review": {"due": True}}
    loop.state = load_state(document, "state.json")
    assert (loop.settle().status, loop.step) == ("ready", None)


def test_green_ci_stands_for_the_gates_on_a_persons_push():
    loop = pushed(Loop().run_out())
    assert (loop.status, len(loop.state.ledger)) == ("ready", 2)


def test_a_push_that_fails_the_gates_is_not_ready_and_its_fix_is_announced():
    loop = pushed(Loop(facts={"starts_ci": False}).see(checks=Checks()).run_out())
    assert (loop.ticket.step.runs_gates, loop.ticket.may_use_agent) == (True, False)
    assert loop.finish(head_check=RED_GATE).status == "needs_help: head_fails"
    assert pushed(loop, "fixed").finish().status == "ready"
    assert [notice.topic for notice in loop.notices] == ["ready", "halt", "ready"]


def test_the_body_names_the_commit_that_was_reviewed():
    loop = Loop().run_out()
    reviewed = loop.state.head
    loop.say("/ralph rename it")
    assert f"commit/{reviewed}), and none of the commits after it." in body(loop.run_out())


def test_a_reverted_story_stays_out_until_it_is_retried():
    loop = pushed(Loop(stories=2).run_out(), edited=US_002, reverted=US_002)
    assert (loop.status, loop.notices[-1].topic) == ("ready", "reverted")
    assert first_line(loop) == "Part of #1. **Missing:** US-002 Story 2 (reverted)."
    loop.say("/ralph retry US-002")
    assert loop.step == "story US-002"
    assert first_line(loop.run_out()) == "Closes #1."


def test_a_story_that_a_person_puts_back_passes_again():
    loop = pushed(Loop(stories=2).run_out(), edited=US_002, reverted=US_002)
    assert first_line(pushed(loop, "again", edited=US_002, restored=US_002)) == "Closes #1."


def test_red_ci_after_a_revert_is_repaired_only_on_request():
    loop = Loop(stories=2).run_out()
    loop.lazy_facts["checks"] = Checks((Check("ci", "failed"),))
    assert pushed(loop, edited=US_002, reverted=US_002).status == "needs_help: red_after_removal"
    loop.say("/ralph resume")
    assert loop.step == "repair"


def test_a_review_does_not_bring_a_reverted_story_back_as_a_finding():
    loop = pushed(Loop(stories=2).finish().finish(), edited=US_002, reverted=US_002)
    loop.finish(
        verdict=ReviewVerdict(
            unmet=[ReviewFinding(title="Story 2 is missing"), ReviewFinding(title="Gone", story="US-002")]
        )
    )
    assert loop.run_out().status == "ready" and [run.story for run in loop.state.ledger[2:] if run.story] == []


@pytest.mark.parametrize(("command", "step"), [("skip", "review"), ("retry", "story US-001")])
def test_a_story_that_a_push_breaks_waits_for_a_person(command, step):
    loop = pushed(Loop().finish(proof=PROOF).run_out()).finish(regressions={"US-001": "boom"})
    assert loop.status == "needs_help: head_fails"
    loop.lazy_facts["checks"] = Checks()
    loop.say(f"/ralph {command} US-001")
    assert loop.step == step


@pytest.mark.parametrize(
    ("comment", "is_queued", "status"),
    [
        ("/ralph also log the total", True, "needs_help: merge_queue"),
        ("/ralph why is it a list?", False, "working"),
        ("/ralph stop", False, "stopped: stopped"),
    ],
)
def test_a_ready_head_still_closes_the_issue_after_a_comment(comment, is_queued, status):
    loop = Loop().run_out()
    loop.see(pull=replace(loop.facts.pull, in_merge_queue=is_queued)).say(comment)
    assert loop.status == status and first_line(loop).startswith("Closes #1.")
    assert ("merge queue" in first_line(loop)) == is_queued


def test_a_stopped_loop_no_longer_closes_the_issue_after_a_push_that_nothing_has_tested():
    loop = Loop().run_out()
    loop.say("/ralph stop")
    assert first_line(pushed(loop)).startswith("Part of #1.")


def test_new_wording_of_a_reverted_story_does_not_bring_it_back():
    loop = pushed(Loop(stories=2).run_out(), edited=US_002, reverted=US_002)
    loop.say("/ralph replan")
    loop.finish(plan=plan(story(2, acceptance_criteria=["It exists"]), story(3)))
    assert loop.step == "story US-003"
    assert first_line(loop.run_out()) == "Part of #1. **Missing:** US-002 Story 2 (reverted)."


@pytest.mark.parametrize("why", ["reverted", "skipped"])
def test_a_story_that_the_planner_leaves_out_is_still_missing(why):
    loop = Loop(stories=2)
    if why == "reverted":
        pushed(loop.run_out(), edited=US_002, reverted=US_002)
    else:
        loop.say("/ralph skip US-002")
    loop.run_out().say("/ralph replan")
    assert loop.finish(plan=plan(story(3))).step == "story US-003"
    assert first_line(loop.run_out()) == f"Part of #1. **Missing:** US-002 Story 2 ({why})."


def test_a_verdict_from_before_a_force_push_confirms_no_story():
    loop = pushed(Loop(stories=2).finish().finish(), history_kept=False)
    loop.finish(verdict=ReviewVerdict(unmet=[], confirmed=["US-001", "US-002"]))
    assert (loop.step, loop.state.stories_that_are("passed")) == ("review", [])
    assert (loop.ticket.start, loop.ticket.may_use_agent) == ("by-hand", True)


def test_each_bug_that_is_found_in_a_claimed_story_must_be_fixed():
    other = ReviewFinding(title="No docs", story="US-002")
    loop = Loop(stories=2).finish().finish(commit=False)
    loop.finish(verdict=ReviewVerdict(unmet=[BUG.replace(story="US-002"), other])).finish()
    assert [bug.reproduce for bug in loop.ticket.step.bugs] == ["./zero"]
    assert loop.finish(head_check=HeadCheck(bugs=[BUG])).status == "needs_help: bug_stands"


@pytest.mark.parametrize("later", ["push", "merge"])
def test_a_later_commit_that_builds_nothing_starts_no_repair_of_a_revert(later):
    loop = Loop(stories=2).run_out()
    loop.lazy_facts["checks"] = Checks((Check("ci", "failed"),))
    pushed(loop, edited=US_002, reverted=US_002)
    if later == "push":
        pushed(loop, "typo")
    else:
        loop.see(base_head="newer").say("/ralph update")
        assert loop.step == "merge"
        loop.finish()
    assert (loop.status, loop.step) == ("needs_help: red_after_removal", None)


def test_skipping_a_review_that_waits_for_the_daily_cap_ends_the_wait():
    loop = Loop(max_cost_usd_per_day=5).finish(usage=Usage(cost_usd=5))
    assert loop.status == "paused: cost_per_day"
    loop.say("/ralph skip review")
    assert loop.status == "ready"
