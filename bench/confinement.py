"""The time that confinement adds to the start of a process, and to the first byte of a model's reply."""

import os
import statistics
import subprocess
import sys
import time

from ralph_bot.attempt.agents.adapter import Route
from ralph_bot.attempt.agents.gateway import Gateway
from ralph_bot.attempt.agents.spending import Budget
from ralph_bot.attempt.confinement.executor import Unavailable
from ralph_bot.attempt.environment import confining_executor
from ralph_bot.attempt.execution.executor import Access, HostExecutor
from ralph_bot.attempt.execution.process import ProcessSpec
from ralph_bot.config import Config
from ralph_bot.config.hosts import GATEWAY_PORT
from tests.rig.model import scripted_model

STARTS, REQUESTS, PROMPT_BYTES = 40, 200, 100_000
# Prints the milliseconds until the first byte of each reply's body, on a new connection each time.
CLIENT = f"""
import http.client, json, sys, time
body = json.dumps({{"model": "claude-sonnet-4-5", "max_tokens": 4000, "system": "x" * {PROMPT_BYTES}}})
for _ in range({REQUESTS}):
    started = time.monotonic()
    connection = http.client.HTTPConnection(sys.argv[1])
    connection.request("POST", "/v1/messages", body, {{"x-api-key": sys.argv[2]}})
    response = connection.getresponse()
    assert response.status == 200 and response.read(1)
    print((time.monotonic() - started) * 1000)
    response.read()
    connection.close()
"""


def measure(folder):
    subprocess.run(["git", "init", "--quiet", str(folder)], check=True)
    confined = confining_executor(Config(), os.environ)
    try:
        confined.check(folder)
    except Unavailable as error:
        yield "Confinement", f"not measured, because {error.cause}", ""
        return
    inside, outside = (_start_ms(executor, folder) for executor in (confined, HostExecutor()))
    yield "Confinement, added to a process", f"{inside - outside:.0f} ms; target 100", f"{outside:.0f} ms unconfined"
    with scripted_model() as model:
        gateway = Gateway(Route(model.url, ("KEY",)), {"KEY": "made-up-key"}, Budget(1000, 10**9, {}))
        access, key = Access(folder, services={GATEWAY_PORT: gateway.serve}), gateway.dummies["KEY"]
        through = _first_byte_ms(confined, access, f"127.0.0.1:{GATEWAY_PORT}", key)
        direct = _first_byte_ms(HostExecutor(), access, model.url.removeprefix("http://"), key)
    yield "The gateway, added to the first byte", f"{through - direct:.1f} ms; target 5", f"{direct:.1f} ms directly"


def _start_ms(executor, folder):
    times = []
    for _ in range(STARTS):
        started = time.monotonic()
        assert executor.run(ProcessSpec(["true"], folder, dict(os.environ), 60, print), Access(folder)).code == 0
        times.append((time.monotonic() - started) * 1000)
    return statistics.median(times)


def _first_byte_ms(executor, access, address, key):
    lines, argv = [], [os.path.realpath(sys.executable), "-c", CLIENT, address, key]
    assert executor.run(ProcessSpec(argv, access.tree, {}, 120, lines.append), access).code == 0, lines
    return statistics.median(map(float, lines))
