"""`ralph doctor --live`, as a process, while the fake GitHub's runner runs the real jobs."""

import json
import re
import signal
import subprocess
import sys
from datetime import timedelta

import pytest

from ralph_bot.fake_github import runs
from ralph_bot.fake_github.models import Token
from ralph_bot.onboarding.doctor.self_test.request import NUMBERS, Link, SelfTest
from tests.rig import release
from tests.rig.fake_helpers import is_write
from tests.rig.laptop import wait_until
from tests.rig.self_test import KEY, Installation, links_that_are, provider


@pytest.fixture
def model():
    with provider() as served:
        yield served


@pytest.fixture
def installed(github, tmp_path, model):
    made = Installation(github, tmp_path / "user", model[0])
    yield made
    assert made.leftovers == []
    assert set(made.agent_calls) <= {"--version"} and set(model[1]) <= {"GET /v1/models"}


def test_every_link_is_confirmed_and_nothing_is_left(installed, github):
    gate = 'cmd = "test -e ready && test -z $ANTHROPIC_API_KEY"\npaths = ["src/"]'
    settings = 'setup = "touch ready"\nproof = "require"\ngate_secrets = ["ANTHROPIC_API_KEY"]'
    installed.configure(settings, f"[quality_gates.test]\n{gate}\n")
    github.push({".gitignore": "*.txt"})
    github.settings.base_requires_signatures = "ruleset"

    code, output = installed.run("--yes")

    links = re.findall(r"(?m)^(\S+) +(.{15})(?<=  )(.*)", output.partition("Removing what")[2])
    assert [(mark, topic.strip()) for mark, topic, _ in links] == [("ok", link) for link in (*Link, "Clean-up")], output
    assert code == 0 and "Label an issue `ralph` to start." in output
    for text in ("prints: 2.1.0 (Claude Code)", "accepts ANTHROPIC_API_KEY", "on the runner: test.", "as verified"):
        assert text in output
    assert re.search(r"(?m)^\.\.\. +Waiting for http", output)
    ((issue, pull),) = github.repo.pulls()
    assert (pull.draft, issue.author) == (True, "ralph-app[bot]")
    assert [run.conclusion for run in github.repo.runs if run.workflow == "ci.yml"] == ["cancelled"]

    # Closing the pull request and cancelling its CI woke the relay.
    github.run_until_idle(sweeps=1)
    assert not github.runner.tick()


def pull_requests_are_forbidden(installed, github):
    github.runner.steer_env.clear()
    github.settings.actions_may_open_pulls = False


def the_source_is_private(installed, github):
    installed.source.settings.private, installed.source.settings.shares_actions_with = True, "organization"


def the_secret_is_missing(installed, github):
    github.runner.env["ANTHROPIC_API_KEY"] = ""
    installed.configure(agent="auto")


def storage_is_full(installed, github):
    github.settings.artifact_storage_is_full = True


def the_base_requires_signatures(installed, github):
    github.settings.base_requires_signatures = "classic"


def the_key_is_wrong(installed, github):
    github.runner.env["ANTHROPIC_API_KEY"] = "revoked-model-key"


def the_agent_cannot_be_installed(installed, github):
    (installed.folder / "offline").touch()


def setup_fails(installed, github):
    installed.configure('setup = "no-such-tool install"')


def a_gate_fails(installed, github):
    github.push({"broken": "our own code"})


def a_rule_refuses_the_branch(installed, github):
    github.settings.refuses_pushes = "Cannot create ref due to creations being restricted."


def the_push_token_has_expired(installed, github):
    github.runner.steer_env["RALPH_PUSH_TOKEN"] = "expired"


def the_steer_job_may_not_write(installed, github):
    github.runner.steer_env.clear()
    github.runner.steer_permissions["contents"] = "read"


def ci_never_starts(installed, github):
    github.repo.listeners.remove(installed.ci._on_event)


def the_workflow_is_disabled(installed, github):
    github.repo.workflows["ralph.yml"] = False


def no_runner_is_free(installed, github):
    installed.execute = lambda run: github.site.advance(60)


def the_user_may_not_write(installed, github):
    installed.token = github.site.issue_token(Token("mallory"))


def the_pinned_release_is_older(installed, github):
    github.runner.launch = release.launcher(release.files_of(release.FORMAT_1, installed.folder / "release"))


