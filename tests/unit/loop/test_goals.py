"""The rules for a measured goal."""

import random

import pytest

from ralph_bot.loop.model.facts import Checks, IssuePlan
from ralph_bot.loop.model.goal import Item, Reading
from ralph_bot.loop.model.result import Failure, Fault, Usage
from ralph_bot.loop.model.ticket import IssueText
from ralph_bot.loop.readiness import missing_parts
from ralph_bot.plan.goal import Goal
from ralph_bot.text.prompts.builder import Material, build_prompt
from tests.rig.engine import Loop, plan, story

SPEED, FILES, COMMAND = Goal(measure="bench", target="2x lower"), Goal(remaining="list"), Goal(done_when="check")


def loop_for(goal, *stories, **config):
    return Loop(plan(*stories, measured_goal=goal), **config)


def timed(loop, value, **fields):
    return loop.finish(reading=Reading(value=value, start=100, is_gain=loop.step != "measure"), **fields)


def listing(names, start, is_gain=False):
    items = [Item(name=name, is_file=True) for name in sorted(names)]
    return Reading(value=len(items), start=start, items=items, is_gain=is_gain)


def test_a_goal_that_is_met_costs_no_call():
    for goal, reading in ((FILES, listing([], 0)), (COMMAND, Reading(is_done=True))):
        loop = loop_for(goal).finish(reading=reading)
        assert (loop.status, [run.agent_ran for run in loop.state.ledger]) == ("stopped: nothing_to_do", [False])


def test_done_when_on_prose_goes_to_the_first_call_and_the_loop_goes_on_after_its_stories():
    loop = loop_for(COMMAND).finish(reading=Reading(is_done=False))
    assert loop.step == "plan"
    loop.finish().finish().finish()
    assert loop.step == "measure"
    loop.finish(reading=Reading(is_done=False)).fail(Fault.UNPROVEN)
    assert loop.ticket.step.kind == "gain" and loop.ticket.change
    assert loop.finish(reading=Reading(is_done=True, is_gain=True)).finish().status == "ready"


def test_a_loop_is_never_ready_while_done_when_fails_and_keeps_the_work_for_a_resume():
    loop = loop_for(COMMAND, story(1)).finish().finish(reading=Reading(is_done=False))
    for _ in range(5):
        loop.fail(Fault.UNPROVEN)
    assert loop.status == "needs_help: goal_unmet"
    loop.say("/ralph pause")
    loop.say("/ralph resume")
    assert loop.status == "needs_help: goal_unmet"
    loop.say("/ralph resume")
    assert loop.finish(reading=Reading(is_done=False)).ticket.change


def test_a_corrected_line_keeps_the_work_so_far():
    loop = loop_for(COMMAND, story(1)).see(issue_text=IssueText(title="Add it", body="check", source="check"))
    loop.finish().finish(reading=Reading(is_done=False))
    for _ in range(5):
        loop.fail(Fault.UNPROVEN)
    for command, reading in (("chekc -q", Reading(error="It is missing.")), ("check -q", Reading(is_done=False))):
        edited = IssuePlan(plan(story(1), measured_goal=Goal(done_when=command)))
        loop.see(issue_plan=edited, issue_text=IssueText(title="Add it", body=command, source=command))
        loop.finish(reading=reading)
    assert loop.ticket.change


def test_done_when_tests_a_head_that_has_no_gates_and_no_checks():
    loop = loop_for(COMMAND, story(1)).see(checks=Checks(), starts_ci=False)
    loop.gates = []
    assert loop.finish().finish(reading=Reading(is_done=True)).run_out().status == "ready"


def test_a_resume_measures_again_when_there_is_no_branch():
    loop = loop_for(FILES).finish(reading=listing([], 0))
    loop.say("/ralph resume")
    assert loop.finish(reading=listing("ab", 0)).state.goal.start == 2
    loop.finish(reading=listing([], 2, is_gain=True)).run_out().see(branch_head=None)
    loop.say("/ralph resume")
    assert loop.finish(reading=listing("ab", 2)).ticket.step.kind == "gain"


def test_skipping_a_batch_sets_only_its_items_aside():
    loop = loop_for(FILES).finish(reading=listing("abcdefgh", 8))
    loop.write(f"/ralph skip {loop.ticket.story}")
    loop.fail()
    assert [item.name for item in loop.state.goal.batches[loop.ticket.story]] == ["g", "h"]
    assert loop.finish(reading=listing("abcdef", 8, is_gain=True)).step == "review"


def test_a_batch_that_a_person_has_done_costs_no_call():
    loop = loop_for(FILES, story(1)).finish().finish(reading=listing("abcdefgh", 8))
    loop.move_branch("by-hand")
    loop.fail().finish(reading=listing("gh", 8))
    assert [item.name for item in loop.state.goal.batches[loop.ticket.story]] == ["g", "h"]


