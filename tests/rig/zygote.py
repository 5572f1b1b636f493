"""Starts `ralph` as a real process without paying for its imports each time: a warm parent forks for each job."""

import contextlib
import gc
import importlib
import io
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path


class Zygote:
    def __init__(self, folder):
        self._address = str(folder / "zygote")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(self._address)
            listener.listen(32)
            command = [sys.executable, "-P", __file__, str(listener.fileno())]
            self._parent = subprocess.Popen(command, pass_fds=[listener.fileno()], stdin=subprocess.DEVNULL)
        # Process ids of the jobs under way, by their GITHUB_TOKEN.
        self.running = {}

    def launch(self, arguments, env, cwd, log, wait=None):
        """The fake GitHub runner's Launcher. With `wait`, the job calls that here in place of a long sleep."""
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile() as stream:
            connection.connect(self._address)
            request = [list(arguments), dict(env), str(cwd), str(log), bool(wait)]
            connection.sendall(f"{json.dumps(request)}\n".encode())
            key = env.get("GITHUB_TOKEN")
            self.running[key] = int(stream.readline())
            while (line := stream.readline()).startswith("wait "):
                wait(float(line.removeprefix("wait ")))
                # The job may have been killed in the meantime.
                with contextlib.suppress(ConnectionError):
                    connection.sendall(b"\n")
            self.running.pop(key, None)
        return int(line or -signal.SIGKILL)

    def interrupt(self, token, number=signal.SIGINT):
        if pid := self.running.get(token):
            os.kill(pid, number)

    def kill_jobs(self):
        for pid in list(self.running.values()):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)

    def close(self):
        self.kill_jobs()
        self._parent.kill()
        self._parent.wait()


class _Sleep:
    """Takes the place of `time.sleep`. Short sleeps only poll or spread out a race, so they stay real."""

    def __init__(self):
        self._real, self.test = time.sleep, None

    def __call__(self, seconds):
        if self.test and seconds >= 1 and threading.current_thread() is threading.main_thread():
            print("wait", seconds, file=self.test, flush=True)
            self.test.readline()
        else:
            self._real(seconds)


def _warm_up():
    """Do once what every job would do first: import, load tables, and compile models and templates."""
    import ralph_bot
    from ralph_bot.cli import main
    from ralph_bot.decoding import decode
    from ralph_bot.model import Model
    from ralph_bot.text.sanitize import templates

    # Each page of this process makes every fork slower, so what few jobs use is left out.
    for module in pkgutil.walk_packages(ralph_bot.__path__, "ralph_bot."):
        if not {"__main__", "fake_github", "server"} & set(module.name.split(".")):
            importlib.import_module(module.name)
    importlib.import_module("ast_grep_py")
    # Running a command also loads what Typer imports late.
    with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
        main(["steer", "--help"])
    decode("é".encode(), "A sample")
    models = [Model]
    for model in models:
        model.model_rebuild(force=True)
        models += model.__subclasses__()
    for engine in (templates._posts(), templates._environment("text.prompts")):
        for name in engine.list_templates():
            engine.get_template(name)
    # The terminal renders these two without escaping.
    for name in ("halt", "story"):
        templates._environment("text.messages").get_template(f"{name}.md.j2")
    gc.freeze()


def _job(connection):
    from ralph_bot.cli import main

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.setsid()
    stream = connection.makefile("rw")
    arguments, env, cwd, log, test_waits = json.loads(stream.readline())
    time.sleep.test = stream if test_waits else None
    print(os.getpid(), file=stream, flush=True)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    with Path(log).open("ab") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    code = 0
    try:
        main(arguments)
    except SystemExit as stop:
        code = stop.code or 0
    except BaseException:
        traceback.print_exc()
        code = 70
    sys.stdout.flush()
    sys.stderr.flush()
    print(code, file=stream, flush=True)


def _serve():
    # Before the imports, because some functions have it as a default argument.
    time.sleep = _Sleep()
    gc.disable()
    _warm_up()
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    server = socket.socket(fileno=int(sys.argv[1]))
    os.set_inheritable(server.fileno(), False)
    while True:
        accepted, _ = server.accept()
        if os.fork() == 0:
            try:
                _job(accepted)
            finally:
                os._exit(0)
        accepted.close()


if __name__ == "__main__":
    _serve()
