"""Reads from an issue's labels whether it is a bug, documentation, a refactoring or a chore."""

import re
from collections.abc import Iterable

# A label may have a prefix, as in `type: bug`, `kind/bug` or `C-bug`.
_LABEL = re.compile(r"\W*(?:(?:type|kind|category|[ct])\W+)?([a-z]+)\W*")
_TYPES = {
    "fix": ("bug", "bugfix", "defect", "regression"),
    "docs": ("documentation", "docs", "doc"),
    "refactor": ("refactor", "refactoring", "cleanup"),
    "chore": ("chore", "maintenance", "dependencies"),
}


def change_type(labels: Iterable[str]) -> str | None:
    words = {found[1] for label in labels if (found := _LABEL.fullmatch(label.lower()))}
    return next((name for name, names in _TYPES.items() if words.intersection(names)), None)
