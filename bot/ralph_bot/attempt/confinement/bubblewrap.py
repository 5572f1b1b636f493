"""The executor for Linux, which runs each process under bubblewrap, and what that needs of the machine."""

import errno
import json
import marshal
import os
import shlex
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil

from ralph_bot.attempt.confinement import launcher
from ralph_bot.attempt.confinement.connections import in_thread, serve
from ralph_bot.attempt.confinement.executor import PYTHON, ConfinedExecutor, Unavailable
from ralph_bot.attempt.confinement.git_folder import GitFolder
from ralph_bot.attempt.confinement.home import is_disposable
from ralph_bot.attempt.confinement.mounts import OWN, Mounts
from ralph_bot.attempt.confinement.network import Network
from ralph_bot.attempt.execution import process
from ralph_bot.attempt.execution.executor import Handler
from ralph_bot.text.sanitize.excerpt import Excerpt

APPARMOR_SETTING = "kernel.apparmor_restrict_unprivileged_userns"
# `--new-session` is not needed: `process.run` starts it in a new session, with no terminal.
ISOLATION = (
    *("--unshare-user", "--unshare-ipc", "--unshare-pid", "--unshare-net", "--unshare-uts", "--unshare-cgroup-try"),
    *("--cap-drop", "ALL", "--die-with-parent"),
)
# SIGTERM goes to the whole process group. If it ended bubblewrap, the program would get no time to finish.
_IGNORING_SIGTERM = ("/bin/sh", "-c", 'trap "" TERM; exec "$@"', "sh")
_LAUNCHER = OWN / "launcher.py"
# The most that Linux passes in one message.
_MAX_SOCKETS = 253
# With -e, sysctl skips a setting that this kernel does not have.
_ALLOW_NAMESPACES = ("sudo", "-n", "sysctl", "-e", "-w", f"{APPARMOR_SETTING}=0", "kernel.unprivileged_userns_clone=1")
_APT = ("apt-get", "--quiet", "--yes", "-o", "DPkg::Lock::Timeout=120")
_INSTALL_TIMEOUT = 300


class BubblewrapExecutor(ConfinedExecutor):
    def _check_machine(self) -> None:
        self._program = _working_bubblewrap(self._env)

    def _run_in_sandbox(
        self, spec: process.ProcessSpec, mounts: Mounts, network: Network, git: GitFolder | None, scratch: Path
    ) -> process.Exit:
        if git:
            git.mount(mounts, scratch)
        mounts.show(Path(PYTHON))
        mounts.substitute(_LAUNCHER, Path(launcher.__file__))
        messages: list[bytes] = []
        with tempfile.TemporaryFile() as request, tempfile.TemporaryFile() as info:
            variables = {name: str(value) for name, value in spec.env.items()}
            marshal.dump((list(spec.argv), str(spec.cwd.resolve()), variables, list(network.handlers)), request)
            request.seek(0)
            with in_thread(partial(_serve_sandbox, network.handlers, messages), socket.SOCK_SEQPACKET) as launcher_end:
                channel = launcher_end.fileno()
                argv = [*_IGNORING_SIGTERM, self._program, *ISOLATION, "--info-fd", str(info.fileno())]
                argv += [*mounts.arguments(), PYTHON, "-I", "-S", str(_LAUNCHER), str(channel), str(request.fileno())]
                env = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "LANG") if name in os.environ}
                descriptors = (channel, request.fileno(), info.fileno())
                ended = process.run(replace(spec, argv=argv, cwd=Path("/"), env=env, pass_fds=descriptors))
                info.seek(0)
                _wait_until_empty(info.read())
        has_started, error = messages
        if error:
            raise process.CannotStart(int(error), os.strerror(int(error)), spec.argv[0])
        if not (has_started or ended.timed_out or ended.was_stopped):
            raise process.CannotStart(errno.EPERM, "bubblewrap could not set up the sandbox; the log has its reason")
        return ended


def _serve_sandbox(handlers: Mapping[int, Handler], messages: list[bytes], channel: socket.socket) -> None:
    """The launcher's first message has the sockets that it has opened. A second says why the program did not start."""
    first, descriptors, _, _ = socket.recv_fds(channel, 100, _MAX_SOCKETS)
    listeners = (socket.socket(fileno=descriptor) for descriptor in descriptors)
    serve({listener: handlers[listener.getsockname()[1]] for listener in listeners}, channel)
    messages += [first, channel.recv(100)]


def _wait_until_empty(info: bytes) -> None:
    """Wait for the sandbox's first process, which the kernel ends only after every other process in it."""
    deadline = time.monotonic() + 5
    with suppress(ValueError, psutil.Error):
        first = psutil.Process(json.loads(info)["child-pid"])
        while first.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(0.001)


def _find_bubblewrap(env: Mapping[str, str]) -> str | None:
    return shutil.which("bwrap", path=env.get("PATH", os.defpath))


def _working_bubblewrap(env: Mapping[str, str]) -> str:
    """Return the program's path. Raises Unavailable, which says what a person can do."""
    if sys.platform != "linux":
        raise Unavailable("that needs Linux or macOS.", "Run Ralph in GitHub Actions or in a Linux virtual machine.")
    if (program := _find_bubblewrap(env)) is None:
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


def prepare_runner(env: Mapping[str, str], show: process.OnLine) -> None:
    """Install bubblewrap if it is missing. If that fails, the executor's check explains what is left to do."""
    path = env.get("PATH", os.defpath)
    if not _find_bubblewrap(env) and shutil.which("apt-get", path=path):
        apt = ("sudo", "-n", *_APT) if shutil.which("sudo", path=path) else _APT
        install = (*apt, "install", "--no-install-recommends", "bubblewrap")
        # A runner's image may have no package lists, or old ones.
        if not _run(install, env, show):
            _run((*apt, "update"), env, show)
            _run(install, env, show)
    if is_disposable(env) and _find_bubblewrap(env):
        try:
            _working_bubblewrap(env)
        except Unavailable:
            allow_namespaces(env, show)


def allow_namespaces(env: Mapping[str, str], show: process.OnLine) -> None:
    """This changes only a machine that GitHub discards after the job."""
    if is_disposable(env):
        _run(_ALLOW_NAMESPACES, env, show)


def _run(argv: Sequence[str], env: Mapping[str, str], show: process.OnLine) -> bool:
    show(f"Running `{shlex.join(argv)}`.")
    spec = process.ProcessSpec(argv, Path("/"), {"PATH": env.get("PATH", os.defpath)}, _INSTALL_TIMEOUT, show)
    try:
        return process.run(spec).code == 0
    except process.CannotStart as error:
        show(f"`{argv[0]}` could not be started ({error.strerror}).")
        return False
