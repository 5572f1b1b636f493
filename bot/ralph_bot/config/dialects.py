"""The configuration files of other Ralph tools, in this one's keys."""

from typing import Any

# Ralph Zero's ralph.json and the camelCase config.toml. None: the key does nothing here.
_FOREIGN_KEYS: dict[str, str | None] = {
    "context_window_strategy": None,
    "context_config.max_progress_lines": "max_progress_lines",
    "context_config.include_full_agents_md": "include_full_agents_md",
    "context_config.token_budget": "token_budget",
    "files.prd": None,
    "files.progress": None,
    "files.patterns": None,
    "files.orchestrator_log": None,
    "git.commit_prefix": "commit_prefix",
    "git.auto_create_branch": None,
    "git.require_clean_tree": None,
    "librarian.check_enabled": None,
    "librarian.warning_after_iterations": "warning_after_iterations",
    "adapter": "agent",
    "maxIterations": "max_iterations",
    "plansDir": None,
}
_SECTIONS = {key.partition(".")[0] for key in _FOREIGN_KEYS if "." in key}


def translate(document: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The document in Ralph's keys, and the keys that have no counterpart."""
    flat: dict[str, Any] = {}
    for key, value in document.items():
        if key in _SECTIONS and isinstance(value, dict):
            flat.update({f"{key}.{inner}": item for inner, item in value.items()})
        else:
            flat[key] = value
    values = {name: value for key, value in flat.items() if (name := _FOREIGN_KEYS.get(key, key))}
    return values, {key: value for key, value in flat.items() if _FOREIGN_KEYS.get(key, key) is None}
