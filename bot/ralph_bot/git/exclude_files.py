"""Finds and reads the ignore patterns that git keeps outside the work tree."""

import codecs
import os
from pathlib import Path

from ralph_bot.git.command import Git


def users_excludes_file(path: Path) -> Path:
    configured = Git(path).find("config", "--path", "core.excludesFile").text
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git" / "ignore"
    return path / configured if configured else default


def read_excludes(file: Path) -> str:
    return os.fsdecode(file.read_bytes().removeprefix(codecs.BOM_UTF8)) if file.is_file() else ""
