"""Ralph does not pay an agent for what no agent can fix."""

import pytest

from tests.rig.github import ONE_STORY

pytestmark = pytest.mark.usefixtures("without_review")


@pytest.mark.comments("ready")
def test_a_gate_that_is_slower_than_its_timeout_costs_one_call(github, agent):
    gate = "[quality_gates.test]\ncmd = 'echo error $RANDOM; sleep 0.5'\n"
    github.configure(gates=f"{gate}timeout = 0.2")
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle()
    message = issue.hear()
    assert "The gate `test` times out with and without the agent's change" in message
    assert "Raise its `timeout`" in message and "The work is saved" in message

    github.configure(gates=gate)
    issue.comment("/ralph resume")
    github.run_until_idle()
    assert (issue.status, agent.calls) == ("ready", ["story US-001"])


@pytest.mark.parametrize(
    "change", ["ln -s $CALL secret/$CALL.txt", "seq 30$CALL > long.txt", "git init -q sub; touch sub/a"]
)
def test_the_same_refusal_twice_asks_a_person(github, agent, change):
    github.configure('protected_paths = ["secret/"]\nmax_changed_lines = 100')
    agent.always("story", "mkdir -p secret", change)
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle()
    assert (issue.status, agent.calls) == ("needs_help: change_refused", ["story US-001"] * 2)
    assert "refused the agent's change twice" in issue.hear()

    issue.comment("/ralph resume")
    github.run_until_idle()
    assert agent.calls == ["story US-001"] * 3 and "`/ralph skip US-001`" in issue.hear()


@pytest.mark.comments("ready")
def test_a_flaky_gate_is_run_again_and_reported(github, agent, tmp_path):
    github.configure(gates=f"quality_gates.test = 'test -e {tmp_path}/ran || {{ touch {tmp_path}/ran; false; }}'")
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle()

    assert (issue.status, agent.calls) == ("ready", ["story US-001"])
    assert "✅ test (flaky)" in issue.status_comment
    assert "Flaky gates, which failed and then passed on the same files: test." in issue.pull_request.body
