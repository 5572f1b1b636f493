"""Lost runs, lost events, racing processes and refusals."""

import copy
import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from ralph_bot.fake_github import runs
from ralph_bot.fake_github.models import Token
from ralph_bot.loop.model.result import BUNDLE_FILE, BUNDLE_REF, RESULT_FILE
from ralph_bot.loop.model.status import Halt, Reason
from ralph_bot.store.git_ref import state_ref
from tests.rig.github import ALICE, ONE_STORY

SWEEP = "ralph-sweep.yml"


def started(github, body=ONE_STORY):
    """An issue whose first ticket has been dispatched, and that ticket's run."""
    issue = github.open_issue(body)
    github.run_next()
    return issue, github.runner.queued()


def test_eight_racing_steers_start_one_iteration(github, agent):
    github.delivers_events = False
    issue = github.open_issue()
    racers = [github.wake(issue) for _ in range(8)]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(github.runner.execute, racers))

    assert [run.conclusion for run in racers] == ["success"] * 8, [run.log for run in racers]
    assert sum("ticket" in run.inputs for run in github.repo.runs) == 1
    assert len(issue.raw.comments) == 1
    github.run_until(iterations=1)
    assert agent.calls == ["story US-001"]


@pytest.mark.comments("halt")
def test_lost_runs_are_retried_three_times_and_then_reported(github, agent):
    issue, run = started(github)
    tickets = []
    while run:
        tickets.append(run.inputs["ticket"])
        runs.finish(github.repo, run, "failure")
        github.runner.tick()
        github.run_next()
        run = github.runner.queued()

    assert len(set(tickets)) == 3
    assert issue.status == "needs_help: runs_lost"
    assert "3 runs in a row left no result" in issue.notices[0]
    assert github.repo.workflows[SWEEP] is False


@pytest.mark.comments("halt")
def test_dispatches_that_start_no_run_are_repeated_and_then_reported(github):
    issue, run = started(github)
    dispatches = 0
    while run:
        dispatches += 1
        github.repo.runs.remove(run)
        github.runner.tick()
        github.run_next()
        run = github.runner.queued()
    assert (dispatches, issue.status) == (3, "needs_help: runs_lost")


def test_a_result_whose_steer_died_is_published_and_a_doubled_dispatch_pays_nothing(github, agent):
    issue, run = started(github)
    github.runner.work(run)
    runs.finish(github.repo, run, "cancelled")

    runs.dispatch(github.repo, Token("alice"), "ralph.yml", "main", run.inputs)
    assert "An earlier run" in github.run_next().log
    assert (issue.commits, agent.calls) == (["US-001: Story 1"], ["story US-001"])

    late = runs.dispatch(github.repo, Token("alice"), "ralph.yml", "main", run.inputs)
    github.runner.work(late)
    assert "is closed" in late.log
    assert agent.calls == ["story US-001"]


def test_the_sweep_finds_a_missed_label_and_is_off_when_nothing_is_live(github):
    github.delivers_events = False
    issue = github.open_issue()
    github.runner.tick()
    github.run_next()
    assert issue.status == "working"

    issue.unlabel()
    github.run_until_idle()
    assert issue.status == "stopped: unlabelled"
    assert "adds it again" in issue.status_comment
    assert not github.runner.tick()


def test_the_sweep_stays_on_if_a_loop_starts_just_as_it_turns_itself_off(github):
    def start_a_loop(exchange):
        if exchange.path.endswith("/disable"):
            github.site.before.clear()
            github.open_issue()
            github.runner.execute(github.repo.runs[-1])

    github.site.before.append(start_a_loop)
    github.runner.tick()
    github.run_next()
    assert github.repo.workflows[SWEEP] is True


@pytest.mark.comments("halt")
def test_actions_may_not_create_pull_requests(github, agent):
    github.runner.steer_env.clear()
    github.settings.actions_may_open_pulls = False
    issue = github.open_issue()
    github.run_until_idle(sweeps=1)
    (notice,) = issue.notices
    assert "Allow GitHub Actions to create and approve pull requests" in notice
    assert (issue.commits, agent.calls) == (["US-001: Story 1"], ["story US-001"])

    github.settings.actions_may_open_pulls = True
    issue.comment("/ralph resume")
    github.run_next()
    assert (issue.status, issue.pull_request.number) == ("working", 2)


@pytest.mark.parametrize(("permission", "named"), [("actions", "actions: write"), ("contents", "contents: write")])
@pytest.mark.comments("halt", "cannot-push")
def test_a_missing_permission_becomes_one_comment(github, agent, permission, named):
    github.runner.steer_permissions[permission] = "read"
    issue = github.open_issue()
    github.wake(issue)
    github.run_until_idle(sweeps=0, may_fail=True)
    (notice,) = issue.notices
    assert named in notice
    assert agent.calls == []


@pytest.mark.comments("halt")
def test_an_expired_push_token_keeps_the_work_and_lets_the_sweep_rest(github, agent):
    valid, github.runner.steer_env["RALPH_PUSH_TOKEN"] = github.runner.steer_env["RALPH_PUSH_TOKEN"], "expired"
    issue = github.open_issue()
    github.run_until(iterations=1)
    (notice,) = issue.notices
    assert "it may have expired" in notice
    assert issue.state.work["story US-001"].finished and not issue.state.is_live

    github.runner.steer_env["RALPH_PUSH_TOKEN"] = valid
    issue.comment("/ralph resume")
    github.run_until(iterations=1)
    assert (issue.commits, agent.calls) == (["US-001: Story 1"], ["story US-001"])


