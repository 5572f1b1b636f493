"""Several stories at once: which may start, how their work reaches the branch, and what they share."""

from collections import Counter

import pytest

from ralph_bot.loop.model.facts import OtherLoops, Run
from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.result import Fault, Usage
from ralph_bot.plan.story import ProposedGates
from tests.rig.engine import Loop, independent, plan, story

A, B, C, D = "US-001", "US-002", "US-003", "US-004"
ALL_THREE = "story US-001, story US-002, story US-003"


def wide(stories=3, width=3, **config):
    return Loop(independent(stories) if isinstance(stories, int) else stories, parallel_stories=width, **config)


def free(number, **changes):
    return story(number, depends_on=[], **changes)


@pytest.mark.parametrize(
    ("stories", "running"),
    [
        ([story(1), story(2), story(3)], [A]),
        ([free(1), free(2), free(3), free(4)], [A, B, C]),
        ([free(1), story(2, depends_on=[A]), free(3)], [A, C]),
        ([free(1, passes=True), story(2, depends_on=[A]), free(3)], [B, C]),
        ([free(1), story(2), free(3)], [A, C]),
        ([story(1), free(2)], [A, B]),
        ([free(1, files=["a.py"]), free(2, files=["b.py", "a.py"]), free(3, files=["b.py"])], [A, C]),
    ],
)
def test_which_stories_start_together(stories, running):
    assert [ticket.story for ticket in wide(plan(*stories)).state.tickets.values()] == running


def test_the_default_is_one_story_at_a_time():
    assert Loop(independent(3)).step == "story US-001"


def test_the_story_that_creates_the_project_runs_alone():
    loop = wide(independent(3, proposed=ProposedGates(gates={"test": "make"}, from_story=A)))
    assert loop.step == "story US-001"
    assert loop.finish().step == "story US-002, story US-003"


def test_work_on_an_old_head_is_verified_again_one_story_at_a_time():
    loop = wide(4).finish(story=B).finish(story=C).finish(story=A)

    assert loop.step == "story US-004, verify US-003"
    ticket = loop.ticket_of(C)
    assert (ticket.start, ticket.may_use_agent, ticket.reserved_usd) == (loop.state.head, False, 0)
    # US-004 began on this head, but its commit would waste the run that verifies US-003.
    assert loop.finish(story=D).step == "verify US-003"
    assert loop.finish().step == "verify US-001"
    assert loop.finish().step == "verify US-004"
    assert loop.finish().step == "review"


@pytest.mark.parametrize("newest_first", [False, True])
def test_each_story_takes_one_agent_call_and_at_most_one_more_run(newest_first):
    loop = wide(12, 4, review=False)
    while tickets := list(loop.state.tickets.values()):
        loop.finish(story=tickets[-newest_first].story)

    assert (loop.status, loop.state.iterations) == ("ready", 12)
    assert max(Counter(run.story for run in loop.state.ledger).values()) == 2


def test_a_dependent_waits_until_the_work_is_on_the_branch():
    loop = wide(plan(free(1), free(2, files=["b"]), story(3, depends_on=[B]), free(4, files=["b"])))
    assert loop.finish(story=A).finish(story=B).step == "verify US-002"
    assert loop.finish().step == "story US-003, story US-004"


@pytest.mark.parametrize("fault", [Fault.GATE, Fault.CONFLICT, Fault.UNPROVEN])
def test_a_clash_goes_back_to_the_agent_and_uses_no_attempt(fault):
    loop = wide(2, escalation=["cheap", "strong"]).finish().finish().fail(fault, "boom", has_patch=fault is Fault.GATE)

    ticket = loop.ticket
    assert (loop.step, ticket.start, ticket.model) == ("story US-002", loop.state.head, "cheap")
    assert ticket.change and ticket.saved_work.has_clashed and ticket.saved_work.failure.detail == "boom"
    assert (loop.state.record(B).attempts, loop.state.streaks.same_error, loop.notices) == (0, 0, [])


def test_a_clash_with_a_persons_push_uses_no_attempt_either():
    loop = Loop(1)
    loop.finish(report={"outcome": "more"}).move_branch("by-hand")
    loop.settle().fail(Fault.SUPERSEDED).fail(Fault.GATE, agent_ran=False)

    assert (loop.step, loop.state.record(A).attempts, loop.state.planning.clashes) == ("story US-001", 0, [])


