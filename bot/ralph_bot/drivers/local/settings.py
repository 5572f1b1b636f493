"""A local run's configuration: the file, the flags over it, and the keys of other Ralph tools."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ralph_bot.config import Config
from ralph_bot.config.load import load_config_from, parse_config, read_config_file
from ralph_bot.errors import BadInput

# Values that ask for what Ralph does anyway.
_DEFAULT_BEHAVIOUR = {
    "context_window_strategy": "synthesized",
    "files.patterns": "AGENTS.md",
    "git.require_clean_tree": False,
}
_INSTEAD = {
    "context_window_strategy": "each prompt is synthesized within `token_budget`",
    "files.patterns": "patterns are read from AGENTS.md",
    "files.orchestrator_log": "for a log, use `ralph run | tee ../ralph.log`",
    "git.require_clean_tree": "Ralph works in its own clone, and leaves uncommitted work alone",
    "approve_plan": "starting `ralph run` approves the plan",
}


@dataclass(frozen=True)
class Flags:
    plan: Path | None = None
    config: Path | None = None
    max_iterations: int | None = None
    agent: str | None = None
    agent_command: str | None = None
    task: str | None = None


@dataclass(frozen=True)
class LocalSettings:
    config: Config
    # Relative to the work tree. None: there is no file, or it lies outside.
    file: str | None
    plan_file: str | None
    plans_folder: str | None
    progress_file: str | None
    creates_branch: bool
    # One sentence for each key that is set and does nothing here.
    no_effect: tuple[str, ...]


def inside(root: Path, path: Path) -> str | None:
    """Return the path as git names it, or None if it is outside the work tree."""
    path = path.resolve()
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else None


def read_settings(root: Path, flags: Flags) -> LocalSettings:
    named = flags.config
    try:
        loaded = parse_config(read_config_file(named, str(named)), str(named)) if named else load_config_from(root)
    except OSError as error:
        raise BadInput(f"{error.filename} cannot be read ({error.strerror}). Check its path.") from error
    foreign = dict(loaded.foreign)
    file = inside(root, named) if named else loaded.file and inside(root, root / loaded.file)

    def place(key: str) -> str | None:
        if (value := foreign.pop(key, None)) is None:
            return None
        if not (isinstance(value, str) and (found := inside(root, root / value))):
            raise BadInput(f"{loaded.file}: `{key}` is {value!r}. Give a path inside the repository.")
        return found

    changes: dict[str, Any] = {"approve_plan": False}
    if flags.max_iterations:
        changes["max_iterations"] = flags.max_iterations
    if flags.agent or flags.agent_command:
        changes |= {"agent": flags.agent or "auto", "agent_command": flags.agent_command}
    if flags.agent_command == "auto":
        changes["agent_command"] = None
    if file and f"/{file}" not in loaded.config.protected:
        changes["protected_paths"] = [*loaded.config.protected_paths, f"/{file}"]
    places = place("files.prd"), place("plansDir"), place("files.progress")
    creates_branch = foreign.pop("git.auto_create_branch", True) is not False
    if loaded.config.approve_plan:
        foreign["approve_plan"] = True
    no_effect = tuple(
        f"{loaded.file or 'The environment'}: `{key}` = {json.dumps(value, default=str, ensure_ascii=False)} "
        "has no effect" + (f": {_INSTEAD[key]}." if key in _INSTEAD else ".")
        for key, value in foreign.items()
        if _DEFAULT_BEHAVIOUR.get(key, object()) != value
    )
    return LocalSettings(loaded.config.model_copy(update=changes), file, *places, creates_branch, no_effect)
