"""A question or a blocked story holds up only that story and those that depend on it."""

import pytest

from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.result import Fault
from tests.rig.engine import Loop, independent, plan, story

A, B = "US-001", "US-002"


def ask(loop, question="Which one?", **fields):
    return loop.finish(commit=False, report={"outcome": "question", "question": question}, **fields)


@pytest.mark.parametrize("width", [1, 3])
def test_the_question_is_posted_at_once_and_independent_stories_continue(width):
    stories = plan(story(1, depends_on=[]), story(2, depends_on=[A]), story(3, depends_on=[]), story(4))
    loop = ask(Loop(stories, parallel_stories=width))
    assert (loop.status, loop.step) == ("working", "story US-003")
    assert [(each.topic, each.values) for each in loop.notices] == [
        (Topic.QUESTION, {"story": A, "question": "Which one?"})
    ]

    assert (loop.finish().status, len(loop.notices)) == ("needs_help: question", 1)

    loop.say("ok")
    assert (loop.step, [note.text for note in loop.ticket.notes]) == ("story US-001", ["ok"])
    assert (loop.run_out().status, loop.state.iterations) == ("ready", 5)


def test_with_nothing_else_to_build_the_halt_asks_the_question():
    loop = ask(Loop(2))
    assert [(notice.topic, notice.halt.subject) for notice in loop.notices] == [(Topic.HALT, "Which one?")]


def test_a_reply_during_another_story_costs_no_extra_call():
    loop = ask(Loop(independent(2)))
    loop.say("The first.")
    assert (loop.finish().step, loop.finish().step) == ("story US-001", "review")


def test_a_reply_that_names_a_story_is_only_for_that_one():
    loop = ask(ask(Loop(independent(2))), "What size?")
    assert loop.state.halt.subject == "US-001: Which one?\n\nUS-002: What size?"

    loop.say("us-002: large.")
    assert loop.step == "story US-002"
    assert (loop.finish().status, loop.state.halt.subject) == ("needs_help: question", "Which one?")


def test_a_reply_that_names_no_story_is_new_to_each_that_asked():
    loop = ask(ask(Loop(independent(2))))
    loop.say("The first, for both.")
    assert [note.read for note in loop.ticket.notes] == [False]
    assert (loop.finish().step, [note.read for note in loop.ticket.notes]) == ("story US-002", [False])


@pytest.mark.parametrize(
    ("command", "step"), [("resume", "story US-001"), ("skip US-001", "review"), ("replan", "plan")]
)
def test_a_command_ends_the_wait(command, step):
    loop = ask(Loop(independent(2))).finish()
    loop.say(f"/ralph {command}")
    assert (loop.step, loop.state.questions) == (step, {})


def test_a_question_that_arrives_during_a_pause_is_posted_and_outlasts_it():
    loop = Loop(independent(2))
    loop.say("/ralph pause")
    assert [notice.topic for notice in ask(loop).notices] == [Topic.QUESTION]
    loop.say("/ralph resume")
    assert loop.step == "story US-002"


def block(loop, name):
    while any(ticket.story.startswith(name) for ticket in loop.state.tickets.values()):
        ticket = next(ticket for ticket in loop.state.tickets.values() if ticket.story.startswith(name))
        loop.fail(Fault.NO_CHANGE, has_patch=False, story=ticket.story)
    return loop


def test_a_second_blocked_story_halts_the_loop_only_if_nothing_was_committed_since_the_first():
    assert block(block(Loop(independent(4)), A).finish(), "US-003").step == "story US-004"
    assert block(block(Loop(independent(4)), A), B).status == "needs_help: same_error"


def test_a_blocked_story_holds_up_its_dependents_and_no_running_story():
    stories = plan(story(1, depends_on=[]), story(2, depends_on=[]), story(3, depends_on=[A]), story(4, depends_on=[B]))
    loop = block(Loop(stories, parallel_stories=2), A)
    assert loop.fail(Fault.NO_CHANGE, has_patch=False).step == "story US-002"
    assert loop.finish().step == "story US-004"
    assert (loop.finish().status, loop.state.halt.subject) == ("needs_help: blocked", A)


def test_a_blocked_storys_failures_do_not_halt_an_independent_story():
    loop = block(Loop(independent(2)), A)
    assert loop.step == "story US-002"
    assert loop.finish().status == "needs_help: blocked"


@pytest.mark.parametrize("reply", ["Teal.", "US-001: Teal."])
def test_the_reply_to_one_story_does_not_answer_a_question_that_another_asks_later(reply):
    loop = ask(Loop(independent(2), parallel_stories=2), "Which colour?", story=A)
    loop.say(reply)

    ask(loop, "What size?", story=B)

    assert (loop.step, loop.notices[-1].values) == ("story US-001", {"story": B, "question": "What size?"})
    assert loop.finish().status == "needs_help: question"


@pytest.mark.parametrize(("is_asked", "note"), [(True, "US-001: Teal. US-002: Large."), (False, "Make it large.")])
def test_a_note_for_a_running_story_may_answer_the_question_that_it_then_asks(is_asked, note):
    loop = Loop(independent(2), parallel_stories=2)
    if is_asked:
        ask(loop, story=A)
    loop.say(note)
    assert ask(loop, "What size?", story=B).step == "story US-001, story US-002"
