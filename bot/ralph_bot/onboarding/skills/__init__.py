"""Copies the Agent Skills in this folder to where agents look for them."""

import os
from pathlib import Path

from ralph_bot.errors import BadInput

_SOURCE = Path(__file__).parent
_SHARED = ".agents/skills"
# For each agent: its folder in a project, the variable that moves its home, that home, and its folder there.
_PLACES = {
    "claude": (".claude/skills", "CLAUDE_CONFIG_DIR", ".claude", "skills"),
    "codex": (_SHARED, "", "", _SHARED),
    "gemini": (_SHARED, "", "", _SHARED),
    "copilot": (_SHARED, "", "", _SHARED),
    "cursor": (_SHARED, "", "", _SHARED),
    "opencode": (_SHARED, "XDG_CONFIG_HOME", ".config", "opencode/skills"),
    "amp": (_SHARED, "XDG_CONFIG_HOME", ".config", "agents/skills"),
}


def install(agent: str | None, project: Path | None, force: bool) -> dict[Path, bool]:
    """Return each skill's file and whether it was written. Without `force`, no differing file is replaced.

    With no agent they are installed for all, and with no project in the home folder.
    """
    if agent is not None and agent.lower() not in _PLACES:
        raise BadInput(f"There is no agent called {agent!r}. Give --agent one of: {', '.join(_PLACES)}.")
    folders = [
        project / in_project if project else Path(os.getenv(variable) or Path.home() / home, in_home)
        for in_project, variable, home, in_home in ([_PLACES[agent.lower()]] if agent else _PLACES.values())
    ]
    sources = sorted(_SOURCE.glob("*/SKILL.md"))
    wanted = {folder / file.relative_to(_SOURCE): file.read_bytes() for folder in folders for file in sources}
    try:
        stale = [path for path, data in wanted.items() if not path.exists() or path.read_bytes() != data]
        if not force and (edited := [str(path) for path in stale if path.exists()]):
            raise BadInput(f"These differ from this release's skills: {', '.join(edited)}. --force replaces them.")
        for path in stale:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(wanted[path])
    except OSError as error:
        raise BadInput(f"{error.filename} cannot be used ({error.strerror}). Move it, or change its mode.") from error
    return {path: path in stale for path in wanted}
