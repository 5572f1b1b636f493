"""Loops that commit a684459 stored continue to the end. record_format_2.py made the fixtures, which are never changed.

The tests assert only what a user sees, so that they hold for every later format.
"""

import re
import subprocess
import time
from pathlib import Path

import pytest

from ralph_bot.git.command import Git
from tests.rig.laptop import BRANCH, wait_until
from tests.rig.stored import assert_finished, assert_stays_ready_takes_a_request_and_is_merged, restore

FIXTURES = Path(__file__).parent / "format-2"
EDITED = ["README.md", "half.txt", "logo.bin"]
LOGO = b"\0\1\2\xff\r\n"
MEND = "rm broken; echo 2 > US-002.txt"


def assert_has_the_edits(issue):
    assert (issue.file("README.md"), issue.file("half.txt")) == ("# App\nMore\n", "half\n")
    assert issue.repo.storage.objects.file(issue.head, "logo.bin") == LOGO


def test_a_saved_patch_its_failure_and_an_unread_note_reach_the_next_agent(github, agent):
    issue = restore(github, FIXTURES / "saved-patch")
    github.wake(issue)
    github.run_until_idle()
    assert (issue.status, agent.calls) == ("paused: paused", [])
    agent.once("story", MEND)

    issue.comment("/ralph resume")
    github.run_until_idle()

    assert_finished(issue, EDITED)
    assert_has_the_edits(issue)
    assert agent.calls == ["story US-002", "review"]
    for text in ("error: the widget is upside down", "Turn it", "Keep the old flag working.", "+half"):
        assert text in agent.prompts[0]
    assert "**Iteration** 3 of 20" in issue.status_comment


def test_finished_work_is_committed_on_a_persons_push_with_no_new_story_call(github, agent):
    issue = restore(github, FIXTURES / "finished-work")
    github.run_until_idle()

    assert_finished(issue, [*EDITED, "mine.txt"], ["US-001: Story 1", "Change by hand", "US-002: Story 2"])
    assert_has_the_edits(issue)
    assert agent.calls == ["review"]


@pytest.mark.parametrize("is_steered_first", [False, True])
def test_a_dispatched_ticket_starts_from_its_saved_patch(github, agent, is_steered_first):
    """A comment makes `steer` write the state again before the ticket's job reads it."""
    issue = restore(github, FIXTURES / "open-ticket")
    agent.once("story", MEND)
    if is_steered_first:
        issue.comment("Thanks!")
        github.runner.execute(github.repo.runs[-1])

    github.run_until_idle()

    assert_finished(issue, EDITED)
    assert_has_the_edits(issue)
    assert agent.calls == ["story US-002", "review"]
    assert "error: the widget is upside down" in agent.prompts[0] and "+half" in agent.prompts[0]
    assert "**Iteration** 3 of 20" in issue.status_comment


def test_the_next_agent_gets_both_a_patch_that_applies_and_an_earlier_one_that_does_not(github, agent):
    issue = restore(github, FIXTURES / "unapplied-patch")
    agent.once("story", MEND)

    issue.comment("/ralph resume")
    github.run_until_idle()

    assert_finished(issue, ["README.md"])
    assert (issue.file("README.md"), agent.calls) == ("both\n", ["story US-002", "review"])
    for text in ("+both", "+two", "+chapter"):
        assert text in agent.prompts[0]


def test_the_posted_command_applies_an_offered_diff_after_the_loop_has_gone_on(github, agent, tmp_path):
    issue, workflow = restore(github, FIXTURES / "offer"), ".github/workflows/ci.yml"
    (command,) = re.findall(r"(?m)^git fetch .*git cat-file blob FETCH_HEAD:\S+\.patch .*", issue.notices[0])

    github.run_until_idle()

    assert_finished(issue)
    assert agent.calls == ["story US-002", "review"]
    assert f"for you to apply: `{workflow}`." in issue.pull_request.body
    origin, clone = github.repo.storage.git("rev-parse", "--absolute-git-dir"), tmp_path / "clone"
    subprocess.run(["git", "clone", "-q", "-b", issue.branch, origin, clone], env=github.plain_env, check=True)
    subprocess.run(["sh", "-c", command], cwd=clone, env=github.plain_env, check=True)
    assert (clone / workflow).read_text() == "on: pull_request\n"


