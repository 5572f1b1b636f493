"""Getting to green against real check runs, statuses and rules."""

import pytest

from ralph_bot.fake_github import runs
from ralph_bot.fake_github.models import ACTIONS_APP, Token
from ralph_bot.github.checks import CommitChecks
from ralph_bot.github.client import Client
from ralph_bot.github.repo_address import RepoAddress
from tests.rig.fake_helpers import run_ci_on
from tests.rig.github import ONE_STORY

ALICE = Token("alice")


@pytest.fixture(autouse=True)
def no_review(github):
    github.runner.env["RALPH_REVIEW"] = "false"


@pytest.mark.comments("ready")
def test_a_failed_job_is_run_again_and_then_repaired_from_its_log(github, agent):
    github.add_ci(r"printf '\033[31merror: %s is missing\033[0m\n' repair.txt; test -e repair.txt")
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle()

    assert [run.attempt for run in github.repo.runs if run.workflow == "ci.yml"] == [2, 1]
    assert agent.calls == ["story US-001", "repair"]
    assert "\nerror: repair.txt is missing\n" in agent.prompts[1]
    assert "actions/checkout" not in agent.prompts[1]
    assert issue.status == "ready"
    assert issue.commits == ["US-001: Story 1", "Fix failing checks: ci"]


@pytest.mark.comments("ready")
def test_a_flaky_job_costs_no_iteration(github, agent, tmp_path):
    github.add_ci(f"test -e {tmp_path}/ran || {{ touch {tmp_path}/ran; exit 1; }}")
    issue = github.open_issue(ONE_STORY)
    github.run_until(lambda: issue.status == "ready", sweeps=2)
    assert agent.calls == ["story US-001"]


@pytest.mark.comments("halt")
def test_a_check_that_is_red_on_the_base_is_reported(github, agent):
    run_ci_on(github.add_ci("exit 1"), "main")
    issue = github.open_issue(ONE_STORY)
    github.run_until(lambda: issue.notices, sweeps=2)
    assert "also fail on `main`" in issue.notices[0]
    assert agent.calls == ["story US-001"]


@pytest.mark.comments("ready")
def test_with_no_checks_ralph_says_that_only_the_gates_tested_it(github):
    issue = github.open_issue(ONE_STORY)
    github.run_until(lambda: issue.notices, sweeps=2)
    assert "Only the quality gates tested it" in issue.notices[0]
    assert "Only the quality gates tested it" in issue.pull_request.body


@pytest.mark.comments("ready")
def test_ci_that_skips_drafts_is_started_by_marking_the_pull_request_ready(github):
    github.runner.env["RALPH_CHECKS_GRACE"] = "90"
    github.add_ci(skips_drafts=True)
    issue = github.open_issue(ONE_STORY)
    github.run_until(lambda: issue.notices, sweeps=3)
    assert [check.conclusion for check in github.repo.check_runs if check.name == "ci"] == ["skipped", "success"]
    assert "1 check passed" in issue.notices[0]


@pytest.mark.comments("held", "ready")
def test_runs_held_for_approval_are_explained_once_and_waited_for(github):
    github.runner.steer_env.clear()
    github.add_ci()
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle(sweeps=1)
    (held,) = [run for run in github.repo.runs if run.conclusion == "action_required"]
    (notice,) = issue.notices
    assert f"/actions/runs/{held.id}" in notice
    assert "ralph init --app" in notice

    runs.approve(github.repo, ALICE, held)
    github.run_until_idle(sweeps=0)
    assert issue.status == "ready"


@pytest.mark.comments("held", "ready")
@pytest.mark.parametrize("approval_is_an_attempt", [True, False])
def test_a_flaky_job_is_run_again_after_its_run_was_approved(github, agent, tmp_path, approval_is_an_attempt):
    github.runner.steer_env.clear()
    github.add_ci(f"test -e {tmp_path}/ran || {{ touch {tmp_path}/ran; exit 1; }}")
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle(sweeps=0)
    (held,) = [run for run in github.repo.runs if run.conclusion == "action_required"]

    runs.approve(github.repo, ALICE, held)
    if not approval_is_an_attempt:
        held.earlier.clear()
    github.run_until_idle(sweeps=1)

    assert (agent.calls, issue.status) == (["story US-001"], "ready")


