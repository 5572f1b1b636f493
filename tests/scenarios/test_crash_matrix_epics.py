"""The crash matrix for `/ralph each`: labelling and starting a child, and showing its progress on the epic."""

import random

import pytest

from tests.rig.github import ONE_STORY
from tests.scenarios.test_crash_matrix import COMMIT, FAULTS, IS_WHOLE, Saboteur

WRITES = 24
CASES = [(fault, write) for write in range(1, WRITES + 1) for fault in FAULTS]


def play(github):
    """The child waits for a blocker, so no agent runs."""
    github.repo.workflows["ralph-base.yml"] = False
    github.open_issue("Not for Ralph.", labels=())
    child = github.open_issue(f"Blocked by #1\n\n{ONE_STORY}", labels=())
    epic = github.open_issue("- [ ] #2", labels=())
    epic.comment("/ralph each")
    github.run_until_idle(sweeps=8, may_fail=True)

    assert "- [ ] #2 · waits for #1" in epic.status_comment and "blocked by #1" in child.status_comment
    assert (child.state.labeller, child.state.child_of.epic) == ("alice", epic.number)
    assert epic.raw.labels == child.raw.labels == ["ralph", "ralph:queued"]
    assert (github.repo.workflows["ralph-sweep.yml"], github.repo.workflows["ralph-base.yml"]) == (False, True)


@pytest.mark.parametrize(("fault", "write"), CASES if IS_WHOLE else random.Random(COMMIT).sample(CASES, 1))
def test_every_fault_ends_in_the_same_place(github, fault, write):
    saboteur = Saboteur(github, fault, write)
    play(github)
    assert saboteur.struck


@pytest.mark.skipif(not IS_WHOLE, reason="Part of make crash-matrix.")
def test_the_matrix_covers_every_write(github):
    saboteur = Saboteur(github)
    play(github)
    assert saboteur.writes == WRITES, "Update WRITES."
