"""Runs the code of an earlier release, taken from this repository's history."""

import io
import subprocess
import sys
import tarfile
from pathlib import Path

from tests.rig import ROOT

FORMAT_1, FORMAT_2 = "a335570", "a684459"


def files_of(commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    assert archive.returncode == 0, f"This test needs the commit {commit}. Run `git fetch --unshallow`."
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    return Path(folder)


def launcher(release):
    """Return a launcher for the fake GitHub's runner that starts `ralph` from the release in this folder."""

    def launch(arguments, env, cwd, log):
        with log.open("ab") as output:
            command, env = (
                [sys.executable, "-P", "-m", "ralph_bot", *arguments],
                {**env, "PYTHONPATH": f"{release}/bot"},
            )
            return subprocess.call(command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    return launch
