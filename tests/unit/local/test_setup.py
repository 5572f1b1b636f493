"""When `ralph run` skips `setup`, and how the ledger splits a run's time."""

import json
import shutil

import pytest

from tests.rig.laptop import prd

SETUP = "echo ran >> $HOME/setups; sh install.sh"
INSTALL = "[ ! -e $HOME/offline ] && mkdir -p deps/lib && echo code > deps/lib/main\n"


@pytest.fixture
def project(laptop):
    laptop.configure(f"setup = {json.dumps(SETUP)}", "review = false")
    files = {".gitignore": "deps/\n", "install.sh": INSTALL, "requirements.txt": "one\n"}
    laptop.commit(files | {"prd.json": prd(*(f"Story {n}" for n in range(9)))})
    return laptop


def setups(laptop):
    return (laptop.home / "setups").read_text().count("ran")


def test_setup_runs_again_only_if_an_input_has_changed_and_what_it_made_is_put_back(project):
    output = project.expect(1, "run", "--max-iterations", "2")
    assert (setups(project), output.count("Setup is skipped")) == (1, 1)
    changes = [
        (lambda: project.commit({"README.md": "Other words\n"}), 0),
        (lambda: project.commit({"requirements.txt": "two\n"}), 1),
        (lambda: project.commit({"install.sh": f"# Installs.\n{INSTALL}"}), 1),
        (lambda: shutil.rmtree(project.clone / "1/project/deps"), 0),
        (lambda: (project.clone / "1/project/deps/lib/main").unlink(), 0),
        (lambda: shutil.rmtree(project.clone), 1),
    ]
    for number, (change, runs) in enumerate(changes):
        before = setups(project)
        change()
        project.expect(1, "run", "--once")
        assert setups(project) - before == runs, number
        assert (project.clone / "1/project/deps/lib/main").read_text() == "code\n"


def test_a_setup_that_failed_is_not_skipped_when_the_inputs_are_those_of_an_earlier_success(project, agent):
    project.expect(1, "run", "--once")
    project.commit({"requirements.txt": "two\n"})
    (project.home / "offline").touch()
    assert "The `setup` command failed" in project.expect(1, "run", "--once")
    project.commit({"requirements.txt": "one\n"})

    assert "The `setup` command failed" in project.expect(1, "run", "--once")
    assert agent.calls == ["story US-1"]


def test_the_ledger_counts_each_command_towards_its_own_part(laptop, agent):
    laptop.commit({"prd.json": prd("Add")})
    laptop.configure('setup = "sleep 0.2"', 'fix = "sleep 0.4"', "review = false")
    agent.once("story", "sleep 0.3; echo one > one.txt")
    laptop.expect(0, "run")

    (run,) = laptop.status("--verbose")["ledger"]
    queue, *parts = (run["timing"][f"{part}_seconds"] for part in ("queue", "setup", "agent", "verification"))
    assert all(seconds >= least for seconds, least in zip(parts, (0.2, 0.3, 0.4), strict=True))
    assert (queue > 0, sum(parts)) == (True, pytest.approx(run["usage"]["seconds"], abs=0.01))
    assert "Time: queue 0m" in laptop.expect(0, "status", "--verbose")
