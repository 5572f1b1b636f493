"""Finds bubblewrap, and checks that it works on this machine."""

import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from ralph_bot.errors import BadInput
from ralph_bot.execution import process
from ralph_bot.sanitize.excerpt import Excerpt

APPARMOR_SETTING = "kernel.apparmor_restrict_unprivileged_userns"
# `--new-session` is not needed: `process.run` starts it in a new session, with no terminal.
ISOLATION = (
    *("--unshare-user", "--unshare-ipc", "--unshare-pid", "--unshare-net", "--unshare-uts", "--unshare-cgroup-try"),
    *("--cap-drop", "ALL", "--die-with-parent"),
)
_OR_TURN_IT_OFF = (
    "Or set `confine = false` (for one shell, RALPH_CONFINE=false), which gives the agent its key, the network and "
    "your files."
)


class Unavailable(BadInput):
    def __init__(self, cause: str, choices: str) -> None:
        super().__init__(f"`confine = true` is set, but {cause} {choices} {_OR_TURN_IT_OFF}")
        self.cause, self.choices = cause, choices


def find_bubblewrap(env: Mapping[str, str]) -> str | None:
    return shutil.which("bwrap", path=env.get("PATH", os.defpath))


def working_bubblewrap(env: Mapping[str, str]) -> str:
    """Return the program's path. Raises Unavailable, which says what a person can do."""
    if sys.platform != "linux":
        raise Unavailable("confinement needs Linux.", "Run Ralph in GitHub Actions or in a Linux virtual machine.")
    if (program := find_bubblewrap(env)) is None:
        raise Unavailable("bubblewrap is not installed.", "Install it, as with `sudo apt-get install bubblewrap`.")
    output = Excerpt(300)
    argv = [program, *ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "/bin/sh", "-c", ":"]
    try:
        if process.run(process.ProcessSpec(argv, Path("/"), {}, 30, output.add)).code == 0:
            return program
    except process.CannotStart as error:
        output.add(str(error.strerror))
    said = " ".join(output.text().split())[:110]
    raise Unavailable(f"bubblewrap cannot start here ({said}).", _choices(said))


def _choices(said: str) -> str:
    if "RTM_NEWADDR" in said or "uid map" in said:
        return (
            "AppArmor restricts user namespaces. Give `bwrap` a profile that allows `userns`, "
            f"or run `sudo sysctl -w {APPARMOR_SETTING}=0`."
        )
    return (
        "It needs user namespaces. Run Ralph outside the container, or start Docker with `--security-opt` "
        "`seccomp=unconfined`, `apparmor=unconfined` and `systempaths=unconfined`."
    )
