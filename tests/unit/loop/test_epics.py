"""Which children a pull request closes, `/ralph each`, and what an epic's children take over from it."""

import re
from dataclasses import replace

import pytest

from ralph_bot.loop.model.epic import Child, ChildOf
from ralph_bot.loop.model.facts import Command, IssuePlan, Labelling, OtherLoops
from ralph_bot.loop.model.report import ReviewFinding
from ralph_bot.loop.model.result import Fault
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.results.plan_edits import split
from ralph_bot.text.commands import split_commands
from ralph_bot.text.messages.comments import notice_comment, status_comment
from ralph_bot.text.messages.pull import pull_body
from ralph_bot.text.messages.view import LoopView
from tests.rig.engine import START, Loop, plan, story

OPEN = {"#5": Child(standing="open"), "#6": Child(standing="open", status=Status.QUEUED, blocked_by=["#5"])}


def page(loop):
    return LoopView(loop.state, loop.config, "https://example.com/o/r", 2)


def closed_by(loop):
    return re.findall(r"Closes (\S+)\.", pull_body(page(loop), ""))


def with_children(**facts):
    """#7 was complete beforehand, and GH-8 only has the id that a child would have."""
    ids = {"GH-5": "#5", "lib-6": "other/lib#6", "GH-7": "#7"}
    stories = [story(n, id=name, passes=name == "GH-7") for n, name in enumerate([*ids, "GH-8"], 1)]
    loop = Loop(facts={"config_error": "Not yet.", **facts})
    return loop.see(issue_plan=IssuePlan(plan(*stories), children=ids), config_error="")


def epic(children=OPEN, loop=None):
    loop = loop or Loop(stories=None)
    loop.lazy_facts["children"] = children
    loop.say("/ralph each")
    return loop.wait(200) if not loop.state.tickets else loop.fail(Fault.LOST, has_patch=False)


def child():
    return Loop(stories=2, facts={"labelling": Labelling("l", "alice", START, True, 9), "child_of": ChildOf(epic=9)})


def test_a_pull_request_closes_the_children_that_it_built_once_it_is_ready():
    loop = with_children().finish()
    assert closed_by(loop) == []
    assert closed_by(loop.run_out()) == ["#1", "#5", "other/lib#6"]


def test_a_child_with_a_skipped_part_stays_open():
    loop = with_children()
    split(loop.state, loop.state.story("lib-6"), [story(11), story(12)])
    loop.say("/ralph skip lib-6.2")
    assert closed_by(loop.run_out()) == ["#5"]


def test_no_child_is_closed_while_a_finding_of_the_review_remains():
    loop = with_children().run_out()
    loop.state.review.remaining = [ReviewFinding(title="It ignores the locale")]
    assert closed_by(loop) == []


def test_an_issue_does_not_wait_for_a_child_that_it_builds():
    assert with_children(blocked_by=("#5",)).step == "story GH-5"


@pytest.mark.parametrize("words", ["each", "Each.", "each sub-issue please", "each child issue", "each of them"])
def test_the_command_as_people_type_it(words):
    assert split_commands(f"/ralph {words}")[0] == (Command("each"),)


def test_a_sentence_that_starts_with_each_is_a_request():
    assert split_commands("/ralph each function needs a test")[0][0].verb == "say"


def test_an_epic_cancels_its_own_run_shows_its_children_and_takes_no_slot():
    loop = Loop(stories=None)
    loop.lazy_facts["children"] = OPEN | {"#7": Child(standing="completed"), "o/lib#8": Child(standing="elsewhere")}
    loop.say("/ralph each")
    assert loop.ticket.is_cancelled

    loop.fail(Fault.LOST, has_patch=False)
    assert (loop.status, loop.step, loop.state.is_live) == ("queued", None, False)
    assert [line for line in status_comment(page(loop)).splitlines() if line.startswith(("#", "-"))] == [
        "### 🧩 1 of 4 child issues are done",
        "- [ ] #5 · starting",
        "- [ ] #6 · waits for #5",
        "- [x] #7 · done",
        "- [ ] o/lib#8 · not started: it is in another repository",
    ]


