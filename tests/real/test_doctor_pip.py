"""`ralph doctor` with a real virtual environment."""

import re

from tests.rig.patient import Patient


def test_pip_gets_an_environment_of_its_own_and_a_failed_setup_stops_the_gates(site, tmp_path, monkeypatch, capsys):
    patient = Patient(site, tmp_path / "checkout", monkeypatch, capsys)
    setup = 'setup = "command -v pip; exit 1"\n[quality_gates]\ntest = "true"\n'
    patient.push({".ralph/config.toml": setup})
    patient.git("clone", "--quiet", str(patient.repo.storage.path), ".")

    failure, gates = patient.examine()["Gates"].splitlines()

    assert re.match(r"FAIL `setup` already fails .*\| \S+/ralph-copy-\w+/venv/bin/pip ", failure)
    assert gates.startswith("? They were not run.")
