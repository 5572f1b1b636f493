"""Time and peak memory of whole processes."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ralph_bot.fake_github.web import serving
from tests.rig.agent import Agent
from tests.rig.github import GitHub

RALPH = [sys.executable, "-P", "-m", "ralph_bot"]
INSTALL = ["bash", str(Path(__file__).parent.parent / "actions" / "install.sh")]
# A process's peak starts from its parent's size, so a small process in between does the measuring.
_MEASURE = """
import os, sys, time
started = time.monotonic()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
os.write(int(sys.argv[1]), f"{time.monotonic() - started} {usage.ru_maxrss / 1024}".encode())
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass
class Reading:
    seconds: float
    megabytes: float
    requests: int = 0


def timed(command, *, cwd=None, env=None, output=subprocess.DEVNULL):
    source, sink = os.pipe()
    with open(source) as readings, open(sink, "w") as sending:
        measured = [sys.executable, "-S", "-c", _MEASURE, str(sink), *command]
        subprocess.run(measured, cwd=cwd, env=env, stdout=output, stderr=output, pass_fds=[sink], check=True)
        sending.close()
        return Reading(*map(float, readings.read().split()))


def median_seconds(command, times=5, **options):
    return statistics.median([timed(command, **options).seconds for _ in range(times + 1)][1:])


class Meter:
    """The fake GitHub runner's launcher. It keeps a reading for each job."""

    def __init__(self, site, ralph):
        self._site, self._ralph = site, ralph
        self.readings = {"work": [], "steer": []}

    def launch(self, arguments, env, cwd, log):
        before = len(self._site.traffic)
        with log.open("ab") as output:
            reading = timed([*self._ralph, *arguments], cwd=cwd, env=env, output=output)
        reading.requests = sum(exchange.is_api for exchange in self._site.traffic[before:])
        self.readings[arguments[0]].append(reading)
        return 0


@contextmanager
def metered(folder, ralph=RALPH):
    """A fake GitHub repository, its agent, and the meter that runs its jobs."""
    folder = folder / str(time.monotonic_ns())
    with serving(folder / "sandbox") as site:
        agent, meter = Agent(folder / "agent"), Meter(site, ralph)
        yield GitHub(site, agent, meter), agent, meter
