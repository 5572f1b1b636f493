"""The executor for macOS, which runs each process under Anthropic's sandbox-runtime (`srt`).

That can only allow or refuse a path. So where bubblewrap shows another folder, such as the private HOME, this executor
changes the variables that name it. The process can reach two ports, which Ralph uses for its proxy and its gateway.
"""

import json
import os
import re
import select
import shutil
import signal
import socket
import sys
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import ralph_bot
from ralph_bot.attempt.confinement import sandbox_runtime_launcher, toolchains
from ralph_bot.attempt.confinement.connections import in_thread, serve
from ralph_bot.attempt.confinement.executor import PYTHON, ConfinedExecutor, Unavailable
from ralph_bot.attempt.confinement.git_folder import GitFolder
from ralph_bot.attempt.confinement.mounts import Mounts, clear_path
from ralph_bot.attempt.confinement.network import Network
from ralph_bot.attempt.execution import process
from ralph_bot.attempt.execution.executor import Access
from ralph_bot.config.hosts import GATEWAY_PORT, PROXY_PORT
from ralph_bot.text.sanitize.excerpt import Excerpt

# sandbox-runtime allows every read that is not refused by name. These folders are where people keep files.
_PERSONAL = ("/Users", "/Volumes", "/home", "/root", "/mnt", "/media", "/srv", "/tmp", "/var/tmp")
# It would otherwise allow this one, which the person's own sandboxed programs use too.
_SHARED_BY_DEFAULT = Path("/tmp/claude")
# On Linux it relays these two ports of a private localhost to the ones in its settings.
_RELAYED_PORTS = (3128, 1080)
_OWN_ADDRESS = re.compile(rf"(127\.0\.0\.1:|proxyPort=)({PROXY_PORT}|{GATEWAY_PORT})\b")
_JVM_HOME = re.compile(r'(?<=-Duser\.home=")[^"]+')
_PROBE = """
import contextlib, socket, sys
secret, outside, port = sys.argv[1:]
with contextlib.suppress(OSError):
    print(open(secret).read())
with contextlib.suppress(OSError):
    open(outside, "w").close()
with contextlib.suppress(OSError):
    socket.create_connection(("127.0.0.1", int(port)), 5)
print("The probe has finished.")
"""


class SandboxRuntimeExecutor(ConfinedExecutor):
    def _check_machine(self) -> None:
        if not (program := shutil.which("srt", path=self._env.get("PATH", os.defpath))):
            install = "Install it with `npm install --global @anthropic-ai/sandbox-runtime`, on Node.js 22.12 or later."
            raise Unavailable("macOS needs sandbox-runtime for that, and `srt` is not installed.", install)
        self._program = program
        if self._config.allowed_ports:
            choice = "Give the gates that need them `confine = false`, and set RALPH_ALLOWED_PORTS=[] in this shell."
            raise Unavailable("sandbox-runtime cannot open the `allowed_ports`.", choice)
        if fault := self._probe():
            raise Unavailable(f"sandbox-runtime {fault}.", "Upgrade it, or run Ralph in GitHub Actions or on Linux.")

    @cached_property
    def _temporary_stores(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="ralph-", ignore_cleanup_errors=True)

    def _store(self, git: GitFolder) -> Path:
        """No part of a git folder inside the tree can be writable, so its store lasts only as long as this executor."""
        if not git.store.is_relative_to(git.tree):
            return git.store
        return Path(self._temporary_stores.name, str(git.tree.stat().st_ino)).resolve()

    def _probe(self) -> str:
        """Try three things that the sandbox must refuse, and return what went wrong."""
        output = Excerpt(300)
        with (
            tempfile.NamedTemporaryFile("w", prefix=".ralph-probe-", dir=self._home.path) as secret,
            tempfile.TemporaryDirectory(prefix="ralph-") as folder,
            socket.create_server(("127.0.0.1", 0)) as listener,
        ):
            print("The probe has read a private file.", file=secret, flush=True)
            outside = Path(folder, "written")
            argv = [PYTHON, "-I", "-S", "-c", _PROBE, secret.name, str(outside), str(listener.getsockname()[1])]
            with suppress(process.CannotStart):
                spec = process.ProcessSpec(argv, outside.parent, {}, 60, output.add)
                self._run_confined(spec, Access(readable=(outside.parent,)))
            faults = {
                f"cannot start here ({' '.join(output.text().split())[:200]})": "has finished" not in output.text(),
                "let a probe read a file in your home folder": "a private file" in output.text(),
                "let a probe write outside the work tree": outside.exists(),
                "let a probe connect to a local port": bool(select.select([listener], [], [], 0)[0]),
            }
        return next((fault for fault, happened in faults.items() if happened), "")

    def _run_in_sandbox(
        self, spec: process.ProcessSpec, mounts: Mounts, network: Network, git: GitFolder | None, scratch: Path
    ) -> process.Exit:
        (own := scratch / "srt").mkdir()
        launcher, request, status = Path(sandbox_runtime_launcher.__file__), own / "request", own / "status"
        program = toolchains.needed_by_program(Path(self._program), self._home.path)
        for path in (Path(PYTHON), Path(ralph_bot.__file__).parent, *program):
            mounts.show(path)
        mounts.show(own, writable=True)
        with ExitStack() as stack:
            if git:
                stack.enter_context(git.lent(mounts, scratch))
            _link_into_home(mounts, self._home.path)
            handlers = (network.handlers.get(port, socket.socket.close) for port in (PROXY_PORT, GATEWAY_PORT))
            listeners = {socket.create_server(("127.0.0.1", 0), backlog=1024): handler for handler in handlers}
            ports = [listener.getsockname()[1] for listener in listeners]
            stack.enter_context(in_thread(partial(serve, listeners)))
            request.write_text(json.dumps(_translated(spec, mounts, ports)))
            (scratch / "settings.json").write_text(json.dumps(_settings(mounts, self._home.path, ports)))
            argv = [self._program, "--settings", str(scratch / "settings.json"), "--", PYTHON, "-I", "-S"]
            env = {"PATH": self._env.get("PATH", os.defpath), "HOME": str(self._home.path), "TMPDIR": str(own)}
            argv += [str(launcher), str(request), str(status)]
            ended = process.run(replace(spec, argv=argv, cwd=own, env=env))
        with suppress(ValueError, TypeError, KeyError):
            if status.is_file() and "errno" in (said := json.loads(status.read_bytes())):
                raise process.CannotStart(said["errno"], os.strerror(said["errno"]), spec.argv[0])
            if status.is_file():
                return replace(ended, code=int(said["code"]))
        return replace(ended, code=ended.code or 128 + signal.SIGTERM)


