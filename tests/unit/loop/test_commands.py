"""Each command's and each note's cases, against the engine alone."""

from dataclasses import replace
from datetime import timedelta

import pytest

from ralph_bot.loop.model.facts import Comment
from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.result import Fault
from ralph_bot.loop.model.ticket import DiffPosition, IssueText
from ralph_bot.text.messages.comments import notice_comment
from ralph_bot.text.messages.view import LoopView
from tests.rig.engine import START, Loop, plan, story

SPOT = DiffPosition(thread="T", path="a.py", line=1)
QUESTION = {"commit": False, "report": {"outcome": "question", "question": "Which?"}}


def working():
    return Loop(3).finish()


def ready():
    return Loop().run_out()


def awaiting():
    return Loop(2, approve_plan=True)


def asking():
    return Loop().finish(**QUESTION)


def stuck():
    return Loop().fail(Fault.SETUP, has_patch=False)


def spent():
    return Loop(2, max_iterations=1).finish()


def stopped():
    loop = ready()
    loop.say("/ralph stop")
    return loop


def answers(loop):
    page = LoopView(loop.state, loop.config)
    said = [notice for notice in loop.notices if notice.topic is Topic.ANSWER]
    return "\n".join(notice_comment(page, notice).partition("\n")[2] for notice in said)


@pytest.mark.parametrize(
    ("situation", "comment", "then", "answer"),
    [
        (ready, "Shipping on Friday", "ready", ""),
        (ready, "/ralph thanks!", "ready", ""),
        (ready, "/ralph rename it", "feedback", ""),
        (ready, "/ralph retry us-001", "story US-001", ""),
        (ready, "/ralph replan", "plan", ""),
        (ready, "/ralph skip US-001", "ready", "`US-001` already passes"),
        (ready, "/ralph split US-001", "ready", "`US-001` already passes"),
        (ready, "/ralph retry US-7", "ready", "There is no story `US-7`. The stories are: US-001."),
        (ready, "/ralph resume", "ready", "There is nothing to resume."),
        (ready, "/ralph approve", "ready", "No plan is waiting"),
        (ready, "/ralph pause", "paused: paused", ""),
        (ready, "/ralph ignore\n/ralph stop", "ready", ""),
        (ready, "/ralph ignore the lint errors", "ready", "If you meant it as a request"),
        (ready, "/ralph stop, this is wrong", "stopped: stopped", ""),
        (awaiting, "LGTM", "awaiting_approval", ""),
        (awaiting, "Drop the second", "plan", ""),
        (awaiting, "/ralph approve\nKeep it small", "story US-001", ""),
        (awaiting, "/ralph skip US-001\n/ralph approve", "story US-002", ""),
        (awaiting, "/ralph split US-001\n/ralph approve", "split US-001", ""),
        (awaiting, "/ralph resume", "awaiting_approval", "`/ralph approve`"),
        (awaiting, "/ralph aprove\nGo for it", "awaiting_approval", "Did you mean `/ralph approve`?"),
        (asking, "👍", "story US-001", ""),
        (asking, "/ralph resume", "story US-001", ""),
        (asking, "/ralph status", "needs_help: question", "> Which?"),
        (asking, "/ralph ignore\nBob, do you know?", "needs_help: question", ""),
        (stuck, "Try the other way", "needs_help: setup_failed", ""),
        (stuck, "/ralph thanks", "needs_help: setup_failed", ""),
        (stuck, "/ralph try the other way", "story US-001", ""),
        (stuck, "/ralph retry", "story US-001", ""),
        (spent, "/ralph do it anyway", "needs_help: max_iterations", "Noted for when Ralph continues."),
        (spent, "/ralph resume", "story US-002", "Granted 1 more iteration."),
        (spent, "/ralph be brief\n/ralph resume 4", "story US-002", "Granted 4 more iterations."),
        (stopped, "/ralph pause", "stopped: stopped", ""),
        (stopped, "/ralph replan", "stopped: stopped", "`/ralph resume`"),
        (stopped, "/ralph resume", "ready", ""),
    ],
)
def test_a_comment_in_a_situation(situation, comment, then, answer):
    loop = situation()
    loop.say(comment)
    assert (loop.step or loop.status) == then
    assert answer in answers(loop) and bool(answer) == bool(answers(loop))


def test_a_command_is_applied_once_however_its_comment_is_edited():
    loop = working()
    key = loop.say("/ralph pause")
    loop.say("/ralph resume")
    loop.say("/ralph pause\nfor lunch", key=key)
    loop.say("vandalised", key=key, by_writer=False)
    loop.say("/ralph pause", key=key)
    assert loop.status == "working"


def test_a_command_from_before_the_label_is_not_applied_but_its_words_are_a_note():
    loop = working()
    loop.now = START - timedelta(days=1)
    loop.say("/ralph stop\nMind the cache")
    assert (loop.status, [note.text for note in loop.state.inbox.notes]) == ("working", ["Mind the cache"])


