"""Reads the files in which a CLI keeps its settings and logins."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


def settings_folder(env: Mapping[str, str], variable: str, default: str) -> Path:
    """Return the folder that the variable names, or else `default` under the home folder."""
    return Path(env.get(variable) or Path(env.get("HOME") or os.devnull, default))


def mentions(file: Path, text: str) -> bool:
    try:
        return text.encode() in file.read_bytes()
    except OSError:
        return False


def settings_in(file: Path) -> Any:
    """Read a JSON file that may have comments. A missing or unreadable file gives no settings."""
    try:
        return json.loads(_STRING_OR_COMMENT.sub(lambda found: found[1] or "", file.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError):
        return {}
