"""The outcome `answer` in each step, replies to notes, and the repository's conventions."""

import pytest

from ralph_bot.loop.change_type import change_type
from ralph_bot.loop.model.facts import Check, Checks
from ralph_bot.loop.model.report import Report
from ralph_bot.text.messages.commits import CommitStyle, pull_title
from tests.rig.engine import Loop, independent

ANSWER = {"outcome": "answer", "answer": "It works already."}


def posted(loop):
    return [notice.values["message"] for notice in loop.notices if notice.topic == "reply"]


def test_the_first_storys_answer_ends_the_loop_and_keeps_its_files():
    loop = Loop(2).finish(commit=False, has_patch=True, report=ANSWER)
    assert (loop.status, loop.notices[-1].halt.subject) == ("stopped: answered", "It works already.")
    assert loop.state.saved_commits


def test_a_later_storys_answer_is_posted_and_left_for_the_review_to_confirm():
    loop = Loop(2).finish().finish(commit=False, report=ANSWER)
    assert (posted(loop), loop.step, len(loop.state.stories_that_are("claimed"))) == (
        ["It works already."],
        "review",
        1,
    )


def test_an_answer_before_the_first_commit_does_not_cancel_the_stories_that_run_beside_it():
    loop = Loop(independent(2), parallel_stories=2).finish(commit=False, report=ANSWER)
    assert (loop.status, loop.step, posted(loop)) == ("working", "story US-002", ["It works already."])
    assert not loop.ticket.is_cancelled
    assert loop.finish().step == "review"


def test_the_loop_ends_as_answered_if_every_running_story_answers():
    loop = Loop(independent(2), parallel_stories=2).finish(commit=False, report=ANSWER)
    assert loop.finish(commit=False, report=ANSWER).status == "stopped: answered"


def test_an_answer_about_a_posted_plan_leaves_it_waiting_for_approval():
    loop = Loop(1, approve_plan=True)
    loop.say("Why only one story?")
    loop.finish(report=ANSWER)
    assert (loop.status, posted(loop)) == ("awaiting_approval", ["It works already."])


def test_a_repair_that_only_answers_asks_for_help_and_is_not_repeated():
    loop = Loop(1, review=False).see(checks=Checks((Check("ci", "failed"),))).finish()
    assert loop.step == "repair"
    assert loop.finish(commit=False, report=ANSWER).status == "needs_help: step_declined"


def test_an_answer_that_arrives_during_a_pause_is_still_posted():
    loop = Loop(None)
    loop.say("/ralph pause")
    assert (loop.finish(report=ANSWER).status, posted(loop)) == ("paused: paused", ["It works already."])


def test_an_empty_answer_is_a_failed_attempt():
    assert Loop(None).finish(report={"outcome": "answer"}).step == "plan"


def test_a_question_between_stories_is_answered_before_the_next_one():
    loop = Loop(3).finish()
    loop.say("/ralph why did you add a cache?")
    assert loop.finish().step == "feedback"
    assert (loop.finish(commit=False, report=ANSWER).step, posted(loop)) == ("story US-003", ["It works already."])


def test_a_reply_about_a_change_waits_for_its_commit_and_other_replies_do_not():
    loop = Loop(2)
    first, second = loop.say("Rename it."), loop.say("Is it safe?")
    loop.finish()
    replies = [{"id": first, "addressed": True, "message": "Renamed."}, {"id": second, "message": "Yes."}]
    loop.fail(report={"replies": replies}, tree="a" * 40)
    assert posted(loop) == ["Yes."]
    loop.finish(report={"replies": replies})
    assert (posted(loop), loop.step) == (["Yes.", "Renamed."], "review")


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (["bug"], "fix"),
        (["Type: Bug", "docs"], "fix"),
        (["kind/documentation"], "docs"),
        (["🧹 chore"], "chore"),
        (["not a bug", "debug"], None),
    ],
)
def test_labels_give_the_type_of_the_change(labels, kind):
    assert change_type(labels) == kind
    loop = Loop(1, facts={"labels": frozenset(labels)})
    subject = CommitStyle(loop.config, True, "").for_step(loop.state, loop.ticket, Report())
    assert subject.startswith(f"{kind or 'feat'}: ")
    assert pull_title(loop.state, loop.config, True) == f"{kind or 'feat'}: add the feature"


@pytest.mark.parametrize(
    ("exists", "config", "is_asked"),
    [(False, {}, False), (True, {}, True), (False, {"warning_after_iterations": 3}, True)],
)
def test_agents_md_is_asked_for_only_where_it_exists_or_is_configured(exists, config, is_asked):
    loop = Loop(4, **config)
    for _ in range(3):
        loop.finish(has_agents_md=exists)
    assert loop.ticket.ask_for_learnings is is_asked


def test_a_planners_answer_on_an_existing_branch_is_not_asked_for_again():
    loop = Loop(None, facts={"branch_head": "theirs"})
    loop.say("/ralph resume")
    assert (loop.finish(report=ANSWER).status, loop.step) == ("needs_help: step_declined", None)


def test_a_question_between_stories_gets_the_summary_if_the_agent_wrote_no_reply():
    loop = Loop(3).finish()
    loop.say("/ralph why did you add a cache?")
    loop.finish().finish(commit=False, report={"summary": "The look-up is slow."})
    assert posted(loop) == ["The look-up is slow."]
