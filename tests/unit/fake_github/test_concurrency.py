"""Concurrency groups, and the pool that executes runs at the same time."""

import threading

import pytest

from ralph_bot.fake_github import runs
from ralph_bot.fake_github.instance import Instance
from ralph_bot.fake_github.models import Token
from ralph_bot.fake_github.runner import Runner, RunnerPool
from ralph_bot.fake_github.runs import group_of
from tests.unit.onboarding.test_workflows import workflows

ALICE = Token("alice")


@pytest.fixture
def runner(tmp_path):
    site = Instance(tmp_path)
    repo = site.create_repo("acme/app")
    repo.roles["alice"] = "write"
    return Runner(site, repo, None, None, {})


def start(runner, ticket=None, workflow="ralph.yml"):
    return runs.ralph_run(runner.repo, workflow, "workflow_dispatch", ALICE, {"ticket": ticket} if ticket else {})


def statuses(runner):
    return [run.conclusion or run.status for run in runner.repo.runs]


def test_the_groups_are_those_of_the_workflows(runner):
    for file, workflow in workflows().items():
        written = workflow.get("concurrency", {"group": None})
        for ticket in ("7-1", None):
            run = start(runner, ticket, file)
            group = written["group"] and written["group"].replace(
                "${{ inputs.ticket || github.run_id }}", ticket or str(run.id)
            ).replace("${{ github.event_name }}", "workflow_dispatch")
            assert written | {"group": group} == {"group": group_of(run)}
        assert not [name for name, job in workflow["jobs"].items() if "concurrency" in job]


def test_a_group_holds_one_run_and_the_newest_of_those_that_wait(runner):
    first, *_ = [start(runner, ticket) for ticket in ("a", "a", "b", "a", None, None)]
    assert statuses(runner) == ["queued", "cancelled", "queued", "pending", "queued", "queued"]

    runs.finish(runner.repo, first, "failure")
    assert statuses(runner)[:4] == ["failure", "cancelled", "queued", "queued"]

    runs.rerun(runner.repo, ALICE, first)
    assert first.status == "pending"


def test_cancelling_the_pending_run_leaves_the_group_taken(runner):
    start(runner, "a")
    runs.cancel(runner.repo, ALICE, start(runner, "a"))
    start(runner, "a")
    assert statuses(runner) == ["queued", "cancelled", "pending"]


def test_the_pool_runs_different_groups_at_once_up_to_its_size(runner):
    first, doubled, second, third = [start(runner, ticket) for ticket in "aabc"]
    in_pairs, started = threading.Barrier(2, timeout=30), []

    def execute(run):
        in_pairs.wait()
        with runner.site.lock:
            runs.finish(runner.repo, run, "success")

    with RunnerPool(runner, 2, execute) as pool:
        while not pool.is_idle:
            started += pool.start_queued()
            assert statuses(runner).count("in_progress") <= 2
            pool.wait()

    assert started[:2] == [first, second]
    assert {run.id for run in started[2:]} == {doubled.id, third.id}