def _link_into_home(mounts: Mounts, home: Path) -> None:
    """Put a link into the private HOME for each path under the real one that the process may use."""
    private, linked = Path(mounts.source_of(str(home))), list[Path]()
    # `readable_paths` or `writable_paths` can name the real one, in which nothing may be replaced.
    for path, source, *_ in mounts.entries() if private != home else ():
        if source and home in path.parents and not any(folder in path.parents for folder in linked):
            linked.append(path)
            clear_path(private, path.relative_to(home), None)
            (link := private / path.relative_to(home)).parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(source)


def _translated(spec: process.ProcessSpec, mounts: Mounts, ports: list[int]) -> tuple[list[str], str, dict[str, str]]:
    """Return the arguments, folder and variables, with the real paths and ports in place of the sandbox's own."""
    inside = dict(zip((PROXY_PORT, GATEWAY_PORT), _RELAYED_PORTS if sys.platform == "linux" else ports, strict=True))

    def with_ports(text: str) -> str:
        return _OWN_ADDRESS.sub(lambda found: f"{found[1]}{inside[int(found[2])]}", text)

    def with_paths(value: str) -> str:
        parts = _JVM_HOME.sub(lambda found: mounts.source_of(found[0]), value).split(os.pathsep)
        return os.pathsep.join(mounts.source_of(part) if re.match("/[^/]", part) else part for part in parts)

    env = {name: with_ports(with_paths(str(value))) for name, value in spec.env.items()}
    return [with_ports(word) for word in spec.argv], str(spec.cwd.resolve()), env


def _settings(mounts: Mounts, home: Path, ports: list[int]) -> Mapping[str, object]:
    shown = [mount.source for mount in mounts.entries() if mount.source and mount.source not in toolchains.SYSTEM]
    writable = [source for _, source in mounts.writable()]
    read_only = [path for path in shown if path not in writable and any(map(path.is_relative_to, writable))]
    # A path whose content bubblewrap would replace must not be readable either.
    hidden = [mount.path for mount in mounts.entries() if mount.source != mount.path]
    private = [Path(os.path.realpath(folder)) for folder in (*_PERSONAL, home, tempfile.gettempdir())]
    # macOS follows a link, such as a version manager's `current`, only if it may read the link itself.
    links = [link for link in mounts.links if any(folder in link.parents for folder in private)]
    links = [link for link in links if not any(map(link.is_relative_to, shown))]
    files = {
        "denyRead": [path for path in (*private, *hidden, *mounts.masked) if path.exists()],
        "allowRead": [*shown, *links],
        "allowWrite": writable,
        "denyWrite": [*read_only, *filter(Path.exists, [_SHARED_BY_DEFAULT])],
    }
    return {
        "filesystem": {key: list(dict.fromkeys(map(str, paths))) for key, paths in files.items()},
        "network": {"allowedDomains": [], "deniedDomains": [], "httpProxyPort": ports[0], "socksProxyPort": ports[1]},
    }
