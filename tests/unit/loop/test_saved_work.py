"""A patch that was paid for stays until an agent has had it, or it is committed."""

from ralph_bot.loop.model.facts import IssuePlan
from ralph_bot.loop.model.result import Fault
from ralph_bot.loop.model.ticket import IssueText
from tests.rig.engine import Loop, plan, story


def test_a_patch_that_no_longer_applies_waits_for_an_agent_beyond_the_limit():
    loop = Loop(max_iterations=1).fail(Fault.SUPERSEDED)
    assert not loop.ticket.may_use_agent
    assert loop.fail(Fault.CONFLICT, has_patch=False).status == "needs_help: max_iterations"
    loop.say("/ralph resume")
    assert loop.ticket.change


def test_a_result_that_cannot_be_read_does_not_take_the_earlier_patch_with_it():
    loop = Loop().fail(Fault.TIMEOUT).fail(Fault.INVALID, has_patch=False)
    assert loop.ticket.change


def test_a_skipped_storys_patch_does_not_hide_the_next_storys_failure():
    loop = Loop(stories=2)
    loop.say("/ralph skip US-001")
    loop.fail(Fault.GATE).fail(Fault.NO_CHANGE, has_patch=False)
    assert loop.ticket.saved_work.failure.fault is Fault.NO_CHANGE


def test_an_agent_that_undoes_the_patch_leaves_none():
    loop = Loop().fail(Fault.GATE).fail(Fault.NO_CHANGE, has_patch=False)
    assert not loop.ticket.change


def test_a_finished_story_outlasts_another_that_goes_first():
    loop = Loop(stories=2).finish()
    loop.say("/ralph retry US-001")
    assert loop.fail(Fault.SUPERSEDED).step == "story US-001"
    assert loop.finish().step == "story US-002"
    assert loop.ticket.saved_work.finished


def test_an_edit_to_a_checklist_does_not_pass_an_unbuilt_story_of_the_same_title():
    loop = Loop(plan(story(1, title="Test"), story(2, title="Test"))).finish()
    edited = plan(story(1, title="New"), story(2, title="Test", passes=True), story(3, title="Test"))
    loop.see(issue_plan=IssuePlan(edited), issue_text=IssueText(title="Add the feature", body="Edited.")).fail()
    assert [each.passes for each in loop.state.plan.user_stories] == [False, True, False]


def edit(loop, *stories):
    loop.lazy_facts["issue_plan"] = IssuePlan(plan(*stories))
    return loop.see(issue_text=IssueText(title="Add the feature", body=str(stories)))


def test_a_failed_split_leaves_the_storys_patch_and_failure():
    loop = Loop().fail(Fault.OVERFLOW)
    saved = loop.state.work["story US-001"]
    loop.fail(Fault.INVALID, has_patch=False).fail(Fault.INVALID, has_patch=False)
    assert loop.status == "needs_help: blocked"

    loop.say("/ralph retry US-001")

    assert (loop.ticket.change, loop.ticket.saved_work.failure.fault) == (saved.change, Fault.OVERFLOW)


def test_a_storys_first_failure_keeps_its_patch_even_if_another_story_failed_in_the_same_way():
    loop = Loop(stories=2).fail(Fault.GATE, "error: boom")
    loop.say("/ralph skip US-001")
    loop.fail(Fault.SUPERSEDED).fail(Fault.GATE, "error: boom")
    assert (loop.step, bool(loop.ticket.change)) == ("story US-002", True)


def test_a_change_that_was_thrown_away_for_a_secret_leaves_the_patch_before_it():
    loop = Loop().fail(Fault.GATE)
    patch = loop.ticket.change
    assert loop.fail(Fault.SECRET, has_patch=False).state.ticket.change == patch


def test_saved_work_follows_its_story_when_an_edit_changes_the_ids():
    loop = Loop(max_iterations=1).fail(Fault.GATE)
    edit(loop, story(1, title="New"), story(2, title="Story 1")).say("/ralph resume 5")

    assert (loop.step, loop.ticket.saved_work) == ("story US-001", None)
    assert loop.finish().step == "story US-002" and loop.ticket.change


def test_saved_work_follows_a_reworded_story_and_not_its_position():
    def item(number, title):
        return story(number, title=title, acceptance_criteria=[])

    loop = Loop(plan(story(1, title="Add CSV export"), story(2, title="Docs")), max_iterations=1).fail(Fault.GATE)
    edit(loop, item(1, "Set up logging"), item(2, "Add CSV export (v2)"), item(3, "Docs")).say("/ralph resume 5")
    assert list(loop.state.work) == ["story US-002"]


def test_two_stories_with_one_title_keep_their_own_records_after_an_edit():
    same = [story(number, title="Test") for number in (1, 2, 3)]
    loop = Loop(plan(*same), max_iterations=3).finish().finish().fail(Fault.GATE)
    commits = [loop.state.stories[name].commit for name in ("US-001", "US-002")]

    edit(loop, story(1, title="New"), *(story(number, title="Test") for number in (2, 3, 4))).say("/ralph resume")

    records = [loop.state.stories[name] for name in ("US-002", "US-003", "US-004")]
    assert [(record.commit, record.attempts) for record in records] == [(commits[0], 0), (commits[1], 0), (None, 1)]
    assert commits[0] != commits[1]
