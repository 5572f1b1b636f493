"""A file before and after a change."""

from typing import NamedTuple

# A path, and what was done there.
Found = tuple[str, str]


class Edit(NamedTuple):
    path: str
    # Empty where the file does not exist.
    old: str
    new: str
