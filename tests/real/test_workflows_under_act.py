"""What `ralph init` writes, and both actions, run by nektos/act against the fake GitHub."""

import pytest
import yaml

from ralph_bot.fake_github import pulls, runs
from ralph_bot.fake_github.demo_setup import APP
from ralph_bot.fake_github.models import Token
from ralph_bot.github.actions import CANNOT_UPLOAD
from ralph_bot.onboarding.doctor.self_test.request import Link
from ralph_bot.onboarding.init.workflows import WorkflowSettings, render_workflows
from ralph_bot.onboarding.source import ActionSource
from ralph_bot.text.messages.commits import MORE_STORIES
from ralph_bot.text.messages.markers import BODY_START
from tests.rig.act import ActRunner, act, workflow_payload
from tests.rig.checkout import SOURCE, Checkout
from tests.rig.github import ONE_STORY
from tests.rig.people import Issue, PullRequest
from tests.rig.self_test import MAIN, Installation, links_that_are, provider

MODEL_KEY, GATE_SECRET = "made-up-model-key", "made-up-gate-secret"
PROJECT = {
    "Makefile": 'test:\n\ttest -n "$$DATABASE_PASSWORD" && test -z "$$ANTHROPIC_API_KEY"\n',
    ".github/workflows/ci.yml": "name: ci\non: pull_request\n",
    # Each would break Ralph if the project's settings reached it.
    "typer.py": "raise SystemExit('the project shadowed a library')\n",
    ".python-version": "2.7\n",
    "uv.toml": 'required-version = "==0.0.1"\n',
}
TOOLCHAIN = """\
      - run: |
          echo "PYTHONPATH=$PWD" >> "$GITHUB_ENV"
          echo "UV_PYTHON=2.7" >> "$GITHUB_ENV"
          echo "PATH_BEFORE=$PATH" >> "$GITHUB_ENV"
      - uses: acme/ralph/actions/work"""


@pytest.mark.comments("halt")
def test_the_work_action_starts_no_agent_if_it_cannot_upload(github, agent, zygote, tmp_path):
    checkout = Checkout(tmp_path / "project", zygote, PROJECT).connect(github)
    checkout.init("--agent-command", agent.command)
    checkout.edit(".github/workflows/ralph.yml", "\njobs:", "\nenv:\n  STAND_IN_STORAGE_IS_FULL: full\njobs:")
    github.push(checkout.files)
    issue = github.open_issue(ONE_STORY)
    github.run_next()

    ActRunner(github, tmp_path / "act").execute(run := github.runner.queued())

    assert (run.conclusion, agent.calls) == ("failure", []) and CANNOT_UPLOAD in run.log
    assert issue.status == "needs_help: cannot_upload"


@pytest.mark.timeout(1200)
@pytest.mark.comments("ready")
def test_a_label_becomes_a_ready_pull_request(github, agent, zygote, tmp_path):
    checkout = Checkout(tmp_path / "project", zygote, PROJECT).connect(github)
    checkout.init("--agent-command", agent.command, "--key", "ANTHROPIC_API_KEY", ANTHROPIC_API_KEY=MODEL_KEY)
    checkout.edit(".ralph/config.toml", "# gate_secrets = []", 'gate_secrets = ["DATABASE_PASSWORD"]\nchecks_poll = 0')
    checkout.edit(".ralph/config.toml", "checks_poll = 0", "checks_poll = 0\nchecks_grace = 0")
    checkout.edit(".ralph/config.toml", "confine = true", f'confine = true\nwritable_paths = ["{tmp_path / "agent"}"]')
    checkout.edit(".github/workflows/ralph.yml", "      - uses: acme/ralph/actions/work", TOOLCHAIN)
    checkout.init()
    github.push(checkout.files)
    push_token = github.site.issue_token(APP)
    github.repo.secrets |= {"DATABASE_PASSWORD": GATE_SECRET, "RALPH_PUSH_TOKEN": push_token}
    ci, runner = github.add_ci("test -e US-001.txt"), ActRunner(github, tmp_path / "act")

    def run_ralphs():
        while run := github.runner.queued(ci=False):
            runner.execute(run)
            assert run.conclusion == "success", run.log

    issue = github.open_issue(ONE_STORY)
    run_ralphs()
    assert issue.status == "awaiting_checks", issue.status_comment
    ci.execute(github.runner.queued(ci=True))
    run_ralphs()

    assert issue.status == "ready", issue.status_comment
    assert issue.pull_request.is_ready and issue.pull_request.raw.author == APP.login
    assert issue.changed_files == ["US-001.txt"]
    assert agent.calls == ["story US-001", "review"]
    done = [(run.workflow, run.event, run.jobs) for run in github.repo.runs if run.workflow != ci.workflow]
    assert done[0] == ("ralph.yml", "issues", 1)
    assert ("ralph-relay.yml", "workflow_run", 1) in done
    assert done.count(("ralph.yml", "workflow_dispatch", 2)) == 2
    first = next(run for run in github.repo.runs if "ticket" in run.inputs)
    uploaded = {artifact.name for artifact in github.repo.artifacts if artifact.run == first.id}
    assert uploaded == {f"ralph-{kind}-{first.inputs['ticket']}-1" for kind in ("upload-test", "result", "files")}

    seen = dict(line.split("=", 1) for line in agent.environments[0].splitlines() if "=" in line)
    assert seen["ANTHROPIC_API_KEY"] == MODEL_KEY
    assert (seen["PYTHONPATH"], seen["UV_PYTHON"]) == (seen["PWD"], "2.7")
    # Confinement adds the folder for the programs that `setup` installs, and the action adds nothing.
    assert seen["PATH"] == f"/run/ralph/tools/bin:{seen['PATH_BEFORE']}"
    assert "ghs_" not in agent.environments[0] and GATE_SECRET not in agent.environments[0]

    assert github.runner.tick()
    run_ralphs()
    assert github.repo.workflows["ralph-sweep.yml"] is False


