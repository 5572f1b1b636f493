"""`ralph init --measure`, `--correct`, and the offers of both. tests/real has them confined."""

import io
import json
import os
import tomllib

import pytest

from ralph_bot.finding import Verdict
from ralph_bot.onboarding.doctor.gates import gates
from ralph_bot.onboarding.init.command import init
from ralph_bot.onboarding.init.config_file import with_timeouts
from ralph_bot.onboarding.init.options import InitOptions
from ralph_bot.onboarding.init.trial import timeout_for, trusted_part
from tests.rig.checkout import SOURCE, Checkout

pytestmark = pytest.mark.slow
CONFIG = ".ralph/config.toml"
CI = """
on: pull_request
jobs:
  ci:
    steps:
      - run: sh setup.sh
      - run: sh test.sh
      - run: sh lint.sh
      - run: absent-mypy
  site:
    steps:
      - run: sh publish.sh
"""


@pytest.fixture
def checkout(tmp_path, zygote, monkeypatch):
    """Its `setup` leaves a file outside the work tree, so it runs unconfined."""
    scripts = {"setup.sh": f"touch ready {tmp_path}/ran", "test.sh": "test -f ready", "lint.sh": "echo oh no; exit 3"}
    checkout = Checkout(tmp_path / "project", zygote, {".github/workflows/ci.yml": CI, **scripts})
    checkout.install("bash", "sh", "touch", "cat", "mkdir")
    checkout.env["RALPH_CONFINE"] = "false"
    monkeypatch.setenv("RALPH_CONFINE", "false")
    checkout.commit()
    return checkout


def timeouts(text):
    return {name: gate.get("timeout") for name, gate in tomllib.loads(text)["quality_gates"].items()}


def blocking(checkout):
    gates = tomllib.loads(checkout.files[CONFIG])["quality_gates"]
    return {name: gate["cmd"] for name, gate in gates.items() if gate.get("blocking", True)}


def test_yes_and_dry_run_run_nothing(checkout, tmp_path):
    checkout.init("--dry-run")
    said = checkout.init().words

    assert "gate test sh test.sh from ci.yml, job ci" in said
    assert "Left out: - ci.yml, job site: `sh publish.sh`. It publishes" in said
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_gate_that_fails_on_the_untouched_repository_does_not_block_until_it_passes(checkout, is_committed):
    if is_committed:
        checkout.init()
        checkout.commit()

    said = checkout.init("--measure").words

    assert blocking(checkout) == {"test": "sh test.sh"}
    assert timeouts(checkout.files[CONFIG]) == {"test": 300, "lint": None, "types": None}
    assert "It failed with status 3. | oh no" in said and "It needs a program that is not on this machine" in said
    assert "ready" not in checkout.files

    checkout.write({"lint.sh": "true"})
    checkout.commit()
    checkout.init("--measure")

    assert blocking(checkout) == {"test": "sh test.sh", "lint": "sh lint.sh"}


def test_gates_that_a_person_committed_stay_as_they_are(checkout):
    checkout.write({CONFIG: (own := '[quality_gates.mine]\ncmd = "sh lint.sh"\n')})
    checkout.commit()

    assert "were left as you set them: mine" in checkout.init("--measure").words
    assert checkout.files[CONFIG] == own


def test_a_gate_finds_what_the_one_before_it_built(checkout):
    gates = 'quality_gates = {build = "mkdir out && touch out/a", test = "test -f out/a", bad = "false"}'
    checkout.write({".gitignore": "out"})
    checkout.commit()
    checkout.write({CONFIG: gates})

    checkout.init("--measure")

    assert list(blocking(checkout)) == ["build", "test"]


@pytest.mark.parametrize(("fix", "stays"), [("exit 1", True), ("absent-formatter", False), ("echo > test.sh", False)])
def test_a_formatter_that_is_missing_or_rewrites_untouched_files_is_removed(checkout, fix, stays):
    checkout.install("make")
    checkout.write({".github/workflows/ci.yml": "on: release", "Makefile": f"test:\n\t@:\nformat:\n\t{fix}\n"})
    checkout.commit()

    assert "fix make format" in checkout.init("--measure").words
    assert ("fix" in tomllib.loads(checkout.files[CONFIG])) is stays


