"""The crash matrix with two open tickets, of which the second finds that the head has moved."""

import random

import pytest

from tests.rig.github import independent_stories
from tests.scenarios.test_crash_matrix import COMMIT, FAULTS, IS_WHOLE, Saboteur

WRITES = 41
CASES = [(fault, write) for write in range(1, WRITES + 1) for fault in FAULTS]
SAMPLE = random.Random(COMMIT).sample(CASES, 1)


def play(github, agent):
    github.configure("parallel_stories = 2\nreview = false")
    issue = github.open_issue(independent_stories(2))
    github.run_until_idle(sweeps=8, may_fail=True)

    (pull,) = issue.pull_requests
    state = issue.state
    assert (issue.status, pull.is_ready, issue.raw.labels) == ("ready", True, ["ralph", "ralph:ready"])
    # A lost dispatch changes which story comes first.
    assert sorted(agent.calls) == ["story US-001", "story US-002"]
    assert sorted(issue.commits) == ["US-001: Story 1", "US-002: Story 2"]
    assert {path: issue.file(path) for path in issue.changed_files} == {
        "US-001.txt": "US-001\n",
        "US-002.txt": "US-002\n",
    }
    assert [(run.agent_ran, bool(run.commit)) for run in state.ledger] == [(True, True), (True, False), (False, True)]
    assert "Ready for review" in issue.status_comment
    assert (state.work, github.repo.workflows["ralph-sweep.yml"]) == ({}, False)


@pytest.mark.parametrize(("fault", "write"), CASES if IS_WHOLE else SAMPLE)
@pytest.mark.comments("ready")
def test_every_fault_ends_in_the_same_place(github, agent, fault, write):
    saboteur = Saboteur(github, fault, write)
    play(github, agent)
    assert saboteur.struck


@pytest.mark.comments("ready")
@pytest.mark.skipif(not IS_WHOLE, reason="Part of make crash-matrix.")
def test_the_matrix_covers_every_write(github, agent):
    saboteur = Saboteur(github)
    play(github, agent)
    assert saboteur.writes == WRITES, "Update WRITES."
