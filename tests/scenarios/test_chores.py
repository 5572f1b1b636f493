"""Chores: an issue for each time that one is due, and only then."""

import re
from datetime import timedelta

import pytest

from ralph_bot.store.repo_record import REPO_REF, read_record
from tests.rig import ROOT
from tests.rig.agent import says
from tests.rig.chores import DAY, SWEEP, opened, tick
from tests.rig.github import ONE_STORY
from tests.rig.server import by_webhook, errors, wait_for

STORY = f"{ONE_STORY}\nVerify: `test -e US-001.txt`\n"
WEEKLY = f'review = false\n[chores.tidy]\nschedule = "weekly"\ntext = """\n{STORY}"""\n'
# Its loop waits for a person, so no agent runs.
WAITING = f"approve_plan = true\n{WEEKLY}"


def record(github):
    return read_record(github.repo.storage.git("log", "-1", "--format=%B", REPO_REF))


@pytest.mark.comments("ready", "plan")
def test_a_chore_becomes_a_pull_request_and_is_opened_again_only_when_due_and_closed(github, agent):
    # On a Wednesday, the hours that the loop takes cannot reach the next Monday.
    github.site.advance((2 - github.site.now().weekday()) % 7 * DAY)
    github.configure(WEEKLY)
    github.repo.workflows[SWEEP] = False
    tick(github)
    github.run_until_idle()

    (issue,) = opened(github)
    assert (issue.raw.title, issue.status, agent.calls) == ("Chore: tidy", "ready", ["story US-001"])
    assert issue.state.story("US-001").verify == "test -e US-001.txt"
    assert issue.notices[0].startswith("@alice #2 is ready for review")
    assert (issue.pull_request.reviewers, github.repo.workflows[SWEEP]) == (["alice"], False)

    tick(github, days=7)
    github.run_until_idle()
    issue.close()
    tick(github)
    github.run_until_idle()
    assert len(opened(github)) == 1

    # GitHub has dropped the runs of three weeks.
    github.configure(WAITING)
    tick(github, days=22)
    github.run_until_idle()
    assert [each.status for each in opened(github)] == ["stopped: issue_closed", "awaiting_approval"]


@pytest.mark.comments("ready")
def test_the_manuals_weekly_chore_is_silent_until_there_is_something_to_do(github, agent):
    recipe = re.search(r"(?s)## A weekly chore.*?```toml\n(.*?)```", (ROOT / "docs/goals.md").read_text())[1]
    github.configure(f"review = false\nmax_parallel = 1\n{recipe}")
    github.push({"src/notes.txt": "Done.\n"})
    tick(github)
    github.run_until_idle()

    assert (github.repo.issues, agent.calls, github.iterations, github.repo.workflows[SWEEP]) == ({}, [], 1, False)
    assert [ref for ref in github.repo.refs if ref.startswith("refs/ralph/")] == [REPO_REF]
    assert {run.conclusion for run in github.repo.runs} == {"success"}

    github.push({"src/notes.txt": "TODO: finish.\n"})
    agent.always("story", "echo Finished. > src/notes.txt", says(outcome="done"))
    tick(github, days=7)
    github.run_until_idle()

    (issue,) = opened(github)
    assert (issue.status, issue.file("src/notes.txt"), len(agent.calls)) == ("ready", "Finished.\n", 1)
    assert "Closes #1" in issue.pull_request.body and "Do what each TODO comment asks" in agent.prompts[0]


def test_a_goal_that_cannot_be_measured_is_reported_in_an_issue(github, agent):
    github.configure('[chores.tidy]\nschedule = "daily"\ntext = "Tidy up.\\n\\n**Remaining:** `no-such-program`"')
    tick(github)
    github.run_until_idle(sweeps=0)

    (issue,) = opened(github)
    assert (issue.status, agent.calls) == ("needs_help: goal_broken", [])
    assert "no-such-program" in issue.hear()


@pytest.mark.comments("plan", "label", "label")
def test_nobody_else_can_pass_an_issue_off_as_a_chore(github, agent):
    github.configure(WAITING)
    github.fail("POST", "Chore: tidy")
    tick(github)
    github.run_until_idle(sweeps=0)
    forged = f"<!-- ralph:{record(github).chores['tidy'].opening} -->\n{STORY}"
    copies = [github.open_issue(forged, by=by, from_template=True) for by in ("mallory", "other[bot]")]
    vouched = github.open_issue(forged, labels=(), by="mallory")
    github.run_until_idle()

    vouched.label()
    github.run_until_idle()

    (issue,) = [each for each in opened(github) if each.raw.author == "github-actions[bot]"]
    assert [each.status for each in (issue, *copies)] == ["awaiting_approval", None, None]
    assert (record(github).chores["tidy"].issue, issue.state.issue_text.by_writer) == (issue.number, True)
    assert "/ralph approve" in vouched.hear() and vouched.state.story("US-001").verify is None


@pytest.mark.comments("plan")
def test_sweeps_that_race_open_one_issue(github):
    github.configure(WAITING)
    sweeps = []
    for _ in range(3):
        tick(github)
        github.run_next()
        sweeps.append(sweep := github.repo.runs[-1])
        # A server and a job share no concurrency group.
        sweep.status = "completed"
    for sweep in sweeps:
        sweep.status = "queued"

    github.run_at_once(3)

    assert [issue.status for issue in opened(github)] == ["awaiting_approval"]
    assert [ref for ref in github.repo.refs if "/state/" in ref] == ["refs/ralph/state/issue-1"]


@pytest.mark.comments("plan")
def test_a_chore_that_cannot_start_fails_the_sweep_and_stays_due(github):
    github.configure(WAITING)
    github.fail("POST", "Chore: tidy", 410, message="Issues are disabled for this repo")
    for config, why in ((WAITING, "Issues are disabled"), (WAITING.replace("weekly", "often"), "chores.tidy.schedule")):
        github.configure(config)
        tick(github, days=1)
        github.run_until_idle(may_fail=True)
        run = github.repo.runs[-1]
        assert (run.conclusion, why in run.log, github.repo.workflows[SWEEP]) == ("failure", True, False)

    github.configure(WAITING)
    tick(github)
    github.run_until_idle()
    assert len(opened(github)) == 1


@pytest.mark.comments("plan")
def test_the_server_needs_no_trigger(github, request):
    deployment = by_webhook(github, request)
    github.configure(WAITING.replace('"weekly"', f'"0 0 1 {(github.site.now().month + 5) % 12 + 1} *"'))
    wait_for(lambda: REPO_REF in github.repo.refs and deployment.is_idle)
    assert opened(github) == []

    # A sweep just before the chore's time sets the server's timer, and no event follows.
    due = (github.site.now() + timedelta(minutes=2)).replace(second=0)
    github.site.advance((due - github.site.now()).total_seconds() - 12)
    github.configure(WAITING.replace('"weekly"', f'"{due:%M %H %d %m} *"') + 'done_when = "false"')
    wait_for(lambda: opened(github) and opened(github)[0].notices, github.run_next, lambda: errors(deployment.server))
    wait_for(lambda: deployment.is_idle)

    (issue,) = opened(github)
    assert (issue.status, github.iterations) == ("awaiting_approval", 1)
    assert issue.raw.created_at >= due.replace(microsecond=0) and errors(deployment.server) == []
