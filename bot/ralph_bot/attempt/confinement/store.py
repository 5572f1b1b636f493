"""Keeps the folders that confined processes write to apart, by the role of each process."""

from pathlib import Path

from ralph_bot.attempt.execution.access import Role
from ralph_bot.file_sync import remove, scan, sync

# Only `setup` writes to this folder of the store, so a gate that runs unconfined can use it.
SETUP_TOOLS = "tools-of-setup"
_COPIED_TOOLS = "copied-tools"


def prepare_store(store: Path, role: Role) -> Path:
    """Undo what the role must not inherit from earlier processes, and return its folder of installed tools."""
    marker = store / "last-role"
    is_new_role = not marker.exists() or marker.read_text() != role.name
    if is_new_role and role is Role.TRUSTED_SETUP:
        # It may reach any host, so it must not obey a setting or run a cached program that other code has left.
        remove(store)
    original, copy = store / SETUP_TOOLS, store / _COPIED_TOOLS
    tools = original if role in (Role.TRUSTED_SETUP, Role.SETUP) else copy
    tools.mkdir(parents=True, exist_ok=True)
    if is_new_role and tools == copy and original.exists():
        since = marker.stat().st_ctime_ns if marker.exists() else 0
        sync(original, scan(original, ["."]), copy, scan(copy, ["."]), since)
    if is_new_role:
        marker.write_text(role.name)
    return tools
