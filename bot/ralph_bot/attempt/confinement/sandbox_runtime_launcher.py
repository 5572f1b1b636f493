"""The first program inside sandbox-runtime. It runs as a script, with only the standard library.

It writes the program's status to a file, because `srt` itself exits 0 when a signal has ended what it ran.
"""

import json
import os
import signal
import subprocess
import sys


def main(request_file: str, status_file: str) -> None:
    with open(request_file) as file:
        argv, cwd, env = json.load(file)
    # Ralph finds what the program leaves running by this variable.
    env |= {name: value for name, value in os.environ.items() if name.startswith("RALPH_PROCESS_TREE")}
    # The whole process group gets the signal, and the program may need time to finish.
    signal.signal(signal.SIGTERM, lambda number, frame: None)
    try:
        code = subprocess.call(argv, cwd=cwd, env=env)
        status = {"code": code if code >= 0 else 128 - code}
    except OSError as error:
        status = {"errno": error.errno or 0}
    with open(status_file, "w") as file:
        json.dump(status, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