def test_a_ready_pull_request_stays_ready_takes_a_request_and_is_merged(github, agent):
    assert_stays_ready_takes_a_request_and_is_merged(restore(github, FIXTURES / "ready"), agent)


def restore_checkout(laptop, name):
    """Make the checkout what it was when the fixture was recorded: its refs, files, index, HEAD and records."""
    fixture, git_dir = FIXTURES / name, laptop.path / ".git"
    Git(laptop.path)("fast-import", "--quiet", "--force", stdin=(fixture / "refs.fast-export").read_bytes())
    laptop.git("read-tree", "--reset", "-u", "refs/recorded/files")
    laptop.git("read-tree", "--reset", "refs/recorded/index")
    for ref in laptop.git("for-each-ref", "--format=%(refname)", "refs/recorded").split():
        laptop.git("update-ref", "-d", ref)
    for path in filter(Path.is_file, (fixture / "HEAD", *fixture.glob("ralph/**/*"))):
        (copy := git_dir / path.relative_to(fixture)).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(path.read_bytes().replace(b"/home/tester", bytes(laptop.home)))
    # This file's time is when the run ended. What a test does next must be clearly later, to count as the person's.
    (alive := git_dir / "ralph/alive").touch()
    wait_until(lambda: time.time() > alive.stat().st_mtime + 0.5)


def run_to_the_end(laptop, agent):
    output = laptop.expect(0, "run", "--agent-command", agent.command)
    assert f"Complete on {BRANCH}: 2 of 2 stories pass" in output
    assert (laptop.branch, laptop.ticks, laptop.uncommitted) == (BRANCH, [True, True], [])
    assert (laptop.read("README.md"), laptop.read("half.txt")) == ("Widgets\nMore\n", "half\n")
    assert (laptop.path / "logo.bin").read_bytes() == LOGO
    return output


@pytest.mark.parametrize("command", [("status",), ("run", "--dry-run"), ()])
def test_a_local_loop_continues_from_its_saved_patch(laptop, agent, command):
    """A command that only reads the record, given first, changes nothing about that."""
    restore_checkout(laptop, "local-saved-patch")
    if command:
        assert "US-2" in laptop.expect(0, *command)
    agent.once("story", "echo mended > widget.txt")

    output = run_to_the_end(laptop, agent)

    assert (laptop.subjects, agent.calls) == (["US-1: One", "US-2: Two"], ["story US-2", "review"])
    assert "the widget is cracked" in agent.prompts[0] and "+half" in agent.prompts[0]
    assert "3 iterations" in output and "story US-2: failed" in laptop.read("progress.txt")


def test_finished_local_work_and_an_uncommitted_plan_are_committed_with_no_new_call_for_that_story(laptop, agent):
    restore_checkout(laptop, "local-finished-work")
    assert (laptop.branch, laptop.subjects, laptop.uncommitted) == (BRANCH, [], ["prd.json"])

    run_to_the_end(laptop, agent)

    assert (laptop.subjects, agent.calls) == (["US-1: One", "US-2: Two"], ["story US-2", "review"])
    assert laptop.git("diff", "--name-only", "main", "HEAD^").split() == [*EDITED, "prd.json", "progress.txt"]


def test_both_stories_of_an_interrupted_parallel_run_continue_from_their_partial_work(laptop, agent):
    restore_checkout(laptop, "local-parallel")

    run_to_the_end(laptop, agent)

    assert sorted(laptop.subjects) == ["US-1: Story 1", "US-2: Story 2"]
    assert sorted(agent.calls) == ["review", "story US-1", "story US-2"]
    assert laptop.git("log", "--format=%s", "--", "half.txt") == "US-1: Story 1"
    assert laptop.git("log", "--format=%s", "--", "other.txt") == "US-2: Story 2"


def test_the_finished_work_of_a_killed_run_outlasts_a_persons_cleanup(laptop, agent):
    restore_checkout(laptop, "local-killed")
    assert (laptop.branch, laptop.uncommitted) == ("", EDITED)
    laptop.git("reset", "--hard")
    laptop.git("clean", "-fd")
    laptop.git("switch", BRANCH)
    assert laptop.uncommitted == []

    run_to_the_end(laptop, agent)

    assert (laptop.subjects, agent.calls) == (["US-1: One", "US-2: Two"], ["review"])
