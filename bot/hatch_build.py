"""Records the commit that a wheel is built from, because the clone may have moved when `ralph init` needs it."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class RecordCommit(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        try:
            commit = subprocess.check_output(["git", "--git-dir=.git", "rev-parse", "HEAD"], cwd=self.root)
        except (OSError, subprocess.CalledProcessError):
            return
        self._folder = tempfile.TemporaryDirectory()
        (file := Path(self._folder.name, "commit")).write_bytes(commit)
        build_data["extra_metadata"][str(file)] = "commit"