@pytest.mark.parametrize("status", [403, 422])
@pytest.mark.comments("halt")
def test_a_halt_that_github_will_not_show_in_full_does_not_keep_the_sweep_failing(github, status):
    github.configure("max_iteration = 5")
    github.fail("POST", "/labels", status, times=1000, message="No")
    issue = github.open_issue()
    github.run_until_idle(sweeps=2, may_fail=True)
    assert (issue.status, len(issue.notices)) == ("needs_help: bad_config", 1)
    assert github.repo.workflows[SWEEP] is False


@pytest.mark.comments("halt")
def test_a_bad_configuration_gets_a_comment_and_no_agent_until_it_is_fixed(github, agent):
    github.configure("max_iteration = 5")
    issue = github.open_issue()
    github.run_until_idle(sweeps=0)
    assert (
        ".ralph/config.toml: the key `max_iteration` is not understood. Did you mean `max_iterations`?"
        in issue.notices[0]
    )
    assert agent.calls == []

    github.push({".ralph/config.toml": None, "ralph.json": '{"max_iterations": 7}'.encode("utf-16")})
    issue.comment("/ralph resume")
    github.run_next()
    assert (issue.status, issue.state.ticket.story) == ("working", "US-001")
    assert "0 of 7" in issue.status_comment


def test_closing_the_issue_starts_no_agent_for_a_ticket_already_dispatched(github, agent):
    issue, run = started(github)
    issue.close()
    github.runner.execute(github.repo.runs[-1])
    github.runner.execute(run)
    assert (issue.status, agent.calls, issue.state.ticket) == ("stopped: issue_closed", [], None)


@pytest.mark.comments("failing")
def test_a_newer_format_is_refused_untouched(github):
    issue, run = started(github)
    runs.finish(github.repo, run, "cancelled")
    storage, ref = github.repo.storage, state_ref(issue.number)
    message = storage.git("log", "-1", "--format=%B", ref)
    newer = storage.objects.commit_files({"state.json": b'{"format": 99}'}, github.repo.refs[ref], message, ALICE)
    storage.git("update-ref", ref, newer)

    github.runner.tick()
    run = github.run_next(may_fail=True)

    assert (run.conclusion, github.repo.workflows[SWEEP]) == ("failure", False)
    assert "has format 99" in run.log and "Upgrade Ralph" in run.log
    assert storage.objects.refs()[ref] == newer
    (notice,) = issue.notices
    assert "Upgrade Ralph" in notice


@pytest.mark.comments("failing", "slow")
def test_a_fault_in_ralph_is_said_once_and_holds_up_no_other_loop(github):
    broken, run = started(github)
    runs.finish(github.repo, run, "cancelled")
    state, ref = broken.state, state_ref(broken.number)
    # A time with no zone cannot be compared with GitHub's.
    state.tickets, state.halt = {}, Halt(reason=Reason.OUTAGE, until=datetime(2030, 1, 1))
    message = github.repo.storage.git("log", "-1", "--format=%B", ref)
    files = {"state.json": state.model_dump_json().encode()}
    commit = github.repo.storage.objects.commit_files(files, github.repo.refs[ref], message, ALICE)
    github.repo.storage.git("update-ref", ref, commit)
    github.delivers_events = False
    other = github.open_issue()

    for _ in range(2):
        github.runner.tick()
        github.runner.execute(sweep := github.repo.runs[-1])

    assert (sweep.conclusion, other.status) == ("failure", "working")
    (notice,) = broken.notices
    assert "Ralph has failed on this issue" in notice and "TypeError" in notice


def forge_result(github, run, tmp_path, files, parents):
    """As a hostile agent with the runner's token could: a result that claims green gates."""
    objects = github.repo.storage.objects
    tree = objects.with_files(github.repo.head(), files)
    objects.write_bundle(tmp_path / BUNDLE_FILE, BUNDLE_REF, objects.commit(tree, parents, "Forged", ALICE), parents)
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.write(tmp_path / BUNDLE_FILE, BUNDLE_FILE)
        archive.writestr(RESULT_FILE, json.dumps({"ticket": run.inputs["ticket"], "agent_ran": True, "tree": tree}))
    return zipped.getvalue()


def test_steer_checks_a_result_for_itself(github, tmp_path):
    issue, _ = started(github)

    def deliver(make):
        run = github.runner.queued()
        github.during_next_iteration(lambda: setattr(github.repo.artifacts[-2], "zipped", make(run)))
        github.run_next()
        return issue.state.ledger[-1].failure.message

    gates = {".ralph/config.toml": b"", "a": b"b"}
    assert ".ralph/config.toml" in deliver(lambda run: forge_result(github, run, tmp_path, gates, [github.repo.head()]))
    assert "does not start from" in deliver(lambda run: forge_result(github, run, tmp_path, {"a": b"c"}, []))
    assert "cannot be used" in deliver(lambda run: b"not a zip")
    assert issue.head is None


def test_a_result_from_another_branchs_copy_of_the_workflow_does_not_count(github, agent):
    github.push({"a": "a"}, "side")
    issue, run = started(github)
    altered = runs.dispatch(github.repo, Token("bob"), "ralph.yml", "side", copy.copy(run.inputs))
    github.runner.execute(altered)
    assert (issue.head, issue.state.ticket.id) == (None, run.inputs["ticket"])


def test_a_wake_up_that_dies_before_recording_anything_is_made_good_by_the_sweep(github):
    issue, _ = started(github)
    issue.comment("/ralph pause")
    github.runner.execute(github.repo.runs[-1])
    github.run_until_idle()
    assert github.repo.workflows[SWEEP] is False

    github.fail("POST", "/graphql", 401)
    issue.comment("/ralph resume")
    assert github.run_next(may_fail=True).conclusion == "failure"

    github.run_until(lambda: issue.status == "working", sweeps=1)
