"""The crash matrix for keeping and deleting a lesson, replying to a command, and rewriting the report's issue."""

import random

import pytest

from ralph_bot.loop.model.lesson import Lesson
from ralph_bot.loop.model.ticket import Note
from ralph_bot.store.git_ref import state_ref, summary_of, write_state
from ralph_bot.store.repo_record import REPO_REF, read_record
from tests.released.test_format_1 import FIXTURES
from tests.rig.stored import restore
from tests.scenarios.test_crash_matrix import COMMIT, FAULTS, IS_WHOLE, Saboteur

WRITES = 14
CASES = [(fault, write) for write in range(1, WRITES + 1) for fault in FAULTS]
RULES = ("Keep money in whole cents.", "Never log a card number.")


def ready_with_lessons(github):
    """A stored loop saves each case the runs that lead up to the merge."""
    issue, objects = restore(github, FIXTURES / "ready"), github.repo.storage.objects
    github.delivers_events = False
    pinned = github.open_issue("Our words.", labels=())
    github.configure(f"report_issue = {pinned.number}")
    state, text = issue.state, " ".join(RULES)
    key = f"comment-{issue.pull_request.comment(text).text.id}"
    state.inbox.notes.append(Note(key=key, author="alice", text=text, read=True))
    state.proposed_lessons = [Lesson(text=r, author="alice", note=key, url="", paths=["US-001.txt"]) for r in RULES]
    summary = summary_of(state, github.site.now(), acted=True)
    objects.git("update-ref", state_ref(1), write_state(objects, state, {}, None, "ready", summary))
    github.repo.refs, github.delivers_events = objects.refs(), True
    return issue, pinned


def play(github, issue, pinned):
    issue.pull_request.merge()
    github.run_until_idle(sweeps=8, may_fail=True)
    assert pinned.body.startswith("Our words.") and pinned.body.count("| Merged | 1 |") == 1
    pinned.comment("/ralph forget lesson 1\n/ralph report")
    github.run_until_idle(sweeps=8, may_fail=True)

    record = read_record(github.repo.storage.git("log", "-1", "--format=%B", REPO_REF))
    assert ([(lesson.number, lesson.text) for lesson in record.lessons], record.last_lesson) == ([(2, RULES[1])], 2)
    forgotten, report = pinned.hear().split("\n---\n")
    assert forgotten == "Lesson 1 is deleted." and "| Merged | 1 |" in report
    assert (issue.status, github.repo.workflows["ralph-sweep.yml"]) == ("merged", False)


@pytest.mark.parametrize(("fault", "write"), CASES if IS_WHOLE else random.Random(COMMIT).sample(CASES, 1))
def test_every_fault_ends_in_the_same_place(github, fault, write):
    issue, pinned = ready_with_lessons(github)
    saboteur = Saboteur(github, fault, write)
    play(github, issue, pinned)
    assert saboteur.struck


@pytest.mark.skipif(not IS_WHOLE, reason="Part of make crash-matrix.")
def test_the_matrix_covers_every_write(github):
    issue, pinned = ready_with_lessons(github)
    saboteur = Saboteur(github)
    play(github, issue, pinned)
    assert saboteur.writes == WRITES, "Update WRITES."
