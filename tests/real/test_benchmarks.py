"""Each benchmark still runs. They are made as small as they can be, and no figure is judged."""

import pytest

from bench import checks, clone, commands, confinement, goals, iteration, logs, parallel, parallel_actions, scale
from bench.__main__ import PARTS
from tests.rig.bench import Bench

SMALL = {
    clone: {"TRACKED": 2, "PACKAGES": 1, "MEGABYTES": 1},
    confinement: {"STARTS": 1},
    goals: {"FILES": 3, "BAD": ("m001.py",), "START_SECONDS": 0, "FILE_SECONDS": 0},
    logs: {"SIZE": 100_000},
    parallel: {"STORIES": 2, "AGENT_SECONDS": 0},
    parallel_actions: {"STORIES": 1, "AGENT_SECONDS": 0},
}


@pytest.fixture(autouse=True)
def _own_state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def test_every_part_has_a_test_here():
    assert set(PARTS.values()) == {part.measure for part in (*SMALL, checks, commands, iteration, scale)}


@pytest.mark.parametrize("part", SMALL, ids=lambda part: part.__name__)
def test_a_whole_part(part, tmp_path, monkeypatch):
    for name, value in SMALL[part].items():
        monkeypatch.setattr(part, name, value)

    assert {len(row) for row in part.measure(tmp_path)} == {3}


def test_checks(tmp_path):
    bench = Bench(tmp_path)
    checks.commit_start(bench)

    assert checks.checks_seconds(bench, 1) > 0


def test_commands(tmp_path):
    assert commands.git_use(commands.ralph_loop, commands.repository(tmp_path, 1), 1, "touch done.txt") > 0


def test_iteration(tmp_path, monkeypatch):
    monkeypatch.setattr(iteration, "STORIES", 3)

    assert {len(row) for row in iteration.with_bytecode(tmp_path)} == {3}


@pytest.mark.parametrize("scene", [scene for _, _, scene in scale.SCENES], ids=lambda scene: scene.__name__)
def test_scale(scene, tmp_path):
    assert scale.play(tmp_path, scene, 2).endswith(" requests")


def test_report(tmp_path):
    assert scale.report(tmp_path, 2).endswith(" requests")