def test_what_a_person_undoes_is_not_done_again_until_they_ask():
    loop = loop_for(FILES).finish(reading=listing("ab", 2)).finish(reading=listing([], 2, is_gain=True)).run_out()
    loop.move_branch("reverted")
    loop.settle().finish(reading=listing("a", 2))
    assert (loop.status, missing_parts(loop.state)) == ("ready", ["the rest of the goal"])
    assert [notice.topic for notice in loop.notices] == ["ready", "ready"]
    loop.say("/ralph resume")
    assert loop.finish(reading=listing("a", 2)).ticket.step.kind == "gain"


def test_a_later_commit_is_measured_before_the_loop_is_ready_again():
    loop = timed(timed(loop_for(SPEED), 100), 50).finish()
    loop.say("/ralph rename it")
    assert loop.finish().step == "measure"
    assert timed(loop, 70).ticket.step.kind == "gain"


def test_gains_do_not_count_as_iterations_but_money_does():
    loop = timed(loop_for(SPEED, max_iterations=2, max_cost_usd=30), 100)
    for value in range(99, 69, -1):
        timed(loop, value, usage=Usage(agent="scripted", cost_usd=1))
    assert (loop.status, loop.state.iterations) == ("needs_help: max_cost", 0)


def test_the_prompt_does_not_grow_with_the_iterations():
    loop, sizes = timed(loop_for(SPEED), 100), set()
    for value in range(99, 59, -1):
        timed(loop, value, report={"summary": "Made it faster."})
        sizes.add(len(build_prompt(loop.state, loop.ticket, loop.config, Material())))
    # The story's number gains a digit.
    assert max(sizes) - min(sizes) == 1


def test_five_in_a_row_without_a_gain_offer_the_part_that_was_gained():
    loop = timed(timed(loop_for(SPEED), 100), 80)
    for _ in range(5):
        assert loop.ticket.change is None
        loop.fail(Fault.NO_GAIN, report={"summary": "Cached it."})
    assert loop.state.goal.tried[-1] == "Cached it. (It failed: no_gain.)"
    assert (loop.finish().status, missing_parts(loop.state)) == ("ready", ["the rest of the goal"])
    loop.say("/ralph resume")
    assert (timed(timed(loop, 80), 50).finish().status, missing_parts(loop.state)) == ("ready", [])


def test_with_no_gain_at_all_a_person_is_asked():
    loop = timed(loop_for(SPEED), 100)
    for _ in range(5):
        loop.fail(Fault.NO_GAIN)
    assert loop.status == "needs_help: goal_unmet"


def test_a_broken_command_halts_and_is_measured_again_on_resume():
    loop = loop_for(FILES).finish(reading=Reading(error="It failed."))
    assert (loop.status, loop.state.halt.subject) == ("needs_help: goal_broken", "It failed.")
    loop.say("/ralph resume")
    assert loop.step == "measure"


@pytest.mark.parametrize("by_writer", [True, False])
def test_the_first_call_may_propose_a_goal_only_for_a_writer(by_writer):
    loop = Loop(None, facts={"issue_text": IssueText(title="Migrate", body="All of it.", by_writer=by_writer)})
    loop.finish(plan=plan(measured_goal=FILES))
    assert (loop.step, bool(loop.state.goal and loop.state.goal.is_proposed)) == (
        ("measure", True) if by_writer else ("plan", False)
    )


@pytest.mark.parametrize("how", ["leaves them", "breaks the gate", "is named by the gate"])
@pytest.mark.parametrize(("seed", "width"), [(0, 1), (1, 1), (2, 3), (3, 3)])
def test_all_but_the_three_bad_files_of_200_land(how, seed, width):
    left = {f"f{number:03}.py" for number in range(200)}
    bad = set(random.Random(seed).sample(sorted(left), 3))
    loop = loop_for(FILES, parallel_stories=width).finish(reading=listing(left, 200))
    while (ticket := loop.state.ticket) and ticket.story:
        batches = [{item.name for item in items} for items in loop.state.goal.batches.values()]
        assert sum(map(len, batches)) == len(set().union(*batches))
        batch = {item.name for item in loop.state.goal.batches[ticket.story]}
        if batch <= bad or (batch & bad and how != "leaves them"):
            failure = Failure(fault=Fault.GATE, message=" ".join(batch & bad) if "named" in how else "It failed.")
            loop.finish(commit=False, has_patch=how != "leaves them", failure=failure)
        else:
            head = loop.state.head
            loop.finish(reading=listing(left - (batch - bad), 200, is_gain=True))
            left -= batch - bad if loop.state.head != head else set()
    assert (left, set(loop.state.goal.left_over), loop.run_out().status) == (bad, bad, "ready")
