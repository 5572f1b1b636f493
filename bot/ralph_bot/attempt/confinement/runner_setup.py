"""Prepares an Actions runner for bubblewrap."""

import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from ralph_bot.attempt.confinement.bubblewrap import APPARMOR_SETTING, find_bubblewrap, working_bubblewrap
from ralph_bot.attempt.confinement.executor import Unavailable
from ralph_bot.attempt.confinement.home import is_disposable
from ralph_bot.attempt.execution import process

# With -e, sysctl skips a setting that this kernel does not have.
_ALLOW_NAMESPACES = ("sudo", "-n", "sysctl", "-e", "-w", f"{APPARMOR_SETTING}=0", "kernel.unprivileged_userns_clone=1")
_APT = ("apt-get", "--quiet", "--yes", "-o", "DPkg::Lock::Timeout=120")
_TIMEOUT = 300


def prepare_runner(env: Mapping[str, str], show: process.OnLine) -> None:
    """Install bubblewrap if it is missing. If that fails, the executor's check explains what is left to do."""
    path = env.get("PATH", os.defpath)
    if not find_bubblewrap(env) and shutil.which("apt-get", path=path):
        apt = ("sudo", "-n", *_APT) if shutil.which("sudo", path=path) else _APT
        install = (*apt, "install", "--no-install-recommends", "bubblewrap")
        # A runner's image may have no package lists, or old ones.
        if not _run(install, env, show):
            _run((*apt, "update"), env, show)
            _run(install, env, show)
    if is_disposable(env) and find_bubblewrap(env):
        try:
            working_bubblewrap(env)
        except Unavailable:
            allow_namespaces(env, show)


def allow_namespaces(env: Mapping[str, str], show: process.OnLine) -> None:
    """This changes only a machine that GitHub discards after the job."""
    if is_disposable(env):
        _run(_ALLOW_NAMESPACES, env, show)


def _run(argv: Sequence[str], env: Mapping[str, str], show: process.OnLine) -> bool:
    show(f"Running `{shlex.join(argv)}`.")
    spec = process.ProcessSpec(argv, Path("/"), {"PATH": env.get("PATH", os.defpath)}, _TIMEOUT, show)
    try:
        return process.run(spec).code == 0
    except process.CannotStart as error:
        show(f"`{argv[0]}` could not be started ({error.strerror}).")
        return False
