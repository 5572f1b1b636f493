"""What the checks of a finished story cost, against one run of its `verify` command."""

import time
from statistics import median

from bench.meter import median_seconds
from ralph_bot.attempt.propose.steps import propose
from ralph_bot.attempt.verify.pipeline import verify
from tests.rig.agent import says
from tests.rig.bench import Bench, writes

COMMAND = "pytest -q tests/test_sums.py"


def measure(folder):
    for label, count in (("one changed function", 1), ("ten, which reach `max_proof_runs`", 10)):
        (folder / str(count)).mkdir()
        bench = Bench(folder / str(count))
        commit_start(bench)
        seconds = median(checks_seconds(bench, count) for _ in range(3))
        floor = median_seconds(["bash", "-c", COMMAND], cwd=bench.path, env=bench.env)
        yield f"All checks of a story: {label}", f"{seconds:.2f} s, {seconds / floor:.1f} times", f"{floor:.2f} s"


def commit_start(bench):
    bench.commit({"sums.py": _code(0), "tests/test_sums.py": _tests(0), "conftest.py": ""})


def checks_seconds(bench, count):
    ctx = bench.context(
        writes("sums.py", _code(count)), writes("tests/test_sums.py", _tests(count)), says(verify=COMMAND)
    )
    ctx.workspace.begin(bench.start)
    proposal, started = propose(ctx), time.monotonic()
    verified = verify(ctx, proposal)
    seconds = time.monotonic() - started
    assert verified.failure is None and not verified.checked.warnings
    return seconds


def _code(count):
    return "".join(f"def add_{n}(x):\n    return x + {n}\n\n" for n in range(count + 1))


def _tests(count):
    tests = (f"def test_add_{n}():\n    assert sums.add_{n}(10) == {10 + n}\n\n" for n in range(count + 1))
    return "import sums\n\n" + "".join(tests)
