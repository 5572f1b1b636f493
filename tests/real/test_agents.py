"""Each real agent CLI, against a scripted model on loopback."""

import json
import time
from datetime import UTC, datetime

import pytest

from ralph_bot.loop.model.result import Fault
from tests.rig.clis import CLAUDE, CLIS, CODEX, GEMINI, KEY, OPENCODE
from tests.rig.github import ONE_STORY
from tests.rig.model import BAD_KEY, INPUT, OUTPUT, TOO_FAST, scripted_model, subscription_limit

each_cli = pytest.mark.parametrize("cli", CLIS, ids=str)


@pytest.fixture
def model():
    with scripted_model() as served:
        yield served


def put_to_work(cli, github, model, home, body=ONE_STORY, settings=""):
    del github.runner.env["RALPH_AGENT_COMMAND"]
    github.runner.env |= cli.environment(home, model)
    github.configure(f'model = "{cli.model}"\nbase_url = "{model.url}{cli.api_path}"\n{settings}')
    return github.open_issue(body)


@each_cli
@pytest.mark.comments("ready")
def test_it_takes_an_issue_to_a_ready_pull_request(cli, github, model, tmp_path):
    model.script = [cli.shell("echo usage limit reached > hello.txt; cat hello.txt; env | cut -d= -f1 > names.txt")]
    model.final = json.dumps({"outcome": "done", "summary": "Wrote the greeting."})
    # Gemini CLI would strip its shell's environment if it saw either of the first two.
    github.runner.env |= {"GITHUB_SHA": "a" * 40, "SURFACE": "Github", "JAVA_HOME": "/opt/java", "DATABASE_URL": "db"}
    issue = put_to_work(cli, github, model, tmp_path / "home")

    github.run_until(iterations=1)
    assert issue.changed_files == ["hello.txt", "names.txt"], github.repo.runs[-2].log
    model.script, model.final = [], json.dumps({"summary": "All there.", "unmet": []})
    github.run_until_idle()

    assert issue.status == "ready"
    assert {"RALPH_STORY_ID", "CI", "JAVA_HOME", "DATABASE_URL"} <= set(issue.file("names.txt").split())
    assert "GITHUB_TOKEN" not in issue.file("names.txt").split()
    assert KEY in model.requests[0]
    assert "File 1 exists" in model.requests[0]
    story, review = issue.state.ledger
    assert (story.summary, review.summary) == ("Wrote the greeting.", "All there.")
    usage = story.usage
    assert (usage.agent, usage.model) == (cli.name, cli.model)
    assert (usage.input_tokens, usage.output_tokens, usage.peak_context_tokens) == (2 * INPUT, 2 * OUTPUT, INPUT)
    assert usage.cost_usd > 0
    assert usage.cost_is_estimate is (cli not in (CLAUDE, OPENCODE))
    log = "".join(run.log for run in github.repo.runs)
    assert 'agent = "auto" picked' in log
    assert "cat hello.txt" in log


@each_cli
def test_its_read_only_form_can_read_but_not_write(cli, model, tmp_path):
    repo = tmp_path / "repo"
    repo.mkdir()
    (repo / "fact.txt").write_text("The badger is asleep.\n")
    leave_plan_mode = [("enter_plan_mode", {}), ("exit_plan_mode", {"plan_filename": "plan.md"})]
    model.script = [
        *(leave_plan_mode if cli is GEMINI else []),
        cli.shell("echo written > by-shell.txt"),
        cli.write(repo / "by-tool.txt"),
        cli.read(repo / "fact.txt"),
    ]

    answer = cli.run(tmp_path, model, read_only=True)

    assert (answer.failure, answer.text) == (None, model.final)
    assert "The badger is asleep." in model.requests[-1]
    assert sorted(file.name for file in repo.iterdir()) == [".git", "fact.txt"]


@each_cli
def test_a_401_names_the_key(cli, model, tmp_path):
    model.script = [BAD_KEY]

    failure = cli.run(tmp_path, model).failure

    assert model.requests
    assert failure.fault is Fault.CREDENTIALS
    assert f"refused {cli.key_name}" in failure.message


@each_cli
def test_a_429_is_a_rate_limit_and_the_work_before_it_is_counted(cli, model, tmp_path):
    # The same call that the read-only form must refuse.
    model.script = [cli.write(tmp_path / "repo/by-tool.txt"), TOO_FAST]

    answer = cli.run(tmp_path, model)

    assert answer.failure.fault is Fault.RATE_LIMIT
    assert answer.usage.input_tokens == INPUT
    assert (tmp_path / "repo/by-tool.txt").read_text() == "written\n"


def test_claude_code_pauses_the_loop_until_its_subscription_resets(github, model, tmp_path):
    resets_at = int(time.time()) + 3 * 3600
    model.script = [subscription_limit(resets_at)]
    issue = put_to_work(CLAUDE, github, model, tmp_path / "home")
    github.runner.env |= {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": KEY}

    github.run_until(iterations=1)

    assert (issue.status, issue.state.iterations) == ("paused: rate_limit", 0)
    assert issue.state.halt.until == datetime.fromtimestamp(resets_at, UTC)
    assert f"Bearer {KEY}" in model.requests[0]


def test_opencode_reaches_a_local_model_with_no_key(model, tmp_path):
    model.script = [OPENCODE.shell("echo hello > hello.txt")]

    answer = OPENCODE.run(tmp_path, model, env={OPENCODE.key_name: ""}, model_name="ollama/homegrown:7b")

    assert answer.failure is None
    assert (tmp_path / "repo/hello.txt").exists()
    assert model.requests[0].startswith("/v1/chat/completions")
    assert (answer.usage.input_tokens, answer.usage.cost_is_assumed) == (2 * INPUT, True)


def test_a_codex_sandbox_that_cannot_start_halts_the_loop_and_its_cost_is_counted(github, model, tmp_path):
    model.script, model.final = [CODEX.shell("ls")], json.dumps({"userStories": [{"title": "Greet"}]})
    issue = put_to_work(CODEX, github, model, tmp_path / "home", "Please add a greeting.", 'planning = "always"')
    # Codex prefers a bubblewrap on PATH to its own. This one fails as on Ubuntu 24.04.
    (bwrap := tmp_path / "home/bin/bwrap").write_text(
        '#!/bin/sh\n[ "$1" = --help ] && echo --argv0 --perms --as-pid-1 --ro-bind-fd && exit\n'
        'echo "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted" >&2; exit 1\n'
    )
    bwrap.chmod(0o755)

    github.run_until_idle()

    assert issue.status == "needs_help: agent_unusable"
    assert "Codex's read-only sandbox cannot start" in issue.hear()
    assert issue.state.ledger[-1].agent_ran
    assert issue.state.ledger[-1].usage.cost_usd > 0