def test_the_command_counts_if_the_label_follows_it_before_ralph_runs():
    loop = Loop(facts={"config_error": "Not yet."})
    loop.lazy_facts["children"], loop.state.started_at = OPEN, START.replace(minute=1)
    loop.write("/ralph each")
    assert (loop.see(config_error="").status, loop.step) == ("queued", None)


def test_an_outsiders_command_does_nothing():
    loop = Loop()
    loop.say("/ralph each", author="mallory", by_writer=False)
    assert loop.state.epic is None and not loop.ticket.is_cancelled


def test_an_issue_with_commits_becomes_an_epic_only_after_its_branch_is_deleted():
    loop = Loop(stories=1).run_out()
    loop.say("/ralph each")
    assert loop.state.epic is None and "delete the branch" in notice_comment(page(loop), loop.notices[-1])
    assert epic(loop=loop.see(branch_head=None)).state.blocked_by == ["#5", "#6"]


def test_an_issue_with_no_children_builds_nothing_until_it_is_resumed():
    loop = epic({})
    assert loop.status == "stopped: no_open_child" and "no sub-issues" in status_comment(page(loop))
    loop.say("/ralph resume")
    assert loop.step == "plan"


def test_an_epic_ends_with_its_last_child_until_one_is_reopened():
    loop = epic().see(children={"#5": Child(standing="completed"), "#6": Child(standing="closed")})
    assert (loop.status, loop.state.epic.halt) == ("stopped: no_open_child", None)
    assert "Close this issue" in notice_comment(page(loop), loop.notices[-1])
    assert loop.see(children=OPEN).status == "queued"


def test_a_request_on_an_epic_is_answered_and_starts_no_agent():
    loop = epic()
    loop.say("/ralph use tabs")
    assert loop.step is None and "on the child" in notice_comment(page(loop), loop.notices[-1])


def test_an_epic_hands_on_its_pause_and_its_stop():
    loop = epic()
    loop.say("/ralph pause")
    assert loop.state.epic.halt is Reason.PAUSED
    loop.say("/ralph resume")
    assert loop.state.epic.halt is None
    assert loop.see(issue_open=False).state.epic.halt is Reason.STOPPED


def test_a_child_pauses_stops_and_continues_with_its_epic():
    loop = child().see(child_of=ChildOf(epic=9, halt=Reason.PAUSED))
    assert (loop.status, loop.ticket.is_cancelled) == ("paused: paused", False)
    assert "Paused by the epic #9" in status_comment(page(loop))
    assert loop.see(child_of=ChildOf(epic=9, halt=Reason.STOPPED)).ticket.is_cancelled
    assert loop.see(child_of=ChildOf(epic=9)).status == "working"


def test_a_writers_command_on_a_child_outranks_the_epic():
    resumed, paused = child().see(child_of=ChildOf(epic=9, halt=Reason.PAUSED)), child()
    resumed.say("/ralph resume")
    paused.say("/ralph pause")
    paused.see(child_of=ChildOf(epic=9, halt=Reason.STOPPED)).see(child_of=ChildOf(epic=9))
    assert (resumed.status, paused.status) == ("working", "paused: paused")


def test_a_cycle_is_reported_once():
    loop = Loop(facts={"blocked_by": ("#4", "#2")})
    others = replace(OtherLoops(), blocked_by={"#2": ["#3"], "#3": ["#2"]})
    assert loop.see(other_loops=others).notices == []

    loop.see(other_loops=replace(others, blocked_by={"#2": ["#3"], "#3": ["#2", "#1"]})).wait(60)
    (notice,) = loop.notices
    assert "wait for each other, so none of them can continue: #1, #2, #3." in notice_comment(page(loop), notice)
