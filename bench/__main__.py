"""`python -m bench [PART ...]` runs the named `PARTS`, or all of them."""

import os
import platform
import sys
import tempfile
from pathlib import Path

from bench import checks, clone, commands, confinement, goals, iteration, logs, parallel, parallel_actions, scale

PARTS = {
    "iteration": iteration.measure,
    "commands": commands.measure,
    "logs": logs.measure,
    "checks": checks.measure,
    "scale": scale.measure,
    "clone": clone.measure,
    "confinement": confinement.measure,
    "goals": goals.measure,
    "parallel": parallel.measure,
    "parallel_actions": parallel_actions.measure,
}

if __name__ == "__main__":
    # Installed packages have their bytecode, so the first, unmeasured, run of each command writes Ralph's.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}")
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory(prefix="ralph-bench-") as folder:
            # `ralph run` keeps its clone there, and would otherwise leave one in the user's home folder.
            os.environ["XDG_STATE_HOME"] = str(Path(folder, "state"))
            for figure, measured, floor in PARTS[name](Path(folder)):
                print(f"| {figure} | {measured} | {floor} |", flush=True)
