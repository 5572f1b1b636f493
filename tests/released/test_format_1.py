"""Loops that commit a335570 stored continue to the end. record.py made the fixtures, which are never changed."""

import json
import shutil
from pathlib import Path

import pytest

from ralph_bot.fake_github import models
from ralph_bot.git.command import ACTIONS_BOT, Git
from ralph_bot.store.git_ref import state_ref
from tests.rig.stored import assert_finished, assert_stays_ready_takes_a_request_and_is_merged, restore

FIXTURES = Path(__file__).parent / "format-1"


def test_a_dispatched_ticket_is_worked_on(github, agent):
    issue = restore(github, FIXTURES / "open-ticket")
    github.run_until_idle()

    assert_finished(issue)
    assert agent.calls == ["story US-002", "review"]
    assert "**Iteration** 2 of 20" in issue.status_comment


def test_the_result_of_a_run_that_was_under_way_is_published_with_no_new_agent_call(github, agent):
    issue = restore(github, FIXTURES / "run-under-way")
    github.run_until_idle()

    assert_finished(issue)
    assert agent.calls == ["review"]


def test_a_saved_patch_its_failure_and_an_unread_note_reach_the_next_agent(github, agent):
    issue = restore(github, FIXTURES / "saved-patch")
    agent.once("story", "rm broken; echo 2 > US-002.txt")
    issue.comment("/ralph resume")
    github.run_until_idle()

    assert_finished(issue, ["half.txt"])
    for text in ("error: the widget is upside down", "Turn it", "Keep the old flag working.", "story US-001: done"):
        assert text in agent.prompts[0]
    assert "**Iteration** 3 of 20" in issue.status_comment


def test_a_question_waits_for_its_answer_and_is_not_asked_again(github, agent):
    issue = restore(github, FIXTURES / "question")
    github.wake(issue)
    github.run_until_idle()
    assert (issue.status, issue.hear(), agent.calls) == ("needs_help: question", "", [])

    issue.comment("Tabs.")
    github.run_until_idle()

    assert_finished(issue, ["half.txt"])
    assert "You asked: Tabs or spaces?" in agent.prompts[0] and "Tabs." in agent.prompts[0]


def test_a_ready_pull_request_stays_ready_takes_a_request_and_is_merged(github, agent):
    assert_stays_ready_takes_a_request_and_is_merged(restore(github, FIXTURES / "ready"), agent)


def test_ralph_status_shows_a_stored_loop(github, laptop):
    files = {path.name: path.read_bytes() for path in (FIXTURES / "files").iterdir()}
    message, storage = files.pop("message.txt").decode(), github.repo.storage
    storage.git("update-ref", state_ref(1), storage.objects.commit_files(files, None, message, ACTIONS_BOT))
    env = {"RALPH_GITHUB_API_URL": github.site.api_url, "GH_TOKEN": github.site.issue_token(models.Token("alice"))}

    (shown,) = json.loads(laptop.expect(0, "status", "--repo", "acme/app", "--json", "--verbose", **env))

    assert (shown["status"], shown["branch"], shown["title"]) == ("working", "ralph/issue-1", "Add the feature")
    assert shown["current"] == {"step": "story", "story": "US-002"}
    assert (shown["iterations"], shown["unread_notes"]) == (2, 1)
    stories = [(story["standing"], story["attempts"]) for story in shown["stories"]]
    assert stories == [("passed", 0), ("open", 1), ("skipped", 0)]
    released = json.loads(files["state.json"])["ledger"]
    assert with_the_keys_of(released, shown["ledger"]) == released


@pytest.mark.parametrize("command", [("status",), ("run", "--dry-run"), ()])
def test_a_local_loop_continues_from_its_saved_patch(laptop, agent, command):
    """A command that only reads the record, given first, changes nothing about that."""
    Git(laptop.path)("fast-import", "--quiet", "--force", stdin=(FIXTURES / "local/refs.fast-export").read_bytes())
    laptop.git("checkout", "--quiet", "--force", "ralph/widgets")
    (loops := laptop.path / ".git/ralph/loops").mkdir(parents=True)
    shutil.copy(next((FIXTURES / "local").glob("*.json")), loops)
    if command:
        assert "US-2" in laptop.expect(0, *command)
    agent.once("story", "echo mended > widget.txt")

    output = laptop.expect(0, "run", "--agent-command", agent.command)

    assert "Complete on ralph/widgets: 2 of 2 stories pass, 3 iterations" in output
    assert (laptop.subjects, laptop.ticks, laptop.uncommitted) == (["US-1: One", "US-2: Two"], [True, True], [])
    assert laptop.read("half.txt") == "half\n" and "the widget is cracked" in agent.prompts[0]
    assert "story US-2: failed" in laptop.read("progress.txt")
    assert (laptop.status()["branch"], agent.calls) == ("ralph/widgets", ["story US-2", "review"])


def with_the_keys_of(old, new):
    """Return `new` without the fields that later releases have added."""
    if isinstance(old, dict):
        return {key: with_the_keys_of(old[key], new[key]) for key in old}
    return [with_the_keys_of(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new
