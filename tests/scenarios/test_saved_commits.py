"""On GitHub: a change that git refuses, large saved work, and conflicts that have no markers."""

import pytest

from ralph_bot.store.git_ref import state_ref
from tests.rig.agent import says
from tests.rig.github import ONE_STORY, independent_stories

pytestmark = [pytest.mark.usefixtures("without_review"), pytest.mark.comments("ready")]
DONE = says(outcome="done")


def test_an_attempt_that_failed_the_gate_is_not_committed_when_git_refuses_the_next(github, agent):
    github.push({".gitattributes": "*.rc working-tree-encoding=UTF-16\n"})
    agent.once("story", "echo cracked > broken", "echo one > one.txt", DONE)
    agent.once("story", "rm broken", "echo two > two.txt", "echo saved as UTF-8 > wide.rc", DONE)
    agent.once("story", "rm wide.rc", DONE)

    issue = github.open_issue(ONE_STORY)
    github.run_until_idle()

    assert (issue.status, issue.changed_files, len(agent.calls)) == ("ready", ["one.txt", "two.txt"], 3)
    assert "Git cannot add the change." in agent.prompts[2] and "BOM is required" in agent.prompts[2]


def test_a_large_file_that_finishes_second_is_saved_as_a_commit_that_anyone_can_take(github, agent):
    github.configure("parallel_stories = 2")
    agent.once("story", "head -c 17000000 /dev/urandom > asset.bin", DONE, story="US-002")
    issue = github.open_issue(independent_stories(2))
    github.run_until(iterations=2)
    objects, (saved,) = github.repo.storage.objects, issue.state.saved_commits
    assert objects.descends(github.repo.refs[state_ref(1)], saved)
    assert objects.files_under(saved) == ["asset.bin"]

    github.run_until_idle()

    assert (issue.status, len(agent.calls)) == ("ready", 2)
    assert objects.resolve(f"{issue.head}:asset.bin") == objects.resolve(f"{saved}:asset.bin")


def test_two_stories_that_make_the_same_change_both_pass(github, agent):
    github.configure("parallel_stories = 2")
    agent.always("story", "echo fixed > same.txt", DONE)

    issue = github.open_issue(independent_stories(2))
    github.run_until_idle()

    assert (issue.status, issue.commits, len(agent.calls)) == ("ready", ["US-001: Story 1", "US-002: Story 2"], 2)


@pytest.mark.comments("ready", "ready")
@pytest.mark.parametrize(
    ("story", "on_base"),
    [("printf '\\0ours' > logo.png", "\0theirs"), ("rm logo.png", "\0theirs"), ("printf '\\0ours' > logo.png", None)],
    ids=["both changed it", "the branch deleted it", "the base deleted it"],
)
def test_a_conflict_with_no_markers_is_asked_about_and_the_choice_is_shown(github, agent, story, on_base):
    github.repo.workflows["ralph-base.yml"] = False
    github.push({"logo.png": "\0old", "list.txt": "old\n"})
    agent.once("story", story, "echo ours > list.txt", DONE)
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle()
    issue.hear()
    agent.once("merge", "echo both > list.txt", DONE)

    github.push({"logo.png": on_base, "list.txt": "theirs\n"})
    github.run_until_idle()

    assert (issue.status, agent.calls[1:]) == ("needs_help: conflict", ["merge"])
    assert "Git cannot merge `logo.png`, and the agent did not say which version to keep." in issue.hear()
    assert "- logo.png has no markers" in agent.prompts[1]

    takes_theirs = "git checkout --theirs logo.png || rm logo.png"
    agent.once("merge", takes_theirs, says(outcome="done", choices={"logo.png": "Alice wants the new logo."}))
    issue.comment("/ralph keep the logo of main")
    github.run_until_idle()

    assert (issue.status, issue.file("list.txt"), "logo.png" in issue.changed_files) == ("ready", "both\n", False)
    outcome = "It now has the base's version" if on_base else "It is deleted"
    assert f"{outcome}. The agent's reason: Alice wants the new logo." in issue.pull_request.body.replace("\\", "")
