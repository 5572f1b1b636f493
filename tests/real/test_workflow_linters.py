"""The actions, Ralph's own CI and the workflows that `ralph init` writes pass their linters."""

import subprocess

from tests.rig import ROOT


def test_no_linter_finds_anything():
    assert subprocess.run([ROOT / ".ci/lint-workflows"]).returncode == 0
