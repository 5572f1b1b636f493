"""How CI chooses among the tests with third-party programs."""

import runpy
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.rig import ROOT

SCRIPT = runpy.run_path(ROOT / ".ci/real_tests.py")
GROUPS = tomllib.loads((ROOT / SCRIPT["GROUPS"]).read_text())


@pytest.mark.parametrize("name", GROUPS)
def test_a_group_names_only_files_that_exist(name):
    assert [spec for spec in SCRIPT["pathspecs_of"](GROUPS[name]) if not SCRIPT["files"](spec)] == []


def test_every_tool_is_installed_for_some_group():
    used = {"bubblewrap", *(tool for group in GROUPS.values() for tool in group["tools"])}
    assert used == {script.stem for script in (ROOT / ".ci/tools").iterdir()}


@pytest.mark.slow
def test_the_code_that_ci_may_skip_still_imports():
    command = [sys.executable, "-m", "pytest", "--collect-only", "--quiet", "tests/real", "docs/picture/render.py"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:]


@pytest.mark.slow
def test_a_group_runs_until_it_has_passed_with_its_present_files(tmp_path):
    # `python -m pytest` finds this pytest.py first.
    for name, text in {
        ".ci/real-tests.toml": '[image]\ntests = ["test_image.py"]\ntools = ["buildah"]\ncovers = ["docker"]',
        ".ci/tools/bubblewrap.sh": "",
        ".ci/tools/buildah.sh": "echo installed",
        "docker/file": "",
        "tests/real/test_image.py": "",
        "tests/real/test_other.py": "",
        "pytest.py": "import os, sys; print(*sys.argv); sys.exit(os.path.exists('broken'))",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    shutil.copy(ROOT / ".ci/real_tests.py", tmp_path / ".ci")
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)

    def runs_the_group(*arguments):
        done = subprocess.run([sys.executable, tmp_path / ".ci/real_tests.py", *arguments], capture_output=True)
        assert done.returncode == (tmp_path / "broken").exists()
        assert b"test_other.py" in done.stdout
        assert (b"installed" in done.stdout) == (b"test_image.py" in done.stdout)
        return b"test_image.py" in done.stdout

    assert runs_the_group("--changed") and runs_the_group("--changed")
    assert runs_the_group() and not runs_the_group("--changed") and runs_the_group()

    (tmp_path / "unrelated").touch()
    assert not runs_the_group("--changed")

    for name in ("docker/file", "docker/new", "tests/real/test_image.py"):
        (tmp_path / name).write_text("changed")
        assert runs_the_group("--changed") and runs_the_group("image")

    (tmp_path / "docker/file").unlink()
    (tmp_path / "broken").touch()
    assert runs_the_group() and runs_the_group("--changed")
