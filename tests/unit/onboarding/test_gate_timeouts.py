"""`ralph init --measure`, and the offer to measure."""

import io
import os
import tomllib

import pytest

from ralph_bot.finding import Verdict
from ralph_bot.onboarding.config_file import with_timeouts
from ralph_bot.onboarding.doctor.gates import gates
from ralph_bot.onboarding.gate_timeouts import timeout_for
from ralph_bot.onboarding.init import init
from ralph_bot.onboarding.options import Options
from tests.rig.checkout import SOURCE, Checkout

pytestmark = pytest.mark.slow
CONFIG = ".ralph/config.toml"
CI = """
on: pull_request
jobs:
  ci:
    steps:
      - run: sh setup.sh
      - {name: Unit, run: sh unit.sh}
      - {name: Broken, run: sh broken.sh}
      - {name: Absent, run: no-such-program}
  site:
    steps:
      - run: sh publish.sh
"""


@pytest.fixture
def checkout(tmp_path, zygote, monkeypatch):
    """Its `setup` leaves a file outside the work tree, so it runs unconfined."""
    scripts = {"setup.sh": f"touch ready {tmp_path}/ran", "unit.sh": "test -f ready", "broken.sh": "echo oh no; exit 3"}
    checkout = Checkout(tmp_path / "project", zygote, {".github/workflows/ci.yml": CI, **scripts})
    checkout.env["PATH"] += f"{os.pathsep}/usr/bin{os.pathsep}/bin"
    checkout.env["RALPH_CONFINE"] = "false"
    monkeypatch.setenv("RALPH_CONFINE", "false")
    checkout.git("add", ".")
    checkout.git("-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--quiet", "--message", "First")
    return checkout


def timeouts(text):
    return {name: gate.get("timeout") for name, gate in tomllib.loads(text)["quality_gates"].items()}


def test_yes_runs_nothing_and_measure_sets_the_timeouts_of_the_gates_that_pass(checkout, tmp_path):
    first = checkout.init()
    assert "gate unit sh unit.sh from ci.yml, job ci" in first.words
    assert "Left out: - ci.yml, job site: `sh publish.sh`. It publishes" in first.words
    assert not (tmp_path / "ran").exists()

    second = checkout.init("--measure")

    assert timeouts(checkout.files[CONFIG]) == {"unit": 300, "broken": None, "absent": None}
    assert "It failed with status 3, so its timeout stays. | oh no" in second.words
    assert "It needs a program that is not on this machine" in second.words
    assert "ready" not in checkout.files


@pytest.mark.parametrize(("typed", "timeout"), [("y\ny\n", 300), ("y\n\n", None), ("y\n", None)])
def test_only_a_typed_yes_accepts_the_offer(checkout, tmp_path, monkeypatch, typed, timeout):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    init(Options(checkout.path, source=SOURCE, agent="claude"))
    assert (timeouts(checkout.files[CONFIG])["unit"], (tmp_path / "ran").exists()) == (timeout, bool(timeout))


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
    checkout.git(
        "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--quiet", "--all", "--message", "Second"
    )

    assert [finding.verdict for finding in gates(checkout.path, None, print)] == [Verdict.OK]


@pytest.mark.parametrize(("seconds", "timeout"), [(0.1, 300), (75, 300), (76, 360), (900, 3600)])
def test_a_timeout_leaves_room_for_a_slower_runner(seconds, timeout):
    assert timeout_for(seconds) == timeout


def test_timeouts_fit_into_each_way_of_writing_a_gate():
    text = '# Ours.\n[quality_gates]\na = "x"\nb = {cmd = "y"}\n[quality_gates.c]\ncmd = "z" # slow\ntimeout = 1\n'
    written = with_timeouts(text, {"a": 300, "b": 360, "c": 420}, 1200)
    assert (timeouts(written), tomllib.loads(written)["setup_timeout"]) == ({"a": 300, "b": 360, "c": 420}, 1200)
    assert "# Ours." in written and "# slow" in written