@pytest.mark.timeout(600)
@pytest.mark.parametrize("storage_is_full", [False, True])
def test_the_self_test_runs_in_the_installed_workflow(github, tmp_path, storage_is_full):
    with provider() as (url, requests):
        installed = Installation(github, tmp_path / "user", url, source="acme/ralph")
        own_npm = f'      - run: echo {installed.folder} >> "$GITHUB_PATH"\n      - uses: acme/ralph/actions/work'
        workflow = installed.files[MAIN].replace("      - uses: acme/ralph/actions/work", own_npm)
        github.push({MAIN: workflow + "env:\n  STAND_IN_STORAGE_IS_FULL: full\n" * storage_is_full})
        installed.execute = ActRunner(github, tmp_path / "act").execute

        report = installed.report()

    assert installed.leftovers == [] and set(installed.agent_calls) <= {"--version"}
    if storage_is_full:
        failures = links_that_are("failed", report)
        assert list(failures) == ["Artifact"] and "storage is full" in failures["Artifact"], report["links"]
    else:
        assert list(links_that_are("ok", report)) == [*Link, "Clean-up"], report["links"]
        assert set(requests) == {"GET /v1/models"}


@pytest.mark.timeout(600)
def test_a_steer_that_fails_turns_the_sweep_on(github, tmp_path):
    files = render_workflows(WorkflowSettings(ActionSource.parse(SOURCE)))
    github.push({f".github/workflows/{name}": text for name, text in files.items()})
    github.repo.workflows["ralph-sweep.yml"] = False
    runner, issue = ActRunner(github, tmp_path / "act"), github.open_issue(ONE_STORY)
    github.fail("POST", "/graphql", 401)

    runner.execute(run := github.runner.queued())

    assert "does not accept the token" in run.log, run.log
    assert (run.conclusion, issue.status, github.repo.workflows["ralph-sweep.yml"]) == ("failure", None, True)


def test_the_fake_github_starts_the_runs_that_the_workflows_would(github, tmp_path):
    repo, heard, known = github.repo, [], set()
    repo.settings.private, repo.workflows["ralph-base.yml"] = False, True

    def hear(event):
        started = {run.id: run.workflow for run in repo.runs if run.workflow.startswith("ralph")}
        heard.append(
            (event, workflow_payload(github.site, repo, event), {started[id] for id in started.keys() - known})
        )
        known.update(started)

    repo.listeners.append(hear)
    _do_everything(github)

    files = render_workflows(WorkflowSettings(ActionSource.parse(SOURCE), ci=["ci"]))
    assert {name for _, _, started in heard for name in started or [None]} == {
        *(None, "ralph.yml", "ralph-relay.yml", "ralph-sweep.yml", "ralph-base.yml")
    }
    for number, (event, payload, started) in enumerate(heard):
        would = {
            name
            for name, text in files.items()
            if _starts_a_job(tmp_path / f"{number}-{name}", text, event.name, payload)
        }
        assert would == started, (number, event.name, event.action, event.label, event.comment)


def _starts_a_job(folder, text, event, payload):
    workflow = yaml.safe_load(text)
    # YAML reads the key `on` as true, and act ignores `types`.
    workflow["on"] = workflow.pop(True)
    if event not in workflow["on"] or payload["action"] not in workflow["on"][event]["types"]:
        return False
    for job in workflow["jobs"].values():
        job["steps"] = [{"run": "true"}]
    records = list(act(folder, yaml.safe_dump(workflow, width=10_000), event, payload))
    assert records[-1]["exit"] == 0, records
    return any(record.get("jobResult") == "success" for record in records)


def _do_everything(github):
    repo, alice = github.repo, Token("alice")
    plain, blocker, own = (github.open_issue("Text", labels=()) for _ in range(3))
    plain.raw.blocked_by.append(blocker.number)
    own.label("Ralph")
    for issue in (plain, own):
        issue.label("bug")
        issue.edit(body="Other text")
        issue.comment("A note").delete()
        issue.close()
    own.reopen()
    own.comment("<!-- ralph:status -->\n/ralph help")
    own.unlabel("Ralph")
    plain.comment("/Ralph status")
    blocker.close()

    for branch, body in ((own.branch, BODY_START), ("feature", "Mine")):
        github.push({"a": "1\n"}, branch)
        with github.acting():
            pull = PullRequest(github, pulls.open_pull(repo, alice, branch, "main", "Title", body, False))
        pull.comment("A note")
        pull.review("COMMENT", "Hm", [("a", 1, "Here")])
        pull.reply(pull.threads[0], "And here").edit("And there")
        for message, by in ((f"One\n\n{MORE_STORIES}\n", APP.login), ("Two\n", "alice")):
            commit = github.push({"b": message}, branch, message, by)
            runs.finish(repo, runs.new_run(repo, "ci.yml", "ci", "pull_request", APP, branch, commit), "success")
        if branch == "feature":
            pull.review("COMMENT", "/Ralph fix it")
            adopted = Issue(github, pull.raw)
            adopted.label()
            adopted.label("bug")
            pull.review("COMMENT", "Adopted")
        pull.raw.pull.fork = "mallory/app"
        pull.review("COMMENT", "From a fork")
        pull.raw.pull.fork = None
        pull.close()
