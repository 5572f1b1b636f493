"""Ralph as users install it, run outside the checkout."""

import json
import os
import subprocess
import sys

import pytest

from tests.rig import ROOT
from tests.rig.checkout import SOURCE


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def clone(folder):
    run("git", "clone", "--quiet", ROOT, folder)
    run("git", "-C", folder, "remote", "set-url", "origin", "git@github.com:acme/ralph.git")
    run("git", "-C", folder, "update-ref", "refs/remotes/origin/pushed", "HEAD")
    return f"git+file://{folder}"


@pytest.mark.parametrize("origin", [wheel, clone])
def test_init_and_demo_work(origin, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python"]
    run(*pip, "install", "--no-compile", origin(tmp_path / "origin"))
    ralph, project = tmp_path / "venv/bin/ralph", tmp_path / "project"
    run("git", "init", "--quiet", project)
    there = {"cwd": project, "env": {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "LANG": "C.UTF-8"}}
    workflow = project / ".github/workflows/ralph.yml"

    run(ralph, "init", "--yes", "--source", SOURCE, **there)
    assert SOURCE.replace("@", "/actions/work@") in workflow.read_text()

    # Only an install from git knows where it came from.
    run(ralph, "init", "--yes", **there)
    commit = run("git", "-C", tmp_path / "origin", "rev-parse", "HEAD") if origin is clone else "a" * 40
    assert f"acme/ralph/actions/work@{commit}\n" in workflow.read_text()

    assert json.loads(run(ralph, "demo", "--json", **there))["status"] == "ready"


@pytest.mark.parametrize("options", [[], ["--editable"]], ids=["copied", "editable"])
def test_init_pins_the_commit_that_runs_after_the_clone_has_moved(options, tmp_path):
    clone(origin := tmp_path / "origin")
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    run(sys.executable, "-m", "uv", "pip", "install", "--python", tmp_path / "venv", *options, origin)
    git, project = (
        ["git", "-C", origin, "-c", "user.name=Tester", "-c", "user.email=t@example.com"],
        tmp_path / "project",
    )
    installed = run(*git, "rev-parse", "HEAD")
    run(*git, "commit", "--allow-empty", "-m", "Later")
    run(*git, "update-ref", "refs/remotes/origin/pushed", "HEAD")
    run("git", "init", "--quiet", project)

    run(tmp_path / "venv/bin/ralph", "init", "--yes", cwd=project, env={"PATH": os.defpath, "HOME": str(tmp_path)})

    commit = run(*git, "rev-parse", "HEAD") if options else installed
    assert f"acme/ralph/actions/work@{commit}\n" in (project / ".github/workflows/ralph.yml").read_text()
