"""The rules for `/ralph review`."""

from dataclasses import replace
from datetime import timedelta

import pytest

from ralph_bot.loop.model.facts import Command, Comment, Labelling, OtherLoops, OtherPull, Pull
from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.pull_text import PullForm
from ralph_bot.loop.model.report import ReviewFinding, ReviewVerdict
from ralph_bot.loop.model.result import Failure, Fault, HeadCheck, Usage
from ralph_bot.loop.report.overview import build_overview
from ralph_bot.loop.report.totals import PullFacts
from ralph_bot.loop.rules import requested_review
from ralph_bot.text.commands import split_commands
from ralph_bot.text.messages.comments import notice_comment, review_texts
from ralph_bot.text.messages.view import LoopView
from ralph_bot.text.prompts.builder import Material, build_prompt
from tests.rig.engine import START, Loop

THEIRS = OtherPull("feature", "main", "theirs")
FORK = OtherPull("patch-1", "main", "theirs", is_from_fork=True, fork_pushed_at=START)
BUG = ReviewFinding(title="Off by one", detail="It skips the last.", path="app.py", line=3, is_in_diff=True)
FOUND = ReviewVerdict(summary="It counts.", unmet=[BUG])


def asked(pull=THEIRS, text="/ralph review", lazy_facts=None, **config):
    """A pull request with no label, on which a writer has asked for a review."""
    loop = Loop(None, **config)
    own = {"branch": pull.branch, "branch_head": pull.head, "pull": Pull(1, "open", pull.head)}
    facts = {"branch": "ralph/issue-1"} if pull.is_from_fork else own
    loop.facts = replace(loop.facts, labelling=None, other_pull=pull, **facts)
    loop.lazy_facts |= lazy_facts or {}
    loop.write(text)
    loop.state = requested_review.begin(loop.facts, loop.now)
    return loop.settle()


def pushed(loop, head="newer"):
    return loop.see(other_pull=replace(loop.facts.other_pull, head=head), branch_head=head)


def reviews(loop):
    return [notice.review for notice in loop.notices if notice.topic is Topic.REVIEW]


def last_said(loop):
    return notice_comment(LoopView(loop.state, loop.config), loop.notices[-1])


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("/ralph review", Command("review")),
        ("/ralph Review, please.", Command("review")),
        ("/ralph review the error handling", Command("review", "the error handling")),
        ("/ralph Could you please review the locking?", Command("review", "the locking")),
        ("/ralph please re-review this", Command("review", "this")),
        ("/ralph do a code review", Command("review")),
        ("/ralph can you fix the review's findings?", Command("say", "can you fix the review's findings?")),
        ("/ralph reveiw", Command("suggest", "review")),
        ("/ralph revise the docs", Command("say", "revise the docs")),
        ("/ralph skip review", Command("skip review")),
    ],
)
def test_the_command_as_people_type_it(text, command):
    assert split_commands(text)[0] == (command,)


@pytest.mark.parametrize("pull", [THEIRS, FORK])
def test_one_review_is_posted_and_nothing_else_starts_a_step(pull):
    loop = asked(pull, "/ralph review the locking")
    assert (loop.step, loop.ticket.start) == ("review", "theirs")
    assert "the locking" in build_prompt(loop.state, loop.ticket, loop.config, Material())

    loop.finish(verdict=FOUND)
    pushed(loop).say("Please rename this.")
    loop.write("/ralph review the locking!", key="comment-1")
    loop.see(config_error="bad").see(config_error="", issue_open=False).see(issue_open=True)

    assert (loop.status, loop.step, loop.state.is_live) == ("stopped: reviewed", None, False)
    assert [(review.commit, review.verdict) for review in reviews(loop)] == [("theirs", FOUND)]
    assert len(loop.notices) == 1


def test_a_push_during_the_run_changes_nothing_and_the_next_command_reviews_it():
    loop = pushed(asked()).finish()
    loop.say("/ralph review")
    assert [review.commit for review in reviews(loop.finish())] == ["theirs", "newer"]


def test_a_fork_that_was_pushed_to_after_the_command_is_not_run():
    loop = asked(replace(FORK, fork_pushed_at=START + timedelta(seconds=1)))
    assert loop.step is None
    assert "the fork was pushed to" in last_said(loop)
    loop.say("/ralph review")
    assert loop.step == "review"


