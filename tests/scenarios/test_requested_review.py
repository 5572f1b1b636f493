"""`/ralph review` on other people's pull requests."""

import pytest

from ralph_bot.fake_github import pulls
from ralph_bot.fake_github.models import Token
from tests.rig.agent import says
from tests.rig.people import PullRequest, steady

pytestmark = pytest.mark.usefixtures("without_review")
FILES = {"app.sh": "echo 2\n", "tests/test_app.sh": '[ "$(sh app.sh)" = 2 ]\n'}
FINDINGS = [
    {"title": "It ignores its argument", "detail": "Use $1.", "path": "app.sh", "line": 1, "reproduce": "false"},
    {"title": "The README is out of date", "path": "README.md", "line": 1},
]


def asked_to_review(github, agent, **options):
    agent.always("review", says(summary="It prints 2.", unmet=FINDINGS, verify="sh tests/test_app.sh"))
    theirs = github.open_pull("patch-1", FILES, "Print 2", "Closes the gap.", **options)
    theirs.comment("/ralph review")
    return theirs


def reviews(theirs):
    return [review for review in theirs.raw.pull.reviews if review.body.startswith("<!-- ralph:review-")]


@pytest.mark.comments("finding", "thread", "ready")
def test_a_pull_request_is_reviewed_and_adopted_only_to_fix_a_finding(github, agent):
    github.push({"app.sh": "echo 1\n"})
    theirs = asked_to_review(github, agent)
    pull, head = PullRequest(github, theirs.raw), theirs.raw.pull.head
    github.run_until_idle()

    (review,), (thread,) = reviews(theirs), pull.threads
    assert (review.state, thread.path, thread.line) == ("COMMENTED", "app.sh", 1)
    assert steady(github, review.body.partition("\n")[2]).split("\n\n") == [
        "Ralph's agent reviewed COMMIT and has 2 findings.",
        "> It prints 2.",
        "**Proof: proven.** Failed without the change and passed with it: `tests/test_app.sh`. "
        "Ralph ran `sh tests/test_app.sh`.",
        "`README.md:1`: **The README is out of date**",
        "<sub>To have a finding fixed, reply `/ralph fix this` under it. Ralph then adopts this pull request. "
        "`/ralph review` reviews a newer commit.</sub>",
    ]
    assert "Closes the gap." in agent.prompts[0]
    assert (theirs.head, theirs.raw.labels, len(theirs.raw.comments)) == (head, [], 1)

    pull.reply(thread, "/ralph fix this")
    github.run_until_idle()

    assert (theirs.status, agent.calls, len(reviews(theirs))) == ("ready", ["review", "feedback"], 1)
    assert theirs.commits == ["Print 2", "Address review feedback"]
    assert "**It ignores its argument (reproduced)**" in agent.prompts[1]


@pytest.mark.comments("finding", "answer", "fork", "thread", "ready")
def test_a_fork_is_reviewed_with_no_branch_and_an_outsider_cannot_ask(github, agent):
    theirs = asked_to_review(github, agent, by="mallory", fork="mallory/app")
    github.run_until(lambda: reviews(theirs))
    theirs.comment("/ralph review", by="mallory")
    github.run_until_idle()

    assert (agent.calls, theirs.head, theirs.raw.labels) == (["review"], None, [])
    assert "then comment `/ralph status`" in reviews(theirs)[0].body

    PullRequest(github, theirs.raw).reply(theirs.raw.pull.threads[0], "/ralph fix this")
    theirs.comment("/ralph status")
    github.run_until_idle()
    assert (theirs.status, theirs.commits) == ("ready", ["Print 2", "Address review feedback"])


def refused_and_doubled(github, agent):
    theirs = asked_to_review(github, agent)
    # The base gains the same commit, so GitHub's diff no longer has the finding's line.
    github.during_next_iteration(lambda: github.set_branch("main", theirs.raw.pull.head))
    github.run_until(lambda: reviews(theirs))
    (first,) = reviews(theirs)
    with github.acting():
        pulls.review(github.repo, Token(first.author), theirs.number, "COMMENT", first.body, [])
    github.wake(theirs)
    github.run_until_idle()
    return theirs


def test_a_refused_line_goes_into_the_body_and_a_second_copy_of_the_review_is_emptied(github, agent):
    pull = refused_and_doubled(github, agent).raw.pull
    assert ("`app.sh:1`: **It ignores" in pull.reviews[0].body, pull.threads) == (True, [])
    assert pull.reviews[1].body == "See the review above."