def test_after_a_story_clashes_twice_the_loop_goes_serial_and_says_so_once():
    loop = wide(6, 2).finish(story=A).finish(story=B).fail(story=B)
    loop.finish(story=C).finish(story=B)
    assert loop.step == "story US-004, verify US-002"

    assert loop.fail(story=B).step == "story US-004"
    while loop.ticket:
        loop.finish()

    assert [(notice.topic, notice.values) for notice in loop.notices[:-1]] == [(Topic.SERIAL, {"stories": B})]
    assert loop.status == "ready"


def test_running_calls_count_against_the_iteration_limit_and_finished_work_is_still_committed():
    loop = wide(max_iterations=2)
    assert loop.step == "story US-001, story US-002"
    assert (loop.run_out().status, len(loop.state.stories_that_are("passed"))) == ("needs_help: max_iterations", 2)


@pytest.mark.parametrize(
    ("config", "reserved"),
    [
        ({"max_cost_usd": 24}, [8, 8, 8]),
        ({"max_cost_usd": 24, "max_cost_usd_per_call": 10}, [10, 10]),
        ({"max_cost_usd_per_day": 18}, [6, 6, 6]),
        ({"max_cost_usd_per_day": 12}, [5, 5]),
        ({"max_cost_usd_per_day": 9, "max_cost_usd_per_call": 3}, [3, 3, 3]),
        ({"max_calls_per_hour": 2}, [25 / 3, 25 / 3]),
    ],
)
def test_the_calls_share_the_limits(config, reserved):
    loop = wide(**config)
    assert [ticket.reserved_usd for ticket in loop.state.tickets.values()] == pytest.approx(reserved)
    assert loop.status == "working"


def test_a_call_waits_for_money_that_a_running_call_has_reserved():
    loop = wide(4, 2, max_cost_usd=20).finish(story=A, usage=Usage(cost_usd=9))
    assert (loop.status, loop.step) == ("working", "story US-002")
    assert loop.finish(usage=Usage(cost_usd=1)).step == "verify US-002, story US-003"


def test_a_loop_with_a_run_does_not_join_the_queue():
    loop = wide(4, max_parallel=1).see(other_loops=OtherLoops(running=1, with_tickets=1)).finish()
    assert (loop.status, loop.step) == ("working", "story US-002, story US-003")


def test_a_note_is_new_to_one_agent_and_known_to_the_others():
    loop = wide(plan(free(1), story(2, depends_on=[A]), story(3, depends_on=[A])))
    loop.say("Also rename the flag.")
    loop.finish()

    assert [[note.read for note in ticket.notes] for ticket in loop.state.tickets.values()] == [[False], [True]]
    assert not loop.finish(story=C).state.inbox.notes[0].read
    assert loop.finish(story=B).state.inbox.notes[0].read


def test_only_one_agent_is_asked_to_update_agents_md():
    loop = wide(plan(free(1), *(story(n, depends_on=[A]) for n in (2, 3))), warning_after_iterations=1).finish()
    assert [ticket.ask_for_learnings for ticket in loop.state.tickets.values()] == [True, False]


@pytest.mark.parametrize(("command", "step"), [("replan", "plan"), ("why is it so?", "feedback"), ("update", "merge")])
def test_another_step_waits_for_the_running_stories_and_no_more_start(command, step):
    loop = wide(5, 2).finish(story=A).see(base_head="moved")
    loop.say(f"/ralph {command}")

    steps = [loop.finish().step for _ in range(2 if step == "merge" else 4)]

    assert steps[-1] == step and "US-004" not in str(steps)


def test_a_pause_lets_the_runs_finish_and_keeps_their_work():
    loop = wide(4)
    loop.say("/ralph pause")
    assert (loop.run_out().status, len(loop.state.stories_that_are("passed"))) == ("paused: paused", 1)

    loop.say("/ralph resume")
    assert loop.step == "verify US-002, story US-004"
    assert (loop.run_out().status, loop.state.iterations) == ("ready", 4)


def test_a_stop_cancels_every_run():
    loop = wide()
    loop.say("/ralph stop")
    assert [ticket.is_cancelled for ticket in loop.state.tickets.values()] == [True] * 3


def test_runs_that_are_lost_together_count_once():
    loop = wide(agent_command="agent")
    for _ in range(6):
        loop.fail(Fault.LOST, has_patch=False)
    assert (loop.status, loop.step) == ("working", ALL_THREE)
    assert loop.see(runs=(Run("run", started=True, ended=True),)).status == "needs_help: runs_lost"


def test_stories_that_fail_together_each_get_their_attempts():
    loop = wide()
    for _ in range(6):
        loop.fail(Fault.GATE, "boom")
    assert (loop.status, loop.step) == ("working", ALL_THREE)
    assert [ticket.saved_work.starts_clean for ticket in loop.state.tickets.values()] == [True] * 3
