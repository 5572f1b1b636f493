"""Hides from the agent the files to which `setup` or a gate has written a gate secret."""

import os
import stat
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from ralph_bot.attempt.confinement.mounts import Mounts
from ralph_bot.file_sync import scan
from ralph_bot.text.sanitize.secrets import Secrets

# Larger files are archives and programs, and reading them all would delay every call.
_MAX_BYTES = 2_000_000


class WrittenSecrets:
    def __init__(self, values: Mapping[str, str]) -> None:
        self._secrets = Secrets(values)
        self._read: dict[tuple[str, int, int], set[str]] = {}

    def hide(self, mounts: Mounts, committed: Collection[Path], empty_file: Path) -> None:
        """Search all that the agent may write to, because the other commands can write nowhere else."""
        found: dict[Path, tuple[Path, set[str]]] = {}
        for path, source in mounts.writable() if self._secrets else ():
            for name, status in scan(source, ["."], lambda folder: folder == "./.git").items():
                if names := self._names_in(f"{source}/{name}", status):
                    found[path / name] = source / name, names
        # A value such as `postgres` that the repository itself holds is no secret, and libraries hold it too.
        public = {name for path in found.keys() & committed for name in found[path][1]}
        for path, (source, names) in found.items():
            if names - public:
                mounts.mask(path, source, empty_file)

    def _names_in(self, file: str, status: os.stat_result) -> set[str]:
        key = (file, status.st_ino, status.st_ctime_ns)
        if key not in self._read and stat.S_ISREG(status.st_mode) and status.st_size < _MAX_BYTES:
            with suppress(OSError), open(file, "rb") as opened:
                self._read[key] = self._secrets.found_in(opened.read())
        return self._read.get(key, set())
