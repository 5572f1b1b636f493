"""What people say and do has the last word: long discussions, stops, merges and merge queues."""

import pytest

from ralph_bot.fake_github import runs
from ralph_bot.fake_github.models import Token
from tests.rig.github import ONE_STORY

pytestmark = [pytest.mark.usefixtures("without_review", "polling"), pytest.mark.comments("ready")]


def ready_issue(github):
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle()
    assert issue.status == "ready"
    return issue


def test_an_old_discussion_obeys_the_budget_and_the_rest_is_listed_as_not_read(github, agent):
    issue = github.open_issue(ONE_STORY, labels=())
    comments = [issue.comment(f"Remark {number}. {'word ' * 400}") for number in range(450)]
    issue.label()
    github.run_until_idle()

    (prompt,) = agent.prompts
    given = [number for number in range(450) if f"Remark {number}." in prompt]
    assert issue.status == "ready" and len(prompt) < 45_000
    assert given == list(range(435, 450))
    assert given == [number for number, comment in enumerate(comments) if "rocket" in comment.reactions]
    for text in (prompt, issue.status_comment, issue.pull_request.body):
        assert "435 comments were not read." in text


def test_a_line_comment_for_another_person_starts_no_agent(github, agent):
    pull = ready_issue(github).pull_request
    pull.review(comments=[("US-001.txt", 1, "@bob is this the right name?")])
    github.run_until_idle()
    pull.reply(pull.threads[0], "Yes, it matches the others.", by="bob")
    github.run_until_idle()

    assert agent.calls == ["story US-001"]


@pytest.mark.comments("answer", "answer")
def test_pause_all_during_setup_starts_no_agent(github, agent, tmp_path):
    started, go = tmp_path / "started", tmp_path / "go"
    github.configure(f"setup = 'touch {started}; until [ -e {go} ]; do sleep 0.1; done'")
    issue = github.open_issue(ONE_STORY)
    github.run_next()

    with github.while_running(started):
        issue.comment("/ralph pause all")
        try:
            github.run_next()
        finally:
            go.touch()
    github.run_until_idle()
    assert (issue.status, agent.calls, issue.state.iterations) == ("paused: paused_all", [], 0)

    issue.comment("/ralph resume all")
    github.run_until_idle()
    assert (issue.status, agent.calls) == ("ready", ["story US-001"])


def test_cancel_between_the_two_jobs_starts_no_other_agent(github, agent):
    issue = github.open_issue()
    github.during_next_iteration(lambda: runs.cancel(github.repo, Token("alice"), github.repo.runs[-1]))
    github.run_until_idle()
    assert (issue.status, issue.commits, agent.calls) == ("paused: cancelled", ["US-001: Story 1"], ["story US-001"])

    issue.comment("/ralph resume")
    github.run_until_idle()
    assert (issue.status, agent.calls) == ("ready", ["story US-001", "story US-002"])


@pytest.mark.comments("ready")
def test_a_merge_during_a_request_is_answered_and_the_label_starts_a_follow_up(github, agent):
    issue = ready_issue(github)
    first = issue.pull_request
    agent.once("feedback", "echo total > log.txt")
    request = first.comment("/ralph also log the total")
    github.during_next_iteration(first.merge)
    github.run_until_idle()

    assert issue.status == "merged" and "checked again" not in issue.status_comment
    assert f"#issuecomment-{request.text.id})" in first.notices[-1]
    assert "This is not in the merge" in first.hear()

    issue.reopen()
    issue.unlabel()
    issue.label()
    github.run_until_idle()
    assert (issue.status, issue.pull_request.raw.title) == ("ready", "Also log the total")


@pytest.mark.comments("ready")
@pytest.mark.parametrize("is_queued_first", [True, False])
def test_a_request_waits_until_the_pull_request_has_left_the_merge_queue(github, agent, is_queued_first):
    issue = ready_issue(github)
    pull = issue.pull_request
    agent.once("feedback", "echo total > log.txt")
    if is_queued_first:
        pull.queue()
    else:
        github.during_next_iteration(pull.queue)
    pull.comment("/ralph also log the total")
    github.run_until_idle()
    assert (issue.status, agent.calls.count("feedback")) == ("needs_help: merge_queue", 0 if is_queued_first else 1)
    assert "remove it from the queue" in pull.hear()

    pull.queue(False)
    github.run_until_idle(sweeps=0)
    assert (issue.status, agent.calls.count("feedback"), issue.file("log.txt")) == ("ready", 1, "total\n")