@pytest.mark.parametrize("change", [{"other_pull": None}, {"issue_open": False}])
def test_only_an_open_pull_request_is_reviewed(change):
    comment = Comment("comment-1", "alice", True, (START, 1), "", "", commands=(Command("review"),))
    facts = replace(Loop(None).facts, labelling=None, other_pull=THEIRS, comments=(comment,))
    assert requested_review.begin(facts, START)
    assert requested_review.begin(facts, START + timedelta(days=2)) is None
    assert requested_review.begin(replace(facts, **change), START) is None


def test_reviews_share_the_limit_and_only_resume_raises_it():
    loop = asked(FORK, max_cost_usd=1)
    assert loop.ticket.budget_usd == 1
    loop.finish(usage=Usage(agent="scripted", cost_usd=1))
    for _ in range(2):
        loop.say("/ralph review")
        assert (loop.status, loop.step) == ("needs_help: max_cost", None)
    loop.say("/ralph resume")
    assert (loop.ticket.start, loop.ticket.budget_usd) == ("theirs", 1)


def test_a_review_that_waits_for_the_repositorys_money_says_so():
    loop = asked(lazy_facts={"other_loops": OtherLoops(spent=((START.date(), 5),))}, max_cost_usd_per_day=5)
    assert (loop.status, len(loop.notices)) == ("paused: cost_per_day", 1)
    assert "max_cost_usd_per_day" in last_said(loop)
    assert loop.wait(24 * 3600).step == "review"


def test_stop_cancels_the_run_and_a_command_for_other_loops_gets_the_status():
    loop = asked()
    loop.say("/ralph update")
    assert "Now: reviewing" in last_said(loop)
    loop.say("/ralph stop")
    assert loop.ticket.is_cancelled


def test_a_review_with_no_verdict_is_tried_three_times():
    loop = asked().finish(verdict=None).finish(verdict=None).finish(verdict=None)
    assert (loop.status, reviews(loop)) == ("needs_help: not_reviewed", [])
    loop.say("/ralph review")
    assert loop.step == "review"


def test_a_setup_that_the_pull_request_breaks_is_the_review():
    failure = Failure(fault=Fault.GATE, message="`setup` fails.", detail="no such package")
    loop = asked().finish(verdict=None, agent_ran=False, head_check=HeadCheck(failure=failure))
    body, _ = review_texts(LoopView(loop.state, loop.config), "key", reviews(loop)[0], True, True)
    assert "could not review" in body and "no such package" in body


def test_a_label_adopts_the_pull_request_after_the_run_and_keeps_its_cost():
    loop = asked()
    loop.write("/ralph fix the count")
    loop.see(labelling=Labelling("label-1", "alice", loop.now, True))
    assert loop.state.is_review_only
    loop.finish(verdict=FOUND, usage=Usage(agent="scripted", cost_usd=2))

    assert (loop.state.origin, loop.step, loop.state.cost_usd, len(reviews(loop))) == ("adopted", "feedback", 2, 1)
    assert "app.py:3 Off by one" in build_prompt(loop.state, loop.ticket, loop.config, Material())


def test_on_ralphs_own_pull_request_it_only_posts():
    loop = Loop(1)
    loop.say("/ralph review")
    assert "no open pull request" in last_said(loop)
    before = loop.run_out().state.review
    loop.see(pull_form=PullForm()).say("/ralph review")
    assert loop.ticket.pull_form is None
    loop.finish(verdict=FOUND)

    assert (loop.status, loop.step, loop.state.review) == ("ready", None, before)
    assert [notice.topic for notice in loop.notices] == [Topic.ANSWER, Topic.READY, Topic.REVIEW]


def test_the_report_counts_the_cost_of_a_review_and_no_pull_request():
    loop = asked().finish(usage=Usage(agent="scripted", cost_usd=2))
    merged = PullFacts(number=1, state="merged", opened_at=START, closed_at=START, has_human_commit=True)
    totals = build_overview([loop.state], {}, {1: [merged]}, None).totals
    assert (totals.cost_usd, totals.adopted, totals.opened, totals.merged) == (2, 0, 0, 0)


def test_an_agents_words_trigger_nothing_and_its_command_can_be_copied():
    finding = BUG.replace(title="@bob <b>", detail="/ralph stop", reproduce="python -c 'assert 1 <x'", reproduced=True)
    loop = asked().finish(verdict=ReviewVerdict(unmet=[finding, finding.replace(reproduced=False)] * 25))
    body, comments = review_texts(LoopView(loop.state, loop.config), "key", reviews(loop)[0], True, True)

    assert len(comments) == body.count("(not reproduced)") == 25
    for text in (body, comments[0][2]):
        assert "python -c 'assert 1 <x'" in text
        assert not any(live in text for live in ("@bob", "<b>", "/ralph stop"))
