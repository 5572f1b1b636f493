"""What `ralph init` proposes for confinement, and what `ralph doctor` says about it."""

import json
import tomllib

import pytest

from tests.rig.checkout import Checkout
from tests.rig.patient import Patient, workflows

CONFIG, MAIN = ".ralph/config.toml", ".github/workflows/ralph.yml"
SERVICES = '    services: {postgres: {image: postgres, ports: ["5432:5432"]}}\n'


def project(*steps, test="node --test", job=""):
    lines = "".join(f"      - run: {step}\n" for step in ("npm ci", *steps, "npm test"))
    ci = f"on: pull_request\njobs:\n  test:\n    runs-on: ubuntu-latest\n{job}    steps:\n{lines}"
    return {".github/workflows/ci.yml": ci, "package.json": json.dumps({"scripts": {"test": test}})}


def init(tmp_path, zygote, files):
    checkout = Checkout(tmp_path / "app", zygote, files)
    return checkout.init().words, tomllib.loads(checkout.files[CONFIG])


def test_a_new_configuration_is_confined_and_reaches_the_services_of_ci(tmp_path, zygote):
    said, config = init(tmp_path, zygote, project(job=SERVICES))

    assert (config["confine"], config["allowed_ports"]) == (True, [5432])
    assert "on this machine bubblewrap is not installed. So `ralph run` stops here" in said


def test_a_gate_that_needs_docker_opts_out(tmp_path, zygote):
    said, config = init(tmp_path, zygote, project(test="docker compose up -d && node --test"))

    assert (config["confine"], config["quality_gates"]["test"]["confine"]) == (True, False)
    assert "These gates need Docker, so they run the agent's code unconfined: test." in said


def test_a_project_whose_commands_need_root_is_left_unconfined_and_told_why(tmp_path, zygote):
    said, config = init(tmp_path, zygote, project(test="sudo node --test"))

    assert config["confine"] is False
    assert "The agent will not be confined, because the gate test uses `sudo`." in said


def test_an_upgrade_does_not_turn_it_on(tmp_path, zygote):
    _, config = init(tmp_path, zygote, {**project(), CONFIG: 'agent = "claude"\n'})

    assert config == {"agent": "claude"}


@pytest.mark.parametrize(
    ("config", "job", "bwrap", "finding"),
    [
        ("", "", "exit 1", "ok It is off, so the agent holds its key"),
        ("confine = true", "", "true", "ok bubblewrap works on this machine."),
        ("confine = true", "", "exit 1", "warn `ralph run` would stop on this machine"),
        ("confine = true", "    container: node:22\n", "true", "FAIL The work job runs in a container"),
        ("confine = true", SERVICES, "true", "set `allowed_ports = [5432]`"),
    ],
)
def test_doctor_checks_the_work_job_and_this_machine(
    site, tmp_path, monkeypatch, capsys, fake_bwrap, config, job, bwrap, finding
):
    fake_bwrap(bwrap)
    patient, files = Patient(site, tmp_path / "checkout", monkeypatch, capsys), workflows()
    patient.push(
        {**files, MAIN: files[MAIN].replace("    cache-mode: read", f"{job}    cache-mode: read"), CONFIG: config}
    )

    (found,) = patient.examine("--no-gates")["Confinement"].splitlines()

    assert finding in found
