"""`ralph init` writes the chores' trigger, and `ralph doctor` misses it."""

from tests.rig.checkout import Checkout
from tests.rig.patient import Patient, workflows

CONFIG, FILE = ".ralph/config.toml", ".github/workflows/ralph-chores.yml"
CHORE = '[chores.tidy]\nschedule = "30 5 * * MON"\ntext = "Tidy up."\n'


def test_init_keeps_the_trigger_in_step_with_the_chores(tmp_path, zygote):
    checkout = Checkout(tmp_path / "app", zygote, {CONFIG: f'agent = "claude"\n{CHORE}'})
    checkout.init()
    checkout.edit(CONFIG, "30 5", "10 22")
    checkout.edit(FILE, "ubuntu-slim", "self-hosted")
    checkout.init()

    workflow = checkout.workflow("ralph-chores.yml")
    assert workflow["on"]["schedule"] == [{"cron": "10 22 * * *"}, {"cron": "43 14 * * *"}]
    base = checkout.workflow("ralph-base.yml")["jobs"]["relay"]
    assert base.pop("if") and workflow["jobs"]["relay"] == base | {"runs-on": "self-hosted"}

    checkout.write({CONFIG: 'agent = "claude"\n'})
    checkout.init()
    assert FILE not in checkout.files


def test_doctor_says_when_the_trigger_is_missing_outdated_or_off(site, tmp_path, monkeypatch, capsys):
    patient = Patient(site, tmp_path / "checkout", monkeypatch, capsys)
    monkeypatch.setenv("RALPH_CONFINE", "false")

    def examine(is_enabled=True, **settings):
        patient.repo.workflows["ralph-chores.yml"] = is_enabled
        patient.push({CONFIG: CHORE, **workflows(**settings)})
        return patient.examine("--no-gates")["Workflows"]

    assert examine(token_url="https://ralph.example.com/token").startswith("ok")
    assert examine().startswith(f"FAIL {FILE} is not on main. Fix: Run `ralph init`")
    assert examine(chore_times=["17 6 * * *"]).startswith("warn ralph-chores.yml has other times than the chores")
    times = ["30 5 * * *", "43 14 * * *"]
    assert examine(False, chore_times=times).startswith("FAIL ralph-chores.yml is disabled")
    assert examine(chore_times=times).startswith("ok")
