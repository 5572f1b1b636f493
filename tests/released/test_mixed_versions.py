"""A repository pins its action, so the action and the server can be different releases."""

import json

import pytest
import yaml

from ralph_bot.onboarding.source import Source
from ralph_bot.onboarding.workflows import WorkflowSettings, render_workflows
from ralph_bot.store.git_ref import state_ref
from tests.rig import ROOT, release
from tests.rig.checkout import SOURCE
from tests.rig.github import ONE_STORY
from tests.rig.server import by_webhook, deliver, errors, labelled, wait_for


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return release.files_of(release.FORMAT_1, tmp_path_factory.mktemp("release"))


def formats(issue):
    """Return the format of each state commit, oldest first."""
    storage = issue.repo.storage
    commits = storage.git("rev-list", "--reverse", state_ref(issue.number)).split()
    return [json.loads(storage.objects.file(commit, "state.json"))["format"] for commit in commits]


def test_a_newer_server_writes_no_state_until_the_action_has_been_upgraded(github, agent, old, request, without_review):
    actions = [github.runner.launch, release.launcher(old)]
    github.runner.launch = lambda *arguments: actions[-1](*arguments)
    deployment = by_webhook(github, request)
    github.add_ci()

    def run_until_ready(commits):
        def is_ready():
            return "ralph:ready" in issue.raw.labels and len(issue.commits) == commits and deployment.is_idle

        wait_for(lambda: is_ready() and not github.runner.queued(), github.run_next, lambda: errors(deployment.server))
        assert "is ready for review" in issue.hear()

    issue = github.open_issue(ONE_STORY)
    run_until_ready(commits=1)
    assert set(formats(issue)) == {1}

    runs = len(github.repo.runs)
    deliver(deployment.server, "issues", labelled(github.repo.name))
    wait_for(lambda: deployment.is_idle)
    assert len(github.repo.runs) == runs, "A loop with nothing to do must start no job."

    actions.pop()
    issue.comment("/ralph add a changelog entry")
    run_until_ready(commits=2)
    assert formats(issue) == sorted(formats(issue)) and formats(issue)[-1] == 3

    runs = len(github.repo.runs)
    issue.pull_request.merge()
    wait_for(lambda: "ralph:merged" in issue.raw.labels and deployment.is_idle)
    assert len(github.repo.runs) == runs, "The server steers a loop in its own format by itself."
    assert (agent.calls, errors(deployment.server)) == (["story US-001", "feedback"], [])


def test_events_during_the_job_that_starts_a_loop_start_no_second_job(github, request):
    deployment = by_webhook(github, request)
    issue = github.open_issue(ONE_STORY)
    wait_for(lambda: github.repo.runs and deployment.is_idle)
    github.repo.runs[0].status = "in_progress"

    issue.comment("Keep the old flag working.")
    wait_for(lambda: deployment.is_idle)

    assert len(github.repo.runs) == 1


def test_the_server_says_so_if_it_cannot_start_the_workflow(github, request):
    by_webhook(github, request)
    github.repo.workflows["ralph.yml"] = False

    issue = github.open_issue(ONE_STORY)
    wait_for(lambda: issue.notices)

    assert "Ralph cannot start its workflow" in issue.hear() and issue.state is None


@pytest.mark.parametrize(("migrated", "iterations"), [("after the agent", 2), ("before the job", 3)])
def test_a_loop_survives_an_upgrade_while_an_old_run_is_under_way(
    github, agent, old, without_review, migrated, iterations
):
    new, github.runner.launch = github.runner.launch, release.launcher(old)
    issue = github.open_issue()
    github.run_next()
    old_run = github.runner.queued()

    def comment_with_the_new_action():
        github.runner.launch = new
        issue.comment("Thanks!")
        github.runner.execute(github.repo.runs[-1])
        github.runner.launch = release.launcher(old)

    if migrated == "before the job":
        comment_with_the_new_action()
    else:
        github.during_next_iteration(comment_with_the_new_action)
    github.runner.execute(old_run)
    assert "Upgrade Ralph" in old_run.log
    github.runner.launch = new
    github.run_until_idle()

    assert (issue.status, issue.commits) == ("ready", ["US-001: Story 1", "US-002: Story 2"])
    assert (agent.calls, issue.state.iterations) == (["story US-001", "story US-002"], iterations)
    assert "is ready for review" in issue.hear()


def test_the_released_workflows_give_the_actions_every_input_and_permission_that_they_need(old):
    """The work job can do without its newer permissions, as tests/scenarios/test_linked_material.py shows."""
    today = render_workflows(WorkflowSettings(Source.parse(SOURCE)))
    for name in ("ralph.yml", "ralph-sweep.yml"):
        released, current = yaml.safe_load((old / "workflows" / name).read_text()), yaml.safe_load(today[name])
        assert released["jobs"]["steer"]["permissions"].items() >= current["jobs"]["steer"]["permissions"].items()
        # YAML reads the key `on` as true.
        assert released[True]["workflow_dispatch"] == current[True]["workflow_dispatch"]
        assert all(released.get(key) == current.get(key) for key in ("run-name", "concurrency"))
        for job, definition in current["jobs"].items():
            assert released["jobs"][job]["steps"][-1]["with"].keys() >= definition["steps"][-1]["with"].keys()
    for name in ("steer", "work"):
        before, now = (
            yaml.safe_load((root / f"actions/{name}/action.yml").read_text())["inputs"] for root in (old, ROOT)
        )
        assert all(key in now and now[key].get("default") == before[key].get("default") for key in before)
        assert not any(now[key].get("required") for key in now.keys() - before.keys())
