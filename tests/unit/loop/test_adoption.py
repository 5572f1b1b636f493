"""The rules for adopted pull requests, for requests that start no loop, and for follow-ups."""

from dataclasses import replace
from datetime import timedelta

from ralph_bot.loop.model.facts import Labelling, OtherPull, Pull
from ralph_bot.loop.rules.new_loop import needs_label, refusals
from ralph_bot.text.messages.comments import notice_comment, status_comment
from ralph_bot.text.messages.commits import pull_title
from ralph_bot.text.messages.pull import pull_body
from ralph_bot.text.messages.view import LoopView
from ralph_bot.text.prompts.builder import Material, build_prompt
from tests.rig.engine import START, Loop

THEIRS = OtherPull("feature", "main", "theirs")


def adopted():
    return Loop(None, facts={"other_pull": THEIRS, "branch_head": "theirs", "pull": Pull(1, "open", "theirs")})


def merge(loop):
    return loop.see(pull=replace(loop.facts.pull, state="merged"))


def merged(**config):
    loop = Loop(1, review=False, **config)
    loop.say("/ralph approve")
    loop.run_out()
    # Facts that name their branch make the rules wait for those of the follow-up's.
    return merge(loop.see(branch=loop.state.target.branch))


def on_new_branch(loop):
    return loop.settle().see(branch=loop.state.target.branch, branch_head=None, pull=None)


def view(loop):
    return LoopView(loop.state, loop.config, pull=loop.facts.pull and loop.facts.pull.number)


def test_labelling_a_closed_adopted_pull_request_again_does_not_make_ralph_forget_it():
    loop = adopted().see(issue_open=False, pull=Pull(1, "closed", "theirs"), branch_head=None)
    assert "This pull request was closed." in status_comment(view(loop))
    loop.see(labelling=Labelling("label-2", "alice", loop.now, True))
    assert loop.see(issue_open=True, pull=Pull(1, "open", "theirs"), branch_head="theirs").status == "ready"
    assert merge(loop).status == "merged"


def test_nobody_is_told_to_delete_an_adopted_branch():
    loop = adopted()
    loop.say("/ralph base release")
    assert "Change it with **Edit**" in notice_comment(view(loop), loop.notices[-1])


def test_a_refused_request_does_not_bring_the_label_back_and_a_new_one_gets_a_reply():
    loop = adopted()
    loop.write("/ralph fix this")
    facts = replace(loop.facts, other_pull=replace(THEIRS, is_protected=True))
    posted = {refusals(facts)[0].key: (loop.now, 100)}
    unlabelled = replace(facts, posted=posted, labelling=None)
    assert (needs_label(unlabelled, loop.now), refusals(unlabelled)) == (False, [])

    loop.write("/ralph try once more")
    assert needs_label(replace(unlabelled, comments=loop.facts.comments), loop.now)
    for labelled in (facts, replace(facts, labelling=Labelling("label-1", "tina", START, False))):
        posted = {refusals(labelled)[0].key: (loop.now - timedelta(seconds=1), 100)}
        again = replace(labelled, posted=posted, comments=loop.facts.comments)
        [reply] = refusals(again)
        assert reply.key not in posted
        assert refusals(replace(again, posted=posted | {reply.key: (loop.now, 101)}))[0].key in posted


def test_a_request_on_the_merged_pull_request_is_told_where_the_work_goes_on():
    loop = merged()
    loop.write("/ralph document it", on_pull=True)
    loop.decide()
    [notice] = loop.state.outbox.notices
    assert (notice.on_pull, loop.state.target.branch) == (True, "ralph/issue-1")
    assert "reports in #1" in notice_comment(view(loop), notice)
    assert (on_new_branch(loop).step, loop.state.target.branch) == ("plan", "ralph/issue-1-2")