@pytest.mark.parametrize(
    ("plant", "link", "cause"),
    [
        (pull_requests_are_forbidden, "Pull request", 'turn on "Allow GitHub Actions to create and approve pull'),
        (the_source_is_private, "Action", "tools/ralph, .* is private and has another owner.* Fix: Make it public"),
        (the_secret_is_missing, "Key", "gets no model key.* Fix: Run `gh secret set ANTHROPIC_API_KEY`"),
        (storage_is_full, "Artifact", "Actions storage is full.* Fix: Delete old artifacts"),
        (the_base_requires_signatures, "Signature", "requires signed commits on main.* Fix: Set `sign_commits = true`"),
        (the_key_is_wrong, "Key", "HOST does not accept ANTHROPIC_API_KEY"),
        (the_agent_cannot_be_installed, "Agent", "npm could not install .* network request failed"),
        (setup_fails, "Setup", "`setup` command failed with status 127"),
        (a_gate_fails, "Gates", r"The gate test failed on the runner\.  Fix: Repair it"),
        (a_rule_refuses_the_branch, "Push", "creations being restricted.* Fix: Exclude `ralph/"),
        (the_push_token_has_expired, "Push", "RALPH_PUSH_TOKEN for OWNER/REPO; it may have expired"),
        (the_steer_job_may_not_write, "Push", "Grant `contents: write` to the steer job"),
        (ci_never_starts, "CI", "ci did not start"),
        (the_workflow_is_disabled, "Run", "disabled workflow"),
        (no_runner_is_free, "Run", "No runner took .* Fix: Check the jobs' `runs-on`"),
        (the_user_may_not_write, "Run", "Your token may not push"),
        (the_pinned_release_is_older, "Action", "pins a Ralph that is older.* Fix: Run `ralph init`"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_planted_fault_is_named(installed, github, plant, link, cause):
    plant(installed, github)

    report = installed.report()

    failures = links_that_are("failed", report)
    assert (report["first_broken_link"], list(failures)) == (link, [link]), report["links"]
    assert re.search(cause, failures[link], re.DOTALL), failures[link]
    for private in (KEY, installed.token, "acme", "127.0.0.1", "our own code"):
        assert private not in json.dumps(report)


def test_what_cannot_be_checked_says_so_and_a_custom_agent_is_not_run(installed, github, agent):
    github.runner.steer_env.clear()
    installed.configure(f"agent_command = {json.dumps(agent.command)}")

    report = installed.report()

    assert (list(links_that_are("unknown", report)), agent.calls) == (["Agent", "Key"], [])
    assert "until a person approves the run" in links_that_are("warning", report)["CI"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_removes_everything_and_the_run_can_push_nothing_afterwards(installed, github, number):
    """SIGINT comes when the pull request is open, and SIGTERM when `steer` is about to push."""

    def interrupt(exchange):
        is_steer = exchange.token and exchange.token.login.endswith("[bot]")
        is_due = exchange.path.endswith("/pulls") if number == signal.SIGINT else "receive-pack" in str(exchange.query)
        if is_steer and is_due:
            github.site.after.clear()
            github.zygote.interrupt(installed.token, number)
            wait_until(lambda: any(run.cancellation for run in github.repo.runs if "ticket" in run.inputs))

    github.site.after.append(interrupt)

    code, output = installed.run("--yes")

    assert code == 128 + number and "The self-test was interrupted." in output, output
    assert len(github.repo.pulls()) == (number == signal.SIGINT)


def test_the_last_lines_name_the_first_broken_link_and_what_is_left_is_named_too(installed, github):
    setup_fails(installed, github)
    pull_requests_are_forbidden(installed, github)
    github.fail("DELETE", "/actions/artifacts/", 403)

    code, output = installed.run("--yes")

    assert code == 1 and re.search(r"FAIL +Clean-up +Not everything .*\n.*\n +Fix: .* delete its artifacts", output)
    assert re.search(r"\| .*no-such-tool: command not found", output)
    assert output.splitlines()[-2:] == [
        "The first broken link is Setup. The `setup` command failed with status 127.",
        "Fix: Correct `setup`, or add the tools that it needs to the work job in ralph.yml.",
    ]
    github.repo.artifacts.clear()


def test_a_later_self_test_removes_what_a_killed_one_left(installed, github):
    repo, head = github.repo, github.repo.head()
    places = {"default_branch": "main", "config_commit": head, "base": "main", "start": head}
    killed = SelfTest(number=NUMBERS[0], issued_at=github.site.now() - timedelta(days=1), **places)
    repo.storage.git("update-ref", killed.ref, killed.write(repo.storage.objects))
    github.push({"a": "a"}, killed.branch)
    the_workflow_is_disabled(installed, github)

    assert "Clean-up" in links_that_are("ok", installed.report())


def test_a_run_that_nobody_asked_for_does_nothing(installed, github):
    inputs = {"issue": str(NUMBERS[0]), "ticket": f"self-test-{NUMBERS[0]}"}
    runs.dispatch(github.repo, Token("alice"), "ralph.yml", "main", inputs)

    run = github.run_next()

    assert "Nothing to do" in run.log and "No self-test is waiting" in run.log
    assert not any(is_write(exchange) for exchange in github.site.traffic)


def test_it_asks_first(installed, github):
    command = [sys.executable, "-P", "-m", "ralph_bot", "doctor", "--live", "--json", "--repo", "acme/app"]

    ran = subprocess.run(command, input="n\n", env=installed.env, cwd=installed.folder, capture_output=True, text=True)

    assert (ran.returncode, ran.stdout) == (1, "") and "Go ahead? [Y/n]" in ran.stderr
    code, output = installed.run()
    assert code == 2 and "Pass --yes" in output
    assert not any(is_write(exchange) for exchange in github.site.traffic)
