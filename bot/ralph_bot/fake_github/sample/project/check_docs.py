"""CI only: every parameter of slugify must be in the README."""

import inspect
import sys
from pathlib import Path

from slugify import slugify

missing = [name for name in inspect.signature(slugify).parameters if name not in Path("README.md").read_text()]
sys.exit(f"error: README.md does not mention {', '.join(missing)}" if missing else 0)
