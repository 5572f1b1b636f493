"""The repository's own workflows that run on Ralph's branches."""

import fnmatch
import re
from pathlib import Path
from typing import Any

import yaml

from ralph_bot.github.repo_address import RELAY_WORKFLOW, SWEEP_WORKFLOW, WORKFLOW
from ralph_bot.loop.model.state import default_branch_name

FOLDER = ".github/workflows"


def ci_names(root: Path) -> tuple[list[str], list[str]]:
    """Return the names of the CI workflows, and the files that could not be read."""
    names, unreadable = set(), []
    for path in sorted((root / FOLDER).glob("*")):
        if path.suffix not in (".yml", ".yaml") or path.name in (WORKFLOW, RELAY_WORKFLOW, SWEEP_WORKFLOW):
            continue
        file = f"{FOLDER}/{path.name}"
        try:
            # BaseLoader leaves `on` a string.
            document = yaml.load(path.read_bytes(), yaml.BaseLoader)
        except (OSError, yaml.YAMLError):
            unreadable.append(file)
            continue
        if isinstance(document, dict) and runs_on_work_branches(document.get("on")):
            names.add(str(document.get("name") or file))
    return sorted(names), unreadable


def as_pattern(name: str) -> str:
    """Escape a workflow's name for `on.workflow_run.workflows`, which holds glob patterns."""
    return re.sub(r"[][*+?\\]|^!", r"\\\g<0>", name)


def runs_on_work_branches(on: Any) -> bool:
    events = on if isinstance(on, dict) else dict.fromkeys(map(str, _listed(on)))
    for name in {"pull_request", "pull_request_target"} & events.keys():
        types = filters.get("types") if isinstance(filters := events[name], dict) else None
        if not types or {"opened", "synchronize", "ready_for_review"} & set(map(str, _listed(types))):
            return True
    if "push" not in events:
        return False
    filters = events["push"] if isinstance(events["push"], dict) else {}
    if "branches" in filters:
        return _matches(filters["branches"])
    if "branches-ignore" in filters:
        return not _matches(filters["branches-ignore"])
    return not {"tags", "tags-ignore"} & filters.keys()


def _matches(patterns: Any) -> bool:
    """Apply GitHub's branch patterns. The last match decides, and a single `*` does not cross a slash."""
    branch, matched = default_branch_name(1), False
    for written in map(str, _listed(patterns)):
        pattern = written.removeprefix("!")
        if fnmatch.fnmatchcase(branch, pattern) and ("**" in pattern or "/" in pattern):
            matched = pattern == written
    return matched


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
