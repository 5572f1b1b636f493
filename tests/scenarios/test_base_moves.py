"""A pull request says ready only while it can be merged."""

import pytest

from ralph_bot.fake_github import pulls
from tests.rig.agent import says
from tests.rig.github import ONE_STORY
from tests.rig.server import by_webhook, errors, wait_for

pytestmark = pytest.mark.usefixtures("without_review")
BASE = "ralph-base.yml"


def says_ready(issue):
    return "ralph:ready" in issue.raw.labels


def can_merge(issue):
    return not pulls.conflicts(issue.repo, issue.pull_request.raw.pull)


def merge_one_after_another(github, agent, count, sharing):
    """All change the changelog, and the three in `sharing` also one line of code. No scheduled sweep ever runs."""
    github.runner.env |= {"RALPH_MAX_PARALLEL": str(count), "RALPH_CHECKS_POLL": "15"}
    github.push({"CHANGELOG.md": "# Changelog\n\n- Start\n", "code.py": "start\n"})
    for number in range(1, count + 1):
        code = "code.py" if number in sharing else f"own{number}.py"
        agent.once("story", f"echo '- Entry {number}' >> CHANGELOG.md; echo {number} > {code}", says(outcome="done"))
    issues = [github.open_issue(ONE_STORY) for _ in range(count)]
    _, second, third = (issues[number - 1] for number in sharing)
    github.run_until_idle(sweeps=0)
    assert all(map(says_ready, issues))

    for number, issue in enumerate(issues, 1):
        assert says_ready(issue)
        issue.pull_request.merge()
        github.run_until_idle(sweeps=0)

        rest = issues[number:]
        assert all(can_merge(each) for each in rest if says_ready(each))
        assert [each for each in rest if not says_ready(each)] == ([third] if number < sharing[1] else [])
        if number < sharing[1]:
            assert f"It waits until #{second.pull_request.number} is merged" in third.status_comment

    assert agent.calls[count:] == ["merge", "merge"]
    assert all("- code.py" in prompt and "- CHANGELOG.md" not in prompt for prompt in agent.prompts[count:])
    merged = github.repo.storage.objects.file(github.repo.head(), "CHANGELOG.md").decode()
    assert merged == "# Changelog\n\n- Start\n" + "".join(f"- Entry {number}\n" for number in range(1, count + 1))


@pytest.mark.comments(*["ready"] * 6)
def test_four_pull_requests_are_merged_one_after_another_for_two_agent_calls(github, agent):
    merge_one_after_another(github, agent, count=4, sharing=(1, 2, 3))


@pytest.mark.comments("ready", "ready")
def test_a_push_to_the_base_starts_only_what_it_must(github, agent):
    github.repo.workflows[BASE] = False
    github.add_ci()
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle()

    def runs_after(files):
        before = len(github.repo.runs)
        github.push(files)
        github.run_until_idle(sweeps=0)
        return [run.workflow for run in github.repo.runs[before:]]

    head = issue.head
    assert runs_after({"other.txt": "new\n"}) == [BASE, "ralph-sweep.yml"]
    assert (issue.head, says_ready(issue)) == (head, True)

    assert runs_after({"US-001.txt": "theirs\n"}).count("ci.yml") == 1
    github.run_until_idle()
    assert (says_ready(issue), can_merge(issue), agent.calls) == (True, True, ["story US-001", "merge"])

    issue.pull_request.merge()
    github.run_until_idle(sweeps=0)
    assert runs_after({"later.txt": "new\n"}) == []


@pytest.mark.comments("ready", "ready")
def test_any_event_on_a_ready_loop_finds_a_conflict_that_no_push_has_reported(github, agent):
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle()
    github.push({"US-001.txt": "theirs\n"})

    issue.comment("Looks good so far.")
    github.run_until_idle(sweeps=0)

    assert (can_merge(issue), agent.calls) == (True, ["story US-001", "merge"])
    github.run_until_idle()
    assert says_ready(issue)


def test_update_merges_the_base_now_and_says_when_there_is_nothing_to_do(github, agent):
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle()
    issue.hear()
    pull = issue.pull_request

    def reply_to(command):
        pull.comment(command)
        github.run_until_idle()
        return pull.hear()

    assert reply_to("/ralph update") == "The branch already has everything that is on `main`."
    github.push({"other.txt": "new\n"})
    assert reply_to("/ralph update") == "" and "is ready for review" in issue.hear()
    assert (issue.commits[1:], agent.calls) == (["Merge main into ralph/issue-1"], ["story US-001"])

    pull.merge()
    pull.comment("/ralph update", by="mallory")
    assert (
        reply_to("/ralph update") == "The pull request was merged. For a follow-up, comment `/ralph` and what you want."
    )
    assert reply_to("/ralph help").startswith("| Comment | Effect |")
    assert reply_to("/ralph thanks") == ""


@pytest.mark.comments("ready")
def test_the_server_hears_of_a_push_to_the_base(github, agent, request):
    github.push({"NEWS": "Start\n"})
    agent.always("story", "echo Ours >> NEWS", says(outcome="done"))
    deployment = by_webhook(github, request)
    issue = github.open_issue(ONE_STORY)
    wait_for(lambda: says_ready(issue) and deployment.is_idle, github.run_next, lambda: errors(deployment.server))

    github.push({"NEWS": "Start\nTheirs\n"})

    wait_for(lambda: len(issue.commits) == 2 and says_ready(issue), github.run_next, lambda: errors(deployment.server))
    assert (issue.file("NEWS"), agent.calls) == ("Start\nTheirs\nOurs\n", ["story US-001"])
