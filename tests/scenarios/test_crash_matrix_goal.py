"""The crash matrix for a measured goal: its first measurement, a change that gains nothing, and one that meets it."""

import random

import pytest

from tests.scenarios.test_crash_matrix import COMMIT, FAULTS, IS_WHOLE, Saboteur

WRITES = 38
CASES = [(fault, write) for write in range(1, WRITES + 1) for fault in FAULTS]


def play(github, agent, fault=None, write=None):
    github.runner.env["RALPH_REVIEW"] = "false"
    github.push({"a.js": "old\n"})
    agent.once("story", "echo more >> a.js")
    agent.always("story", "sed -i s/old/new/ a.js")
    saboteur = Saboteur(github, fault, write)
    issue = github.open_issue("Remaining: `grep -lw old *.js`")
    github.run_until_idle(sweeps=8, may_fail=True)

    assert (issue.status, len(agent.calls), issue.state.goal.history) == ("ready", 2, [1, 0])
    assert github.repo.storage.git("log", "--format=%H", f"main..{issue.state.target.branch}") == issue.state.head
    assert issue.hear().count("is ready for review") == 1 and "Closes #1" in issue.pull_request.body
    return saboteur


@pytest.mark.parametrize(("fault", "write"), CASES if IS_WHOLE else random.Random(COMMIT).sample(CASES, 1))
def test_every_fault_ends_in_the_same_place(github, agent, fault, write):
    assert play(github, agent, fault, write).struck


@pytest.mark.skipif(not IS_WHOLE, reason="Part of make crash-matrix.")
def test_the_matrix_covers_every_write(github, agent):
    assert play(github, agent).writes == WRITES, "Update WRITES."
