"""What `ralph init` proposes for confinement, and what `ralph doctor` says about it."""

import json
import tomllib

import pytest

from tests.rig.checkout import SOURCE, Checkout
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


@pytest.mark.parametrize(("test", "need"), [("docker compose up -d && jest", "docker"), ("sudo jest", "sudo")])
def test_a_gate_that_cannot_run_confined_is_left_to_ci(tmp_path, zygote, test, need):
    said, config = init(tmp_path, zygote, project("npx eslint .", test=test))

    assert (config["confine"], config["quality_gates"]) == (True, {"lint": {"cmd": "npx eslint ."}})
    assert f"`npm test`. It uses `{need}`, which a confined command cannot, so it is left to CI." in said


@pytest.mark.parametrize(
    ("line", "gates"),
    [("# We stopped using testcontainers.", {"test": {"cmd": "npm test"}}), ("testcontainers", None)],
)
def test_testcontainers_never_exempts_a_gate(tmp_path, zygote, line, gates):
    _, config = init(tmp_path, zygote, {**project(), "requirements-dev.txt": line})

    assert (config["confine"], config.get("quality_gates")) == (True, gates)


def test_a_setup_that_needs_root_becomes_a_step_of_the_job(propose):
    found = propose("on: release", {"Makefile": "setup:\n\tsudo apt-get install jq\ntest:\n\t./run\n"})

    assert (found.toolchain, found.config.setup) == ([{"run": "make setup"}], None)
    assert "confine = true" in found.files[CONFIG] and "confine = false" not in found.files[CONFIG]


def test_measure_runs_nothing_where_it_cannot_confine(tmp_path, zygote):
    checkout = Checkout(tmp_path / "app", zygote, project())

    ran = checkout.run("--yes", "--measure", "--source", SOURCE)

    assert ran.code == 2 and "bubblewrap is not installed" in ran.words
    assert CONFIG not in checkout.files


def test_an_upgrade_keeps_the_configuration(tmp_path, zygote):
    _, config = init(tmp_path, zygote, {**project(), CONFIG: 'agent = "claude"\n'})

    assert config == {"agent": "claude"}


@pytest.mark.parametrize(
    ("config", "job", "bwrap", "finding"),
    [
        ("confine = false", "", "exit 1", "ok It is off, so the agent holds its key"),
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
