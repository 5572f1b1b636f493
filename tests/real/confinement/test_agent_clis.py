"""Each real agent CLI, confined, against a scripted model on loopback."""

import json
import os
import secrets
import shutil
import subprocess

import pytest

from ralph_bot.loop.model.result import Fault
from tests.rig.certificates import company_certificate
from tests.rig.clis import CLIS
from tests.rig.github import ONE_STORY
from tests.rig.model import BAD_KEY, INPUT, OUTPUT, scripted_model

pytestmark = pytest.mark.parametrize("cli", CLIS, ids=str)


def open_issue(cli, github, model, home, key, settings=""):
    del github.runner.env["RALPH_AGENT_COMMAND"]
    github.runner.env |= cli.environment(home, model) | {cli.key_name: key, "A_COPY": key}
    github.configure(f'confine = true\nmodel = "{cli.model}"\nbase_url = "{model.url}{cli.api_path}"\n{settings}')
    return github.open_issue(ONE_STORY)


def places_that_hold(text):
    """A line of shell. It does not hold the text itself, and it skips only the folders that the system owns."""
    pattern = f"'{text[:-1]}[{text[-1]}]'"
    folders = "$(ls -d /* | grep -vxE '/(usr|sys|opt|proc|dev|bin|sbin|lib.*)') /dev/shm"
    files = "/proc/[0-9]*/environ /proc/[0-9]*/cmdline /proc/[0-9]*/fd/0"
    return f"(env | grep {pattern}; grep -rls -D skip --exclude-dir=node_modules {pattern} {folders} {files})"


@pytest.mark.comments("ready")
def test_it_finishes_a_story_and_only_the_model_sees_the_key(cli, github, model, tmp_path):
    key = f"made-up-{secrets.token_hex(16)}"
    search = f"{places_that_hold(key)} > key.txt; {places_that_hold('sk-ralph-dummy')} | wc -l > dummy.txt"
    model.script, model.final = [cli.shell(search)], json.dumps({"outcome": "done", "summary": "Searched."})
    issue = open_issue(cli, github, model, tmp_path / "home", key)

    github.run_until(iterations=1)
    assert issue.changed_files == ["dummy.txt", "key.txt"], github.repo.runs[-2].log
    served = len(model.requests)
    model.script, model.final = [], json.dumps({"summary": "All there.", "unmet": []})
    github.run_until_idle()

    assert issue.status == "ready"
    # The same search does find the dummy key.
    assert (issue.file("key.txt"), int(issue.file("dummy.txt")) > 0) == ("", True)
    assert all(key in request.partition("\n\n")[0] for request in model.requests)
    story, review = issue.state.ledger
    assert (story.summary, review.summary) == ("Searched.", "All there.")
    assert (story.usage.input_tokens, story.usage.output_tokens) == (served * INPUT, served * OUTPUT)
    assert (story.usage.from_gateway, story.blocked_hosts, review.blocked_hosts) == (True, [], [])


def test_it_is_cut_off_within_one_request_of_its_tokens(cli, github, model, tmp_path):
    model.script = [cli.shell(f"echo {n} >> work.txt") for n in range(50)]
    issue = open_issue(cli, github, model, tmp_path / "home", "made-up-key-for-tests", "max_tokens = 10000")

    github.run_until_idle()

    (run,) = issue.state.ledger
    assert len(model.requests) == 4, github.repo.runs[-2].log
    assert (run.usage.input_tokens, run.usage.output_tokens) == (4 * INPUT, 4 * OUTPUT)
    assert "tokens" in run.failure.message
    assert "max_tokens" in issue.hear()
    assert issue.state.work["story US-001"].change


@pytest.fixture
def repo(tmp_path):
    """It has a commit, as every tree does in which Ralph runs an agent."""
    (path := tmp_path / "repo").mkdir()
    script = "git init && git -c user.name=Tester -c user.email=tester@example.com commit --allow-empty -m Start"
    subprocess.run(script, shell=True, cwd=path, env={"PATH": os.defpath}, check=True, capture_output=True)
    return path


def test_a_read_only_step_reads_and_does_not_write(cli, model, repo, tmp_path):
    (repo / "fact.txt").write_text("The badger is asleep.\n")
    model.script = [cli.shell("echo x > by-shell.txt"), cli.write(repo / "by-tool.txt"), cli.read(repo / "fact.txt")]

    answer = cli.run(tmp_path, model, read_only=True, confine=True)

    assert (answer.failure, answer.text) == (None, "Finished.")
    assert "The badger is asleep." in model.requests[-1]
    assert sorted(path.name for path in repo.iterdir()) == [".git", "fact.txt"]


@pytest.mark.usefixtures("repo")
def test_a_refused_key_is_still_recognised(cli, model, tmp_path):
    model.script = [BAD_KEY]

    answer = cli.run(tmp_path, model, confine=True)

    assert (answer.failure.fault, answer.usage.tokens) == (Fault.CREDENTIALS, 0)


@pytest.mark.usefixtures("repo")
def test_a_companys_certificate_stops_it_until_a_variable_names_the_root(cli, tmp_path):
    tls, root = company_certificate(tmp_path)
    with scripted_model(tls) as model:
        refused = cli.run(tmp_path, model, confine=True)
        shutil.rmtree(tmp_path / "scratch")
        trusted = cli.run(tmp_path, model, confine=True, env={"NODE_EXTRA_CA_CERTS": str(root)})

    assert refused.failure.fault is Fault.AGENT_MISSING and "certificate" in refused.failure.message, refused.failure
    assert (trusted.failure, trusted.text) == (None, "Finished.")
