"""What Ralph says of stories that it has not seen pass on the present head."""

import pytest

from ralph_bot.loop.model.facts import Push
from ralph_bot.loop.model.report import ReviewFinding, ReviewVerdict
from ralph_bot.loop.model.result import Proof
from ralph_bot.text.messages.comments import status_comment
from ralph_bot.text.messages.pull import pull_body
from ralph_bot.text.messages.view import LoopView
from tests.rig.engine import Loop

PROOF = Proof(verdict="proven", command="make one")
AGAIN = "Every story's command passed again"


def shown(loop):
    page = LoopView(loop.state, loop.config, "https://example.com/o/r", 2)
    return f"{status_comment(page)}\n{pull_body(page, '')}"


def rebased():
    loop = Loop().finish(proof=PROOF).run_out()
    loop.move_branch("rebased")
    return loop.see(push=Push(history_kept=False))


def test_after_a_rebase_the_proofs_run_again_and_a_failure_waits_for_a_person():
    loop = rebased()
    assert loop.ticket.step.recheck == {"US-001": "make one"}
    assert loop.finish(regressions={"US-001": "boom"}, verdict=None).status == "needs_help: head_fails"


@pytest.mark.parametrize(("confirmed", "status"), [(["US-001"], "ready"), ([], "needs_help: unconfirmed")])
def test_a_story_whose_commit_was_rewritten_is_not_said_to_have_needed_no_change(confirmed, status):
    loop = rebased().finish(verdict=ReviewVerdict(unmet=[], confirmed=confirmed))
    text = shown(loop).lower()
    assert loop.status == status
    assert "rewritten" in text and "no change" not in text and "none needed" not in text


def test_a_story_that_a_rewrite_has_dropped_is_not_built_again():
    verdict = ReviewVerdict(unmet=[ReviewFinding(story="US-001", title="It is not there")])
    assert rebased().finish(verdict=verdict).status == "needs_help: unconfirmed"


def test_a_story_that_needed_no_change_is_still_said_to():
    loop = Loop(stories=2).finish().finish(commit=False).finish()
    text = shown(loop)
    assert "says that US-002 needed no change" in text and "rewritten" not in text


def test_a_review_brought_forward_by_claims_does_not_stand_for_running_the_proofs_again():
    loop = Loop(stories=5).finish(proof=PROOF).finish()
    claims = ["US-003", "US-004", "US-005"]
    for _ in claims:
        loop.finish(commit=False)
    loop.finish(verdict=ReviewVerdict(unmet=[], confirmed=claims))

    assert AGAIN not in shown(loop)
    assert (loop.ticket.step.recheck, loop.ticket.may_use_agent) == ({"US-001": "make one"}, False)
    assert loop.finish().status == "ready" and AGAIN in shown(loop)
