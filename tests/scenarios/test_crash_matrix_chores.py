"""The crash matrix for a chore, whose goal is measured and whose issue is opened: exactly once."""

import random

import pytest

from tests.rig.chores import SWEEP, opened, tick
from tests.scenarios.test_chores import WAITING
from tests.scenarios.test_crash_matrix import COMMIT, FAULTS, IS_WHOLE, Saboteur

# The writes up to the first state of the issue's loop. Those after it are like any other loop's.
WRITES = 13
CASES = [(fault, write) for write in range(1, WRITES + 1) for fault in FAULTS]
pytestmark = pytest.mark.comments("plan")


def play(github, agent):
    github.configure(f'{WAITING}done_when = "false"')
    tick(github)
    github.run_until_idle(sweeps=8, may_fail=True)

    (issue,) = opened(github)
    assert (issue.status, issue.state.goal.lines.done_when, agent.calls) == ("awaiting_approval", "false", [])
    assert [ref for ref in github.repo.refs if "/state/" in ref] == ["refs/ralph/state/issue-1"]
    assert (github.iterations, github.repo.workflows[SWEEP]) == (1, False)


@pytest.mark.parametrize(("fault", "write"), CASES if IS_WHOLE else random.Random(COMMIT).sample(CASES, 1))
def test_every_fault_ends_in_the_same_place(github, agent, fault, write):
    saboteur = Saboteur(github, fault, write)
    play(github, agent)
    assert saboteur.struck


@pytest.mark.skipif(not IS_WHOLE, reason="Part of make crash-matrix.")
def test_the_matrix_covers_every_write(github, agent):
    saboteur, before = Saboteur(github), []
    github.site.after.append(
        lambda _: None if "refs/ralph/state/issue-1" in github.repo.refs else before.append(saboteur.writes)
    )
    play(github, agent)
    assert max(before) + 1 == WRITES, "Update WRITES."
