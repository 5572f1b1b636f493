"""Independent stories, each in its own workflow run."""

import pytest

from ralph_bot.fake_github import runs
from tests.rig.agent import plans, says
from tests.rig.github import independent_stories
from tests.rig.server import by_webhook, errors, wait_for
from tests.scenarios.test_repo_limits import start_a_new_day

DONE = says(outcome="done")
# Each story's number must differ from the others'.
GATE = 'test -z "$(cat *.port | sort | uniq -d)" || { echo error: a port is used twice; exit 1; }'


def ticket_runs(github):
    return [run for run in github.repo.runs if "ticket" in run.inputs]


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
    assert [git("grep", "-h", "^8[01]$", commit).split() for commit in commits] == [
        ["80"],
        ["80", "81"] if first == "US-001" else ["81", "80"],
    ]
    assert [(run.story, run.agent_ran, run.failure and run.failure.fault) for run in state.ledger] == [
        (first, True, None),
        (second, True, "out_of_turn"),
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
    agent.once("story", "git checkout -q HEAD list.txt; sed -i 's/first/first second/' list.txt", DONE, story="US-002")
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
    assert "with conflicts" in agent.prompts[3] and "+second" in agent.prompts[3]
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


def test_a_stop_cancels_every_run(github, agent):
    github.configure("parallel_stories = 3")
    issue = github.open_issue(independent_stories(3))
    github.run_next()

    issue.comment("/ralph stop")
    github.runner.execute(github.repo.runs[-1])

    assert [run.conclusion for run in ticket_runs(github)] == ["cancelled"] * 3
    assert (issue.status, issue.state.tickets, agent.calls) == ("stopped: stopped", {}, [])


def test_one_steer_takes_in_every_result_that_has_arrived_and_replaces_a_lost_run(github, agent):
    github.configure("parallel_stories = 4")
    issue = github.open_issue(independent_stories(4))
    github.run_next()
    lost, *others = ticket_runs(github)
    runs.finish(github.repo, lost, "failure")
    for run in others:
        github.runner.work(run)
        runs.finish(github.repo, run, "failure")
    github.site.traffic.clear()

    github.runner.execute(github.wake(issue))

    tickets = [(ticket.story, ticket.is_integration) for ticket in issue.state.tickets.values()]
    assert (issue.commits, tickets) == (["US-002: Story 2"], [("US-001", False), ("US-003", True)])
    assert "**US-004** Story 4 · *finished; waits to be verified on the new head*" in issue.status_comment
    assert sum(exchange.path.endswith("/zip") for exchange in github.site.traffic) == 3


@pytest.mark.comments("ready")
def test_a_replan_waits_for_the_running_stories_and_a_note_reaches_the_planner(github, agent):
    github.configure("parallel_stories = 2\nreview = false")
    agent.once("plan", plans("Instead"))
    issue = github.open_issue(independent_stories(3))
    github.run_next()

    issue.comment("/ralph replan\n\nDrop the third story.")
    github.run_until_idle()

    assert agent.calls[:4] == ["story US-001", "story US-002", "plan", "story P-1"]
    assert "Drop the third story." in agent.prompts[2]
    assert (issue.status, issue.commits[:3]) == ("ready", ["US-001: Story 1", "US-002: Story 2", "P-1: Instead"])


@pytest.mark.comments("ready")
def test_the_planner_says_which_stories_run_together(github, agent):
    github.configure("parallel_stories = 4\nreview = false")
    needs = [([], ["a.py"]), ([], ["b.py"]), ([], ["a.py"]), (["P-2"], ["c.py"])]
    planned = [
        {"id": f"P-{n}", "title": f"Part {n}", "acceptanceCriteria": ["It is there"], "dependsOn": on, "files": files}
        for n, (on, files) in enumerate(needs, 1)
    ]
    agent.once("plan", says(userStories=planned))
    issue = github.open_issue("Please add the feature.")

    github.run_until(iterations=1)
    assert "Now: P-1, P-2, each in its own run." in issue.status_comment

    github.run_until_idle()
    assert (issue.status, len(issue.commits), len(agent.calls)) == ("ready", 4, 5)


def test_racing_loops_with_several_runs_each_keep_to_the_daily_cap(github, paid):
    github.configure("parallel_stories = 2\nmax_cost_usd_per_day = 7\nmax_cost_usd_per_call = 2")
    start_a_new_day(github)
    issues = [github.open_issue(independent_stories(3)) for _ in range(2)]

    github.run_at_once()

    assert paid.charges == [2, 2, 2]
    assert sum(issue.state.cost_usd for issue in issues) == pytest.approx(sum(paid.charges))
    assert {issue.status for issue in issues} == {"paused: cost_per_day"}


@pytest.mark.comments("ready")
def test_the_server_steers_stories_that_run_at_once(github, agent, request):
    github.configure("parallel_stories = 2\nreview = false")
    deployment = by_webhook(github, request)
    github.add_ci()

    with github.running_at_once():
        issue = github.open_issue(independent_stories(2))
        wait_for(lambda: "ralph:ready" in issue.raw.labels, explain=lambda: errors(deployment.server))
    wait_for(lambda: deployment.is_idle)

    assert sorted(agent.calls) == ["story US-001", "story US-002"]
    assert sorted(issue.commits) == ["US-001: Story 1", "US-002: Story 2"]
    assert (len(ticket_runs(github)), errors(deployment.server)) == (3, [])


@pytest.mark.comments("halt")
def test_a_bad_width_during_a_loop_is_not_reported_as_a_lack_of_gates(github):
    github.configure("parallel_stories = 2")
    issue = github.open_issue(independent_stories(2))
    github.run_next()

    github.configure("parallel_stories = 0")
    github.runner.execute(github.wake(issue))

    assert "`parallel_stories` is 0" in issue.status_comment
    assert "none are configured" not in issue.status_comment and "**Budget**" not in issue.status_comment
