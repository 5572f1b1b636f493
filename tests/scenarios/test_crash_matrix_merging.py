"""The crash matrix for the writes that offer a diff, and that bring a ready pull request up to date."""

import random

import pytest

from tests.rig.agent import says
from tests.rig.bench import writes
from tests.rig.github import ONE_STORY
from tests.scenarios.test_crash_matrix import COMMIT, FAULTS, IS_WHOLE, Saboteur

BASE, SWEEP = "ralph-base.yml", "ralph-sweep.yml"


class MergingSaboteur(Saboteur):
    """Leaves out the edits of comments, the reactions and the sweep's switch, which the main matrix covers."""

    def before(self, exchange):
        is_created = exchange.method == "POST" and exchange.path.endswith(("/comments", "/labels", "/dispatches"))
        is_wanted = is_created or BASE in exchange.path or exchange.path.endswith("git-receive-pack")
        return super().before(exchange) if is_wanted else None


def offer(github, agent, sabotage):
    """A story's result offers a workflow, and the loop becomes ready and enables ralph-base.yml."""
    agent.always("story", writes(".github/workflows/ci.yml", "on: push\n"), "touch a.txt", says(outcome="done"))
    issue = github.open_issue(ONE_STORY)
    github.run_next()
    saboteur = sabotage()
    github.run_until_idle(sweeps=8, may_fail=True)

    assert (issue.raw.labels, agent.calls) == (["ralph", "ralph:ready"], ["story US-001"])
    assert (issue.changed_files, sum("apply --3way" in notice for notice in issue.notices)) == (["a.txt"], 1)
    assert (github.repo.workflows[BASE], github.repo.workflows[SWEEP]) == (True, False)
    return saboteur


def update(github, agent, sabotage):
    """A push gives two pull requests a conflict in one file. The second waits until the first has been merged."""
    issues = [github.open_issue(ONE_STORY), github.open_issue(ONE_STORY)]
    github.run_until_idle()
    saboteur = sabotage()
    github.push({"US-001.txt": "theirs\n"})
    for issue, labels in zip(issues, (["ready", "queued"], ["merged", "ready"]), strict=True):
        github.run_until_idle(sweeps=8, may_fail=True)
        assert [each.raw.labels for each in issues] == [["ralph", f"ralph:{label}"] for label in labels]
        assert issue.commits == ["US-001: Story 1", f"Merge main into {issue.branch}"]
        issue.pull_request.merge()
    github.run_until_idle(sweeps=8, may_fail=True)

    assert ([issue.status for issue in issues], agent.calls[2:].count("merge")) == (["merged"] * 2, 2)
    assert (github.repo.workflows[BASE], github.repo.workflows[SWEEP]) == (False, False)
    return saboteur


WRITES = {offer: 10, update: 46}
CASES = [(play, fault, write) for play, count in WRITES.items() for write in range(1, count + 1) for fault in FAULTS]


@pytest.fixture(autouse=True)
def installed(github, agent, without_review):
    github.repo.workflows[BASE] = False
    agent.always("story", "echo story $CALL > US-001.txt", says(outcome="done"))


@pytest.mark.parametrize(("play", "fault", "write"), CASES if IS_WHOLE else random.Random(COMMIT).sample(CASES, 1))
@pytest.mark.comments("offer", *["ready"] * 4)
def test_every_fault_ends_in_the_same_place(github, agent, play, fault, write):
    assert play(github, agent, lambda: MergingSaboteur(github, fault, write)).struck


@pytest.mark.parametrize("play", WRITES)
@pytest.mark.comments("offer", *["ready"] * 4)
@pytest.mark.skipif(not IS_WHOLE, reason="Part of make crash-matrix.")
def test_the_matrix_covers_every_write(github, agent, play):
    saboteur = play(github, agent, lambda: MergingSaboteur(github))
    assert saboteur.writes == WRITES[play], "Update WRITES."