@pytest.mark.comments("ready")
def test_the_relays_own_held_run_holds_nothing_up(github):
    github.runner.steer_env.clear()
    issue = github.open_issue()
    github.run_until_idle()
    held = [(run.workflow, run.commit) for run in github.repo.runs if run.conclusion == "action_required"]
    assert (held, issue.status) == ([("ralph-relay.yml", issue.head)], "ready")


@pytest.mark.comments("ready", "answer")
def test_a_review_under_conflicts_starts_no_run_and_is_heard_with_the_next_comment(github, agent):
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle()
    github.push({"US-001.txt": "theirs\n"})

    issue.pull_request.review("REQUEST_CHANGES", "Use a shorter name.")
    assert github.runner.queued() is None

    issue.pull_request.comment("/ralph status")
    github.run_next()
    assert [note.text for note in issue.state.inbox.notes] == ["Use a shorter name."]
    assert issue.state.ticket


@pytest.mark.comments("ready")
def test_steer_polls_so_that_the_usual_path_needs_no_sweep(github):
    """With no CI there are two graces, one on each side of marking the draft ready: longer than one poll."""
    github.runner.env |= {"RALPH_CHECKS_POLL": "250", "RALPH_CHECKS_GRACE": "230"}
    issue = github.open_issue(ONE_STORY)
    github.site.after.append(lambda exchange: github.site.advance(270) if "/rules/" in exchange.path else None)
    github.run_until(iterations=1)
    assert issue.status == "ready"


def test_steer_stops_polling_before_its_job_runs_out_of_time(github):
    github.runner.env["RALPH_CHECKS_POLL"] = "3000"
    github.add_ci()
    issue = github.open_issue(ONE_STORY)
    github.site.after.append(lambda exchange: github.site.advance(350) if "/rules/" in exchange.path else None)
    began = github.site.now()
    github.run_until(iterations=1)
    assert issue.status == "awaiting_checks"
    assert (github.site.now() - began).total_seconds() < 4 * 350


@pytest.mark.comments("ready")
def test_a_sweep_that_finds_the_checks_green_waits_for_githubs_test_merge(github):
    github.runner.env["RALPH_CHECKS_GRACE"] = "90"
    github.add_ci()
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle(sweeps=0)
    github.runner.env["RALPH_CHECKS_POLL"] = "180"
    github.push({"other": "The base moves"})
    github.run_until_idle(sweeps=1)
    assert issue.status == "ready"


@pytest.mark.comments("halt")
def test_a_read_that_github_refuses_the_sweep_too_becomes_a_comment(github):
    github.fail("GET", "/check-runs", 422, times=1000, message="Too many")
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle(sweeps=1, may_fail=True)
    (notice,) = issue.notices
    assert "GitHub answered 422" in notice
    assert github.repo.workflows["ralph-sweep.yml"] is False


class Commit:
    """The checks on one commit, put there by hand and read as Ralph reads them."""

    def __init__(self, github):
        self.github, self.repo, self.sha = github, github.repo, github.repo.head()
        self.client = Client(RepoAddress.at(self.repo.name, github.site.api_url), github.site.issue_token(ALICE))

    def workflow(self, file, conclusion, *jobs, event="pull_request"):
        run = runs.new_run(self.repo, file, file.removesuffix(".yml"), event, ALICE, "feature", self.sha)
        run.status, run.conclusion = "completed" if conclusion else "in_progress", conclusion
        return [self.check(name, result, run.suite, ACTIONS_APP) for name, result in jobs]

    def check(self, name, conclusion, suite=None, app=99):
        check = runs.new_check(self.repo, name, self.sha, suite or self.repo.next_id(), app)
        check.status, check.conclusion = "completed" if conclusion else "queued", conclusion
        return check

    def status(self, context, state):
        runs.set_status(self.repo, ALICE, self.sha, context, state, f"It says {state}", "https://ci.example/1")

    def read(self, *ignored):
        return CommitChecks(self.client, ignored).on(self.sha, "main")

    def verdicts(self, *ignored):
        return {check.name: check.verdict for check in self.read(*ignored).reported}


