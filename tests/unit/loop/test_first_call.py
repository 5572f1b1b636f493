"""When the first call may build, what becomes of its work, and how many calls a review's findings take."""

import pytest

from ralph_bot.loop.model.report import ReviewFinding, ReviewVerdict
from ralph_bot.loop.model.result import CheckWarning, Fault, Proof
from ralph_bot.text.messages.commits import is_refactoring
from tests.rig.engine import Loop

FINDINGS = ReviewVerdict(unmet=[ReviewFinding(title=title) for title in ("One", "Two", "Three")])


def calls(loop):
    return [f"{run.step} {run.story or ''}".strip() for run in loop.state.ledger if run.agent_ran]


@pytest.mark.parametrize(
    ("options", "is_read_only"),
    [
        ({}, False),
        ({"models": {"story": "large"}}, False),
        ({"planning": "always"}, True),
        ({"approve_plan": True}, True),
        ({"models": {"plan": "small"}}, True),
        ({"facts": {"labels": frozenset({"ralph:plan-first"})}}, True),
        ({"facts": {"delivery": "plan"}}, True),
    ],
)
def test_planning_stays_read_only_where_a_plan_is_asked_for(options, is_read_only):
    ticket = Loop(None, **options).ticket
    assert (ticket.key, ticket.step.is_read_only) == ("plan", is_read_only)
    assert ticket.model == next(iter(options.get("models", {}).values()), None)


def test_work_with_no_title_is_named_after_the_issue():
    loop = Loop(None).finish(builds=True).run_out()
    assert (loop.status, calls(loop)) == ("ready", ["plan US-001", "review"])
    assert [(story.title, story.passes) for story in loop.state.plan.user_stories] == [("Add the feature", True)]


@pytest.mark.parametrize("fault", [Fault.TIMEOUT, Fault.INTERRUPTED, Fault.UNVERIFIED, Fault.SUPERSEDED])
def test_a_first_call_that_is_cut_short_keeps_its_work(fault):
    loop = Loop(None).fail(fault, builds=True)
    assert loop.step == "story US-001" and loop.ticket.change
    assert loop.ticket.may_use_agent is (fault in (Fault.TIMEOUT, Fault.INTERRUPTED))


def test_work_that_keeps_failing_is_split():
    loop = Loop(None).fail(detail="one", builds=True).fail(detail="two").fail(detail="three")
    assert loop.step == "split US-001"


def test_ready_made_stories_take_one_call_each_and_a_review():
    assert calls(Loop(3).run_out()) == ["story US-001", "story US-002", "story US-003", "review"]


@pytest.mark.parametrize(("file", "more"), [("a.py", ["review"]), ("tests/test_a.py", []), ("README.md", [])])
def test_only_a_fix_of_product_code_is_reviewed(file, more):
    loop = Loop(None).finish(builds=True).finish(verdict=FINDINGS).finish(files=[file]).run_out()
    assert (loop.status, calls(loop)) == ("ready", ["plan US-001", "review", "story R-1", *more])


def test_what_the_second_review_finds_is_left_to_a_person():
    loop = Loop().finish()
    reviewed = loop.state.head
    assert loop.ticket.step.since is None
    assert loop.finish(verdict=FINDINGS).finish().ticket.step.since == reviewed
    loop.finish(verdict=FINDINGS).run_out()
    assert (calls(loop)[1:], loop.state.review.remaining) == (["review", "story R-1", "review"], FINDINGS.unmet)


def test_the_review_can_dismiss_a_warning_and_a_doubted_proof_but_nothing_else():
    warnings = [CheckWarning(kind="stub", message=text) for text in ("A stub.", "Another.")]
    loop = Loop().finish(warnings=warnings, proof=Proof(verdict="unproven"))
    assert [doubt.text for doubt in loop.ticket.step.doubts] == ["A stub.", "Another.", "unproven."]
    loop.finish(verdict=ReviewVerdict(unmet=[], dismissed={1: "It is abstract.", 3: "I ran it.", 9: "No such."}))
    assert (loop.state.warnings_about("US-001"), loop.state.doubted_proofs) == (warnings[1:], {})
    assert [doubt.reason for doubt in loop.state.review.dismissed] == ["It is abstract.", "I ran it."]


def test_a_dismissal_does_not_cover_the_same_warning_about_a_later_commit():
    stub, other = (CheckWarning(kind="stub", message=text) for text in ("A stub.", "Another."))
    loop = Loop()
    loop.say("Use tabs.")
    loop.finish().finish(warnings=[stub, other])
    loop.finish(verdict=ReviewVerdict(unmet=[], dismissed={1: "It is abstract.", 2: "So is this."}))
    assert (loop.status, loop.state.warnings_about(None)) == ("ready", [])
    loop.say("/ralph say Handle errors too.")
    loop.finish(warnings=[stub]).run_out()
    assert {warning.message for warning in loop.state.warnings_about(None)} == {"A stub."}


def test_a_follow_up_is_no_refactoring_only_because_its_issue_was():
    state = Loop().state.model_copy(update={"change_type": "refactor"})
    assert is_refactoring(state, "Add a flag")
    state.issue_text, state.follow_up = state.issue_text.model_copy(update={"title": "Refactor it"}), "add a flag"
    assert (is_refactoring(state, "Add a flag"), is_refactoring(state, "Rename it")) == (False, True)


@pytest.mark.parametrize("title", ["Extraction skips the last page", "Renamed files are lost"])
def test_a_bug_whose_title_only_begins_like_a_refactoring_is_none(title):
    assert not is_refactoring(Loop().state, title)
