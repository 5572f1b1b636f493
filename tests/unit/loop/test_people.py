"""Which comments start an agent, how many notes a prompt gets, and what a merge or a merge queue does to a request."""

from dataclasses import replace

import pytest

from ralph_bot.loop.model.facts import Labelling
from ralph_bot.loop.model.result import Fault, Usage
from ralph_bot.loop.model.ticket import DiffPosition
from ralph_bot.text.messages.comments import notice_comment, status_comment
from ralph_bot.text.messages.commits import pull_title
from ralph_bot.text.prompts.builder import Material, build_prompt
from tests.rig.engine import Loop
from tests.unit.loop.test_adoption import merge, merged, on_new_branch, view

ON_A_LINE = DiffPosition(thread="t", path="cart.py")


def ready(**config):
    loop = Loop(review=False, **config).run_out()
    return loop.see(branch=loop.state.target.branch)


def prompt(loop):
    return build_prompt(loop.state, loop.ticket, loop.config, Material())


def label_again(loop, by_writer=True):
    loop.facts = replace(loop.facts, labelling=Labelling("label-2", "bob", loop.now, by_writer))
    return loop


@pytest.mark.parametrize("text", ["@bob is this right?", "> cents\n\n@acme/shop: why?", "cc @Bob, see this"])
def test_talk_between_reviewers_is_a_note_and_starts_no_agent(text):
    loop = ready()
    loop.say(text, position=ON_A_LINE)
    loop.say("Yes, the old code did the same.", position=ON_A_LINE, author="bob")
    assert (loop.status, loop.step) == ("ready", None)

    loop.say("/ralph then add a comment that says so", position=ON_A_LINE)
    assert loop.step == "feedback" and "the old code did the same" in prompt(loop)


@pytest.mark.parametrize(
    "text",
    [
        "Rename it, as @bob said.",
        "@ralph rename it",
        "@acme-helper rename it",
        "@bob agrees.\n/ralph rename it",
        "@bob\n```suggestion\ntotal = 0\n```",
        "@pytest.fixture is missing here.",
    ],
)
def test_other_line_comments_start_an_agent(text):
    loop = ready(facts={"identity": "acme-helper[bot]"})
    loop.say(text, position=ON_A_LINE)
    assert loop.step == "feedback"


def test_a_mention_in_a_review_that_requests_changes_is_answered():
    loop = ready()
    key = loop.write("@bob this must be in cents", position=ON_A_LINE)
    loop.say("", key="review-1", requests_changes=True)
    assert key in [note.key for note in loop.ticket.notes if note.needs_answer]


@pytest.mark.parametrize("position", [None, ON_A_LINE])
def test_talk_during_the_last_story_adds_no_step(position):
    loop = Loop(review=False)
    loop.say("@bob do you want to review this?", position=position)
    assert (loop.finish().status, len(loop.state.ledger)) == ("ready", 1)


def test_notes_that_do_not_fit_wait_for_the_next_step():
    loop = ready(token_budget=1000)
    keys = [loop.write(f"/ralph change {number}: {'x' * 1500}") for number in range(5)]
    assert "Left out for length: 3 new notes" in prompt(loop.settle())

    given = []
    while loop.ticket:
        given.append([note.key for note in loop.ticket.notes if note.needs_answer])
        assert [note.key for note in loop.finish().state.inbox.notes if note.read] == keys[: 2 * len(given)]
    assert (given, loop.status) == ([keys[:2], keys[2:4], keys[4:]], "ready")


def test_a_note_that_is_larger_than_the_budget_is_read_alone():
    loop = ready(token_budget=100)
    loop.say(f"/ralph {'x' * 1500}")
    assert "x" * 1500 in prompt(loop) and loop.finish().status == "ready"


@pytest.mark.parametrize("fault", [Fault.OVERFLOW, Fault.AGENT])
@pytest.mark.parametrize(("output_tokens", "is_read"), [(None, False), (0, False), (40, True)])
def test_a_note_is_read_only_if_a_model_got_it(fault, output_tokens, is_read):
    loop = Loop(stories=2)
    loop.say("Keep the old flag.")
    loop.finish().fail(fault, has_patch=False, usage=Usage(agent="claude", output_tokens=output_tokens))
    assert [note.read for note in loop.state.inbox.notes] == [is_read]


def overtaken():
    loop = ready()
    loop.say("/ralph also log the total", url="https://example.test/request")
    return merge(loop).fail(Fault.SUPERSEDED)


def test_a_request_that_a_merge_overtakes_gets_one_answer():
    loop = overtaken().wait(60)
    (notice,) = [notice for notice in loop.notices if notice.topic == "answer"]
    text = notice_comment(view(loop), notice)

    assert (loop.status, notice.on_pull) == ("merged", True)
    assert "not in the merge:\n\n- [This request](https://example.test/request)\n" in text
    assert "comment `/ralph` and what you want, or reopen #1" in text
    assert "checked again" not in status_comment(view(loop))


def test_a_commit_that_came_after_the_merge_is_named():
    loop = ready()
    pull = loop.facts.pull
    loop.say("/ralph also log the total")
    loop.finish().see(pull=replace(pull, state="merged"))
    assert loop.notices[-1].values["commit"] == loop.state.head != pull.head


def test_a_merge_that_lacks_nothing_gets_no_comment():
    loop = ready()
    loop.say("/ralph also log the total")
    loop.finish().say("I will merge this tomorrow.")
    assert [notice.topic for notice in merge(loop).notices] == ["ready", "ready"]


def test_the_label_starts_a_follow_up_for_the_overtaken_request():
    loop = on_new_branch(label_again(overtaken()))
    assert (loop.step, loop.state.target.branch, loop.state.labeller) == ("plan", "ralph/issue-1-2", "bob")
    assert pull_title(loop.state, loop.config, False) == "Also log the total"


def test_the_label_starts_a_follow_up_that_reads_the_comments_since_the_merge():
    loop = merged()
    loop.say("It still fails for an empty cart.")
    text = prompt(on_new_branch(label_again(loop)))
    assert "labelled again after the merge" in text and "It still fails for an empty cart." in text


def test_a_label_by_someone_else_or_on_a_closed_issue_starts_no_follow_up():
    assert label_again(merged(), by_writer=False).settle().status == "merged"
    assert label_again(merged()).see(issue_open=False).status == "merged"


def test_a_request_waits_for_the_label():
    loop = merged().see(labelling=None, issue_open=False)
    loop.say("/ralph document it")
    assert loop.wait(60).notices[-1].values == {"answer": "follow_up_needs_label"}
    assert on_new_branch(label_again(loop)).state.follow_up == "document it"


def test_a_pull_request_in_a_merge_queue_gets_no_ticket_until_it_leaves():
    loop = ready()
    assert loop.see(pull=replace(loop.facts.pull, in_merge_queue=True)).status == "ready"
    loop.say("/ralph also log the total")
    assert (loop.status, loop.step, loop.notices[-1].on_pull) == ("needs_help: merge_queue", None, True)

    assert loop.see(pull=replace(loop.facts.pull, in_merge_queue=False)).step == "feedback"
