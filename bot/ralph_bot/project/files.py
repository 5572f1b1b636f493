"""Reads the files of a project."""

import json
import posixpath
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ralph_bot.errors import BadInput


@dataclass(frozen=True)
class Project:
    root: Path
    # The files that git does not ignore. A command is followed only into these.
    paths: frozenset[str] = frozenset()

    def first(self, *names: str) -> str | None:
        """Return the first of these files that exists."""
        return next((name for name in names if (self.root / name).is_file()), None)

    def text(self, *names: str) -> str:
        """Return the joined text of those of these files that exist."""
        paths = (self.root / name for name in names)
        return "\n".join(path.read_text("utf-8-sig", errors="replace") for path in paths if path.is_file())

    def table(self, name: str, *keys: str) -> dict[str, Any]:
        """Return a table inside a TOML or JSON file, or an empty one if there is none."""
        text = self.text(name)
        try:
            found = json.loads(text or "{}") if name.endswith(".json") else tomllib.loads(text)
        except ValueError as error:
            raise BadInput(f"{name} cannot be read: {error}. Correct it, and run `ralph init` again.") from error
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}

    def package_scripts(self, folder: str = ".") -> dict[str, str]:
        # A test fixture may be invalid on purpose.
        with suppress(BadInput, OSError):
            return {name: str(script) for name, script in self.table(f"{folder}/package.json", "scripts").items()}
        return {}

    @cached_property
    def packages(self) -> dict[str, dict[str, str]]:
        """Return the scripts of every package.json, by its folder."""
        manifests = sorted(path for path in self.paths if posixpath.basename(path) == "package.json")
        return {(folder := posixpath.dirname(path) or "."): self.package_scripts(folder) for path in manifests}
