import os
from functools import partial

import pytest

from tests.rig.ci_workflows import propose_in


@pytest.fixture
def propose(tmp_path):
    return partial(propose_in, tmp_path)


@pytest.fixture
def fake_bwrap(tmp_path, monkeypatch):
    """Puts a script named `bwrap` first on the PATH, so that a test does not depend on the machine's bubblewrap."""

    def install(script="true", folder=tmp_path):
        (folder / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
        (folder / "bwrap").chmod(0o755)
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)

    return install
