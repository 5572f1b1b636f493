"""CI only: every parameter must be in the README."""

import inspect
import sys
from pathlib import Path

from shorten import shorten
from slugify import slugify

names = [name for function in (slugify, shorten) for name in inspect.signature(function).parameters]
missing = [name for name in names if name not in Path("README.md").read_text()]
sys.exit(f"error: README.md does not mention {', '.join(missing)}" if missing else 0)