def test_what_counts_among_the_checks(github):
    commit = Commit(github)
    commit.workflow("ralph-relay.yml", "failure", ("relay", "failure"))
    commit.workflow("test.yml", "failure", ("unit", "failure"))
    commit.workflow("test.yml", "success", ("unit", "success"), ("docs", "skipped"))
    commit.workflow("lint.yml", "failure", ("style", "failure"))
    commit.workflow("lint.yml", "skipped", ("style", "skipped"))
    commit.workflow("cut-short.yml", "cancelled", ("first", "success"))
    commit.workflow("deploy.yml", None, ("build", "success"))
    commit.workflow("broken.yml", "startup_failure")
    commit.workflow("nightly.yml", "failure", ("soak", "failure"))
    commit.check("coverage", "failure")
    commit.check("coverage", "neutral")
    commit.check("DCO", "action_required")
    commit.check("preview (eu)", None)
    commit.status("jenkins", "pending")
    commit.status("jenkins", "error")
    commit.status("license/cla", "pending")
    for number in range(120):
        commit.check(f"shard {number}", "success")
    commit.check("shard 0", "timed_out")

    verdicts = commit.verdicts("Nightly", "preview *")

    assert sum(verdicts.pop(f"shard {number}") == "passed" for number in range(1, 120)) == 119
    assert verdicts == {
        "unit": "passed",
        "docs": "skipped",
        "style": "failed",
        "first": "passed",
        "cut-short": "needs_person",
        "build": "passed",
        "deploy": "pending",
        "broken": "needs_person",
        "coverage": "skipped",
        "DCO": "needs_person",
        "jenkins": "failed",
        "license/cla": "pending",
        "shard 0": "failed",
    }


def test_a_job_that_tests_code_named_like_a_formality_is_repaired(github):
    commit = Commit(github)
    about_code = ["test (packages/approvals)", "lint (cla, 3.12)", "approvals-tests", "ci / build wip"]
    formalities = ["Check approvals", "DCO (pull_request)", "build / DCO", "cla / check"]
    for name in about_code + formalities:
        commit.check(name, "failure")
    commit.status("ci/approvals/test", "failure")
    commit.status("license/cla", "failure")

    assert commit.verdicts() == {
        **dict.fromkeys([*about_code, "ci/approvals/test"], "failed"),
        **dict.fromkeys([*formalities, "license/cla"], "needs_person"),
    }


def test_required_checks_come_from_rulesets_and_branch_protection(github):
    commit = Commit(github)
    github.settings.required_checks = ["unit", "dispatched", "ignored"]
    github.settings.classic_required_checks = ["jenkins", "absent"]
    commit.workflow("test.yml", "success", ("unit", "success"))
    commit.workflow("manual.yml", "success", ("dispatched", "success"), event="workflow_dispatch")
    commit.status("jenkins", "success")
    assert commit.read("ignored").required_missing == ("absent", "dispatched")

    github.settings.has_rulesets = False
    assert commit.read().required_missing == ("absent",)


def test_required_checks_are_found_on_a_base_with_a_slash_in_its_name(github):
    commit = Commit(github)
    github.set_branch("release/2", commit.sha)
    github.settings.required_checks, github.settings.classic_required_checks = ["unit"], ["jenkins"]
    assert CommitChecks(commit.client, ()).on(commit.sha, "release/2").required_missing == ("jenkins", "unit")


def test_a_failure_is_explained_by_its_step_and_annotations_or_by_its_summary(github):
    commit = Commit(github)
    (job,) = commit.workflow("test.yml", "failure", ("unit", "failure"))
    noise = ["downloading a package, with no error"] * 30_000
    failure = ["##[group]Run pytest", *["test ok"] * 30_000, "\x1b[1mE  assert 1 == 2\x1b[0m", *["test ok"] * 30_000]
    end = ["##[error]Process completed with exit code 1.", "##[group]Run upload", "uploaded"]
    job.log = "".join(
        f"2026-01-05T09:00:00.1234567Z {line}\r\n" for line in ["##[group]Run pip", *noise, *failure, *end]
    ).encode()
    job.annotations = [("app.py", 3, "Two is not one")]
    commit.status("jenkins", "failure")

    unit, jenkins = map(CommitChecks(commit.client, ()).explain, commit.read().reported)

    assert "app.py:3: Two is not one" in unit.excerpt
    assert "\nE  assert 1 == 2\n" in unit.excerpt
    assert unit.excerpt.endswith("Error: Process completed with exit code 1.")
    assert "2026" not in unit.excerpt and "downloading" not in unit.excerpt
    assert len(unit.excerpt) < 7000
    assert (jenkins.excerpt, jenkins.url) == ("It says failure", "https://ci.example/1")