def test_a_follow_up_gets_every_request_and_what_was_written_after_the_first():
    loop = merged()
    for text in ("It is live.", "/ralph document it\n/ralph base release", "In French.", "/ralph test it", "Thanks!"):
        loop.write(text)
    on_new_branch(loop)
    assert [note.text for note in loop.ticket.notes] == ["document it", "In French.", "test it"]
    assert (loop.state.follow_up, loop.state.target.chosen_base) == ("document it\n\ntest it", "release")


def test_a_stop_just_after_the_request_starts_no_agent():
    loop = merged()
    loop.write("/ralph document it")
    loop.write("/ralph stop")
    assert (on_new_branch(loop).status, loop.step) == ("stopped: stopped", None)


def test_editing_a_request_from_before_the_merge_starts_no_follow_up():
    loop = Loop(1, review=False).run_out()
    key = loop.say("/ralph rename it\nIt is to long.")
    merge(loop.run_out()).say("/ralph rename it\nIt is too long.", key=key)
    assert (loop.status, loop.state.merged_pulls) == ("merged", [])


def test_a_question_leaves_the_loop_merged_and_a_later_request_is_the_first_follow_up():
    loop = merged()
    pull = loop.facts.pull
    loop.write("/ralph why did you use a lock?")
    on_new_branch(loop).finish(report={"outcome": "answer", "answer": "It is simpler."})
    assert (loop.status, [notice.topic for notice in loop.notices[-2:]]) == ("merged", ["ready", "answer"])

    loop.see(branch=loop.state.target.branch, pull=pull).write("/ralph use a queue")
    assert (on_new_branch(loop).step, pull_title(loop.state, loop.config, False)) == ("plan", "Use a queue")
    assert ([each.number for each in loop.state.merged_pulls], loop.state.target.branch) == ([2], "ralph/issue-1-2")


def test_a_follow_up_is_not_told_of_the_diffs_offered_before_the_merge():
    loop = merged()
    loop.state.offers = {"abc": [".github/workflows/ci.yml"]}
    loop.write("/ralph also run CI on tags")
    state = on_new_branch(loop).finish().state
    assert "offered already" not in build_prompt(state, state.ticket, loop.config, Material())
    assert "ci.yml" not in pull_body(view(loop.run_out()), "")
    assert loop.state.patches == {"abc"}


def test_each_follow_up_needs_its_own_approval_and_shows_its_own_cost():
    loop = merged(approve_plan=True)
    for branch in ("ralph/issue-1-2", "ralph/issue-1-3"):
        loop.write(f"/ralph more for {branch}")
        assert on_new_branch(loop).finish().status == "awaiting_approval"
        loop.say("/ralph approve")
        assert (loop.run_out().status, loop.state.target.branch) == ("ready", branch)
        assert "for 3 agent runs" in pull_body(view(loop), "")
        merge(loop)


def test_a_request_during_a_question_is_not_dropped_with_it():
    loop = merged()
    loop.write("/ralph why did you use a lock?")
    on_new_branch(loop).say("/ralph and is it fast?")
    loop.finish(report={"outcome": "answer", "answer": "It is simpler."}).say("/ralph use a queue")
    assert [note.text for note in loop.state.ticket.notes if note.is_unread] == ["and is it fast?", "use a queue"]
    assert pull_title(loop.state, loop.config, False) == "Use a queue"


def test_a_request_that_was_sent_to_the_issue_starts_no_second_follow_up():
    loop = merged()
    key = loop.write("/ralph document it", on_pull=True)
    assert loop.see(posted=loop.facts.posted | {f"no-loop-{key}": (loop.now, 99)}).status == "merged"


def test_an_adopted_branch_that_becomes_the_default_one_stops_the_loop():
    loop = adopted()
    assert loop.see(default_branch="feature").status == "stopped: branch_protected"
    assert "`feature` has become the default branch" in notice_comment(view(loop), loop.notices[-1])
    assert loop.see(default_branch="main").status == "ready"
