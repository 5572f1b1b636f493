"""Independent stories, each in its own workflow run."""

import pytest

from tests.rig.agent import says
from tests.rig.github import independent_stories

DONE = says(outcome="done")
# Each story's number must differ from the others'.
GATE = 'test -z "$(cat *.port | sort | uniq -d)" || { echo error: a port is used twice; exit 1; }'


@pytest.mark.comments("ready")
def test_two_stories_that_pass_alone_and_fail_together(github, agent, tmp_path):
    github.configure("parallel_stories = 2\nreview = false", f"quality_gates.ports = '{GATE}'")
    # Neither agent ends before the other has started, so both work on the same commit.
    meet = (
        f"touch {tmp_path}/$RALPH_STORY_ID; until [ -e {tmp_path}/US-001 -a -e {tmp_path}/US-002 ]; do sleep .1; done"
    )
    for story in ("US-001", "US-002"):
        agent.once("story", meet, f"echo 80 > {story}.port", DONE, story=story)
    agent.always("story", 'grep -q 80 "$RALPH_STORY_ID.port" && echo 81 > "$RALPH_STORY_ID.port"', DONE)
    issue = github.open_issue(independent_stories(2))

    github.run_at_once()
    github.run_until_idle()

    state, git = issue.state, github.repo.storage.git
    first, second = (subject.partition(":")[0] for subject in issue.commits)
    assert (issue.status, issue.pull_request.is_ready) == ("ready", True)
    assert (sorted(agent.calls[:2]), agent.calls[2:]) == (["story US-001", "story US-002"], [f"story {second}"])
    commits = git("rev-list", "--reverse", f"main..{issue.head}").split()
    assert [git("grep", "-h", "", commit, "--", "*.port").split() for commit in commits] == [
        ["80"],
        ["80", "81"] if first == "US-001" else ["81", "80"],
    ]
    assert [(run.story, run.agent_ran, run.failure and run.failure.fault) for run in state.ledger] == [
        (first, True, None),
        (second, True, "superseded"),
        (second, False, "gate"),
        (second, True, None),
    ]
    assert state.stories[second].attempts == 0
    for text in ("error: a port is used twice", f"+++ b/{second}.port", "the branch has had other commits since"):
        assert text in agent.prompts[2]


@pytest.mark.comments("ready")
def test_a_conflict_goes_back_to_the_agent_and_a_question_holds_up_only_its_story(github, agent):
    github.configure("parallel_stories = 3\nreview = false")
    github.push({"list.txt": "top\n1\n2\nbottom\n"})
    agent.once("story", "sed -i s/top/first/ list.txt", DONE, story="US-001")
    agent.once("story", "sed -i s/top/second/ list.txt", DONE, story="US-002")
    agent.once("story", "sed -i 's/first/first second/' list.txt", DONE, story="US-002")
    agent.once("story", says(outcome="question", question="Which word?"), story="US-003")
    agent.once("story", "sed -i s/bottom/third/ list.txt", DONE, story="US-003")
    issue = github.open_issue(independent_stories(3))

    github.run_until(iterations=3)
    assert "Now: running the gates again on finished work." in issue.status_comment
    assert "**US-002** Story 2 · *finished; being verified on the new head*" in issue.status_comment
    assert "**US-003** Story 3 · *waits for your reply*" in issue.status_comment
    assert issue.hear() == (
        "@alice The agent has a question about US-003:\n\n> Which word?\n\n"
        "Reply in a comment. Only this story and those that depend on it wait for you."
    )
    assert "US-002 (another agent is building it; its work is not in your tree)" in agent.prompts[0]

    github.run_until(iterations=1)
    reply = issue.comment("Third.")
    github.run_until_idle()

    assert (issue.status, issue.file("list.txt")) == ("ready", "first second\n1\n2\nthird\n")
    assert issue.commits == ["US-001: Story 1", "US-002: Story 2", "US-003: Story 3"]
    assert [call[-1] for call in agent.calls] == ["1", "2", "3", "2", "3"]
    assert "Its patch is not applied" in agent.prompts[3] and "+second" in agent.prompts[3]
    assert "Third." in agent.prompts[4] and reply.reactions == ["eyes", "rocket"]


@pytest.mark.comments("ready")
def test_a_persons_push_and_a_stop_lose_no_work(github, agent):
    github.configure("parallel_stories = 2\nreview = false")
    issue = github.open_issue(independent_stories(3))
    github.run_until(iterations=1)
    assert "Now: US-002, US-003, each in its own run." in issue.status_comment

    github.push({"by-hand.txt": "mine\n"}, issue.branch)
    github.run_until(iterations=1)
    github.during_next_iteration(lambda: issue.comment("/ralph stop"))
    github.run_until_idle()
    assert (issue.status, issue.state.tickets, len(issue.commits)) == ("stopped: stopped", {}, 2)

    issue.comment("/ralph resume")
    github.run_until_idle()

    assert (issue.status, agent.calls) == ("ready", ["story US-001", "story US-002", "story US-003"])
    assert issue.changed_files == ["US-001.txt", "US-002.txt", "US-003.txt", "by-hand.txt"]