def test_commands_that_a_person_wrote_and_has_not_committed_are_kept(checkout):
    checkout.install("make")
    checkout.write({"Makefile": "test:\n\t@:\n"})
    checkout.commit()
    checkout.write({CONFIG: 'fix = "absent-formatter"\n[quality_gates.mine]\ncmd = "sh test.sh"\nenv = {A = "b"}\n'})

    said = checkout.init("--measure").words

    mine = {"cmd": "sh test.sh", "env": {"A": "b"}, "blocking": False}
    assert tomllib.loads(checkout.files[CONFIG]) == {"fix": "absent-formatter", "quality_gates": {"mine": mine}}
    assert "Correct `fix`" in said


def test_the_projects_files_supply_the_commands_if_those_of_ci_fail(checkout):
    checkout.install("make")
    checkout.write({"setup.sh": "exit 1", "Makefile": "test:\n\t@:\n"})
    checkout.commit()

    checkout.init("--measure")

    assert blocking(checkout) == {"test": "make test"} and "setup" not in tomllib.loads(checkout.files[CONFIG])


def test_a_download_that_fails_does_not_keep_the_other_gates_from_running(checkout):
    checkout.write({".github/workflows/ci.yml": CI.replace("absent-mypy", "pre-commit run")})
    checkout.commit()

    assert "sh setup.sh && pre-commit install-hooks" in checkout.init("--measure").words
    assert blocking(checkout) == {"test": "sh test.sh"}
    assert tomllib.loads(checkout.files[CONFIG])["setup"] == "sh setup.sh"


def test_a_checkout_without_the_files_of_earlier_commits_can_be_measured(checkout):
    blob = checkout.git("rev-parse", "HEAD:lint.sh")
    checkout.write({"lint.sh": "true"})
    checkout.commit()
    (checkout.path / ".git/objects" / blob[:2] / blob[2:]).unlink()

    assert "These gates pass: test, lint." in checkout.init("--measure").words


def test_submodules_are_in_the_copy(checkout, tmp_path, zygote):
    library = Checkout(tmp_path / "library", zygote, {"a": ""})
    library.commit()
    checkout.env["PATH"] += f"{os.pathsep}{os.defpath}"
    checkout.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", str(library.path), "lib")
    checkout.write({"test.sh": "test -f lib/a"})
    checkout.edit(".github/workflows/ci.yml", "steps:", "steps:\n      - run: git submodule update --init")
    checkout.commit()

    checkout.init("--agent-command", "false")

    assert "These gates pass: test." in checkout.init("--measure").words
    assert checkout.workflow()["jobs"]["work"]["steps"][0]["with"]["submodules"] == "recursive"


@pytest.fixture
def answering(tmp_path):
    """Return the command of an agent that keeps its prompt and gives this answer."""

    def agent(answer):
        (tmp_path / "answer").write_text(answer if isinstance(answer, str) else json.dumps(answer))
        return f"cat >> {tmp_path}/prompts; cat {tmp_path}/answer"

    return agent


GOOD = {"test": "sh test.sh", "lint": "sh -n lint.sh"}


def test_one_call_corrects_the_draft_and_cannot_weaken_confinement(checkout, tmp_path, answering):
    exempt = {"cmd": GOOD["lint"], "confine": False, "env": {"JAVA_HOME": "/"}}
    answer = {"gates": {**GOOD, "lint": exempt, "more": "sh lint.sh"}, "confine": False, "allowed_hosts": ["a.test"]}

    checkout.init("--correct", "--agent-command", answering(answer))

    config, prompts = tomllib.loads(checkout.files[CONFIG]), (tmp_path / "prompts").read_text()
    assert blocking(checkout) == GOOD and config["quality_gates"]["lint"] == {"cmd": GOOD["lint"], "timeout": 300}
    assert (config["confine"], config["setup"], config.get("allowed_hosts")) == (True, "sh setup.sh", None)
    assert prompts.count("## What failed") == 1 and "oh no" in prompts and "- run: sh publish.sh" in prompts


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("I could not.", "no JSON object"),
        ({"gates": {**GOOD, "lint": "sh lint.sh || true"}}, "checks nothing"),
        ({"gates": {**GOOD, "lint": "npm publish"}}, "It publishes"),
        ({"gates": GOOD, "setup": "sudo true"}, "It uses `sudo`"),
        ({"gates": {**GOOD, "lint": "sh -n lint.sh #\x1b[2K"}}, "cannot be seen"),
        ({"gates": {"test": {"cmd": "sh test.sh", "working_dir": ".."}}}, "outside the repository"),
        ({"gates": {"lint": GOOD["lint"]}}, "This is no better"),
    ],
)
def test_a_bad_answer_leaves_the_measured_draft(checkout, answering, answer, reason):
    assert reason in checkout.init("--correct", "--agent-command", answering(answer)).words
    assert blocking(checkout) == {"test": "sh test.sh"}


