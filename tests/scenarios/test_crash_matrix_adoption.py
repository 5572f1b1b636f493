"""`steer` is killed around each write that adopts a fork, reviews one or starts a follow-up, and each reply is lost."""

import random

import pytest

from tests.rig.agent import plans
from tests.rig.github import ONE_STORY
from tests.scenarios.test_crash_matrix import COMMIT, FAULTS, IS_WHOLE, Saboteur
from tests.scenarios.test_requested_review import asked_to_review, reviews

pytestmark = pytest.mark.usefixtures("without_review")


def cases(writes):
    """The writes up to the loop's first dispatch and what shows it. Later ones are those of any loop."""
    every = [(fault, write) for write in range(1, writes + 1) for fault in FAULTS]
    return every if IS_WHOLE else random.Random(COMMIT).sample(every, 1)


@pytest.mark.parametrize(("fault", "write"), cases(11))
@pytest.mark.comments("ready", "fork")
def test_a_fork_is_adopted_once(github, agent, fault, write):
    theirs = github.open_pull("patch-1", {"fix.txt": "1"}, "Fix it", by="mallory", fork="mallory/app")
    theirs.comment("/ralph add a test")
    saboteur = Saboteur(github, fault, write)

    github.run_until_idle(sweeps=8, may_fail=True)

    assert saboteur.struck
    assert (theirs.status, agent.calls, len(theirs.pull_requests)) == ("ready", ["feedback"], 1)
    assert theirs.commits == ["Fix it", "Address review feedback"]


@pytest.mark.parametrize(("fault", "write"), cases(11))
@pytest.mark.comments("finding")
def test_a_requested_review_is_posted_once(github, agent, fault, write):
    theirs = asked_to_review(github, agent, by="mallory", fork="mallory/app")
    saboteur = Saboteur(github, fault, write)

    github.run_until_idle(sweeps=8, may_fail=True)

    assert saboteur.struck
    assert (theirs.status, agent.calls, theirs.raw.labels, theirs.head) == ("stopped: reviewed", ["review"], [], None)
    assert (len(theirs.raw.pull.reviews), len(reviews(theirs)), len(theirs.raw.pull.threads)) == (1, 1, 1)


@pytest.mark.parametrize(("fault", "write"), cases(8))
@pytest.mark.comments("ready", "follow", "ready")
def test_a_follow_up_is_started_once(github, agent, fault, write):
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle()
    first = issue.pull_request
    first.merge()
    github.run_until_idle()
    agent.always("plan", plans("More"))
    first.comment("/ralph do more")
    saboteur = Saboteur(github, fault, write)

    github.run_until_idle(sweeps=8, may_fail=True)

    assert saboteur.struck
    assert (issue.status, issue.branch, agent.calls) == (
        "ready",
        "ralph/issue-1-2",
        ["story US-001", "plan", "story P-1"],
    )
