"""A patch that was paid for stays until an agent has had it, or it is committed."""

from ralph_bot.loop.model.facts import IssuePlan
from ralph_bot.loop.model.result import Fault
from ralph_bot.loop.model.ticket import IssueText
from tests.rig.engine import Loop, plan, story


def test_a_patch_that_no_longer_applies_waits_for_an_agent_beyond_the_limit():
    loop = Loop(max_iterations=1).fail(Fault.SUPERSEDED)
    assert not loop.state.ticket.may_use_agent
    assert loop.fail(Fault.CONFLICT, has_patch=False).status == "needs_help: max_iterations"
    loop.say("/ralph resume")
    assert loop.state.ticket.patch


def test_a_result_that_cannot_be_read_does_not_take_the_earlier_patch_with_it():
    loop = Loop().fail(Fault.TIMEOUT).fail(Fault.INVALID, has_patch=False)
    assert loop.state.ticket.patch


def test_a_skipped_storys_patch_does_not_hide_the_next_storys_failure():
    loop = Loop(stories=2)
    loop.say("/ralph skip US-001")
    loop.fail(Fault.GATE).fail(Fault.NO_CHANGE, has_patch=False)
    assert loop.state.ticket.saved_work.failure.fault is Fault.NO_CHANGE


def test_an_agent_that_undoes_the_patch_leaves_none():
    loop = Loop().fail(Fault.GATE).fail(Fault.NO_CHANGE, has_patch=False)
    assert not loop.state.ticket.patch


def test_a_finished_story_outlasts_another_that_goes_first():
    loop = Loop(stories=2).finish()
    loop.say("/ralph retry US-001")
    assert loop.fail(Fault.SUPERSEDED).step == "story US-001"
    assert loop.finish().step == "story US-002"
    assert loop.state.ticket.saved_work.finished


def test_an_edit_to_a_checklist_does_not_pass_an_unbuilt_story_of_the_same_title():
    loop = Loop(plan(story(1, title="Test"), story(2, title="Test"))).finish()
    edited = plan(story(1, title="New"), story(2, title="Test", passes=True), story(3, title="Test"))
    loop.see(issue_plan=IssuePlan(edited), issue_text=IssueText(title="Add the feature", body="Edited.")).fail()
    assert [each.passes for each in loop.state.plan.user_stories] == [False, True, False]
