"""A ready pull request whose base moves, and the order in which conflicts get an agent."""

from dataclasses import replace
from itertools import product

import pytest

from ralph_bot.loop.model.base_update import BaseUpdate, UpdateStage, find_blocker
from ralph_bot.loop.model.facts import OtherLoops
from ralph_bot.loop.model.result import Fault, Proof
from ralph_bot.text.messages.comments import next_text
from ralph_bot.text.messages.view import LoopView
from tests.rig.engine import Loop


def other(pull, stage, conflicts=(), resolved=()):
    return BaseUpdate(pull=pull, head="head", stage=stage, conflicts=list(conflicts), resolved=list(resolved))


def ready(**config):
    return Loop(review=False, **config).finish(proof=Proof(verdict="proven", command="make check")).run_out()


def with_conflicts(loop, *others):
    pull = replace(loop.facts.pull, conflicts=True)
    return loop.see(base_head="moved", pull=pull, other_loops=OtherLoops(base_updates=others))


def waiting():
    return with_conflicts(ready(), other(1, "done", resolved=["a.py"])).fail(
        Fault.CONFLICT, has_patch=False, conflicts=["a.py"]
    )


@pytest.mark.parametrize("conflicts", [False, None])
def test_a_base_that_moves_without_a_known_conflict_starts_nothing(conflicts):
    loop = ready()
    loop.see(base_head="moved", pull=replace(loop.facts.pull, conflicts=conflicts, behind=True))
    assert (loop.status, loop.step) == ("ready", None)


def test_an_update_with_no_agent_runs_the_proofs_again_and_mentions_nobody():
    loop = with_conflicts(ready(max_iterations=1))
    assert (loop.status, loop.step, loop.ticket.may_use_agent) == ("working", "merge", False)

    ticket = loop.finish().state.ticket
    assert (ticket.step.recheck, ticket.may_use_agent) == ({"US-001": "make check"}, False)
    assert (loop.finish().status, [notice.topic for notice in loop.notices]) == ("ready", ["ready"])


@pytest.mark.parametrize("fault", [Fault.CONFLICT, Fault.GATE])
def test_an_agent_follows_a_failed_merge_which_uses_up_no_attempt(fault):
    loop = with_conflicts(ready()).fail(fault, has_patch=False)
    assert (loop.step, loop.ticket.may_use_agent, loop.state.streaks.failures) == ("merge", True, {})
    assert (loop.run_out().status, [notice.topic for notice in loop.notices]) == ("ready", ["ready", "ready"])


def test_an_agent_that_keeps_failing_asks_for_help():
    loop = with_conflicts(ready()).fail(Fault.CONFLICT, has_patch=False)
    for attempt in range(3):
        loop.fail(Fault.CONFLICT, f"attempt {'abc'[attempt]}")
    assert loop.status == "needs_help: step_failed"


def test_a_waiting_loop_says_why_and_needs_no_sweep():
    loop = waiting()
    assert (loop.status, loop.step, loop.state.is_live) == ("queued", None, False)
    assert next_text(LoopView(loop.state, loop.config)) == (
        "#2 needs an agent to merge `main`, because of conflicts in `a.py`. It waits until #1 is merged or closed: "
        "that one had conflicts in `a.py` too, and merging it would probably undo the work. "
        "Comment `/ralph update` to have it done now."
    )
    assert loop.see(pull=replace(loop.facts.pull, conflicts=None)).status == "queued"
    assert loop.see(other_loops=OtherLoops()).state.ticket.may_use_agent


@pytest.mark.parametrize("comment", ["/ralph update", "/ralph Update the branch, please.", "/ralph update the docs"])
def test_a_command_or_a_request_ends_the_wait(comment):
    loop = waiting()
    loop.say(comment)
    assert (loop.step, loop.ticket.may_use_agent) == ("merge", True)
    assert (loop.finish().step == "feedback") is comment.endswith("docs")


def test_conflicts_that_a_person_resolves_end_the_wait():
    loop = waiting()
    loop.move_branch("by hand")
    assert (loop.settle().run_out().status, loop.state.iterations) == ("ready", 1)


def test_update_merges_a_base_that_has_no_conflict_and_says_when_there_is_nothing_to_merge():
    loop = ready()
    loop.say("/ralph update")
    assert (loop.status, loop.notices[-1].values) == ("ready", {"answer": "up_to_date"})

    loop.see(base_head="moved").say("/ralph update")
    assert (loop.step, loop.ticket.may_use_agent, loop.ticket.base) == ("merge", False, "moved")
    assert loop.run_out().status == "ready"


def test_update_during_a_run_follows_that_run():
    loop = Loop(stories=2).finish()
    loop.see(base_head="moved").say("/ralph update")
    assert loop.finish().step == "merge"


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ([other(9, "agent")], 9),
        ([other(1, "automatic")], 1),
        ([other(9, "automatic"), other(8, "waiting", ["a"])], None),
        ([other(1, "waiting", ["b"])], 1),
        ([other(1, "done", resolved=["b"])], None),
        ([other(9, "done", resolved=["a"])], 9),
        ([other(1, "done", resolved=["b"]), other(2, "waiting", ["b"])], None),
    ],
)
def test_the_order(others, expected):
    blocker = find_blocker(other(5, "waiting", ["a"]), others)
    assert (blocker and blocker.pull) == expected


def test_of_any_waiting_pull_requests_exactly_the_oldest_goes_first():
    files = ("", "a", "b", "ab")
    for choice in product(product(files, files), repeat=3):
        updates = [other(pull, UpdateStage.WAITING, *each) for pull, each in enumerate(choice, 1)]
        assert [one.pull for one in updates if not find_blocker(one, [u for u in updates if u is not one])] == [1]