def test_one_comment_cannot_cause_a_flood_of_answers():
    loop = working()
    loop.say("/ralph help\n" * 100)
    assert len(loop.notices) == 1


def test_ignore_added_to_a_note_withdraws_it():
    loop = working()
    loop.say("Use tabs\n/ralph ignore", key=loop.say("Use tabs"))
    assert loop.state.inbox.notes == []


def test_talk_edited_into_a_request_wakes_a_ready_loop():
    loop = ready()
    loop.say("/ralph Rename it", key=loop.say("Rename it"))
    assert loop.step == "feedback"


def test_a_note_that_raced_the_announcement_is_read():
    loop = ready()
    loop.now -= timedelta(seconds=5)
    loop.say("Wait, one more thing")
    assert loop.step == "feedback"


@pytest.mark.parametrize("fault", [Fault.RATE_LIMIT, Fault.LOST])
def test_a_run_that_was_never_really_tried_leaves_the_note_unread(fault):
    loop = working()
    loop.say("Use tabs")
    loop.finish().fail(fault, has_patch=False).wait(3600)
    assert [note.is_unread for note in loop.ticket.notes] == [True]


def test_replan_keeps_passed_stories_and_its_words_go_to_the_planner_alone():
    loop = ready()
    loop.say("/ralph replan with a cache")
    assert [note.text for note in loop.ticket.notes] == ["with a cache"]
    loop.finish(plan=plan(story(7)))
    assert [(each.id, each.passes) for each in loop.state.plan.user_stories] == [("US-001", True), ("US-007", False)]
    assert loop.step == "story US-007"


def test_answered_questions_do_not_trip_the_breaker():
    loop = Loop()
    for _ in range(4):
        loop.finish(**QUESTION).say("The first")
    assert loop.step == "story US-001"


def test_a_thread_that_a_person_resolves_needs_no_further_attempt():
    loop = ready()
    key = loop.say("Rename it", position=SPOT)
    loop.say("/ralph pause")
    loop.fail().see(resolved=frozenset([key])).say("/ralph resume")
    assert (loop.step, loop.status) == (None, "ready")


def test_the_agents_word_without_a_commit_resolves_no_thread():
    loop = ready()
    key = loop.say("Rename it", position=SPOT)
    loop.finish(commit=False, report={"replies": [{"id": key, "addressed": True, "message": "Done"}]})
    assert [notice.resolve for notice in loop.notices if notice.thread] == [False]


@pytest.mark.parametrize(("edited_after", "included"), [(0, True), (1, False), (2, False)])
def test_include_takes_only_what_the_writer_could_have_seen(edited_after, included):
    loop = working()
    theirs = Comment("comment-0", "mallory", False, (loop.now + timedelta(seconds=edited_after), 0), "x", "Version 3")
    loop.see(comment_keys=frozenset([theirs.key])).say("/ralph include u#1", includes={"u#1": theirs})
    assert [(note.text, note.quoted) for note in loop.state.inbox.notes] == [("Version 3", True)] * included
    assert ("edited after you included it" in answers(loop)) is not included


def test_an_approval_does_not_cover_an_edit_or_a_note_that_came_with_it():
    edited, noted = awaiting(), awaiting()
    edited.write("/ralph approve")
    edited.see(issue_text=IssueText(title="Add the feature", body="Something else."))
    noted.write("Drop the second")
    noted.say("/ralph approve")
    for loop in (edited, noted):
        assert not loop.state.planning.approved
        assert "That approval does not count" in answers(loop)


def test_an_edit_during_a_pause_revises_a_plan_that_awaits_approval():
    loop = Loop(None, approve_plan=True).finish()
    loop.say("/ralph pause")
    loop.see(issue_text=IssueText(title="Add the feature", body="Something else.")).say("/ralph resume")
    assert loop.step == "plan"


def test_a_deleted_plan_is_posted_again_and_can_be_approved():
    loop = awaiting().see(posted={})
    assert [notice.topic for notice in loop.notices] == [Topic.PLAN] * 2
    loop.say("/ralph approve")
    assert loop.step == "story US-001"


def test_resume_does_not_make_a_triage_users_label_count():
    loop = ready()
    loop.see(labelling=replace(loop.facts.labelling, event="label-2", actor="tina", by_writer=False))
    loop.say("/ralph resume")
    assert loop.status == "stopped: unlabelled"
    assert "someone with write access has added" in answers(loop)


@pytest.mark.parametrize(("delivery", "first"), [("pull_request", "plan"), ("branch", "story US-001")])
def test_stories_without_criteria_get_them_from_the_planner_except_on_a_laptop(delivery, first):
    bare = plan(story(1, description="Some words", acceptance_criteria=[]))
    assert Loop(bare, facts={"delivery": delivery}).step == first