@pytest.mark.parametrize(("typed", "is_asked"), [("y\ny\ny\n", True), ("y\ny\n\n", False)])
def test_the_call_is_offered_at_the_prompt(checkout, monkeypatch, answering, typed, is_asked):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    init(InitOptions(checkout.path, source=SOURCE, agent_command=answering({"gates": GOOD})))
    assert (blocking(checkout) == GOOD) is is_asked


@pytest.mark.parametrize(
    ("setup", "trusted"),
    [("npm ci && make", None), ("npm ci && node get.js", "npm ci"), ("npm ci --foo && node get.js", "")],
)
def test_only_the_drafts_own_commands_in_an_agents_setup_are_trusted(setup, trusted):
    assert trusted_part(setup, "npm ci && make") == trusted


def test_corrected_gates_are_written_in_the_order_in_which_they_passed(checkout, answering):
    gates = {"build": "sh -n setup.sh", "lint": GOOD["lint"], "test": GOOD["test"]}
    checkout.init("--correct", "--agent-command", answering({"gates": gates}))
    assert list(blocking(checkout).items()) == list(gates.items())


def test_measure_alone_pays_for_no_call(checkout, tmp_path, answering):
    assert "`ralph init --correct` lets" in checkout.init("--measure", "--agent-command", answering("")).words
    assert not (tmp_path / "prompts").exists()


@pytest.mark.parametrize(("typed", "timeout"), [("y\ny\n", 300), ("y\n\n", None), ("y\n", None)])
def test_only_a_typed_yes_accepts_the_offer(checkout, tmp_path, monkeypatch, typed, timeout):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    init(InitOptions(checkout.path, source=SOURCE, agent_command="false"))
    assert (timeouts(checkout.files[CONFIG])["test"], (tmp_path / "ran").exists()) == (timeout, bool(timeout))


def test_no_gate_runs_after_a_failed_setup(checkout):
    checkout.write({CONFIG: 'setup = "false"\n[quality_gates.unit]\ncmd = "true"\n'})
    assert "No gate was measured. Correct `setup`" in checkout.init("--measure").words
    assert timeouts(checkout.files[CONFIG]) == {"unit": None}


def test_doctor_keeps_an_install_behind_a_script_out_of_the_users_python(checkout, tmp_path, monkeypatch):
    """The stand-in for Python only makes the folder of a virtual environment."""
    (tmp_path / "python3").write_text('#!/bin/sh\nmkdir -p "$3/bin"\n')
    (tmp_path / "python3").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.defpath}")
    gate = """cmd = 'test -d "$(dirname "${UV_PYTHON:?}")" && test "$PIP_REQUIRE_VIRTUALENV"'"""
    checkout.write(
        {CONFIG: f'setup = "sh setup.sh"\n[quality_gates.unit]\n{gate}', "setup.sh": ": uv pip install --system ."}
    )
    checkout.commit()

    assert [finding.verdict for finding in gates(checkout.path, None)] == [Verdict.OK]


@pytest.mark.parametrize(("seconds", "timeout"), [(0.1, 300), (75, 300), (76, 360), (900, 3600)])
def test_a_timeout_leaves_room_for_a_slower_runner(seconds, timeout):
    assert timeout_for(seconds) == timeout


def test_timeouts_fit_into_each_way_of_writing_a_gate():
    text = '# Ours.\n[quality_gates]\na = "x"\nb = {cmd = "y"}\n[quality_gates.c]\ncmd = "z" # slow\ntimeout = 1\n'
    written = with_timeouts(text, {"a": 300, "b": 360, "c": 420}, 1200)
    assert (timeouts(written), tomllib.loads(written)["setup_timeout"]) == ({"a": 300, "b": 360, "c": 420}, 1200)
    assert "# Ours." in written and "# slow" in written
