"""What Ralph's own clone costs in a large repository: the wait before and after the agent, and the disk."""

import json
import os
import random
import shutil
import subprocess
import time

from bench.commands import commit_all
from bench.meter import RALPH, timed

TRACKED, PACKAGES, FILES_IN_A_PACKAGE, MEGABYTES, TARGET_SECONDS = 50_000, 1000, 30, 500, 5
RUNS = ("first", "second")
# It stands for an installer that finds everything up to date, so that only Ralph's time is measured.
SETUP = "test -d node_modules"


def measure(folder):
    path = folder / "repository"
    _write_sources(path)
    _write_dependencies(path / "node_modules")
    # Git would otherwise pack the new objects in the background, during the measurements.
    for command in (["init"], ["config", "gc.auto", "0"]):
        timed(["git", *command], cwd=path)
    commit_all(path)
    timed(["git", "gc"], cwd=path)
    timed([*RALPH, "run", "--help"])
    started = time.monotonic()
    timed(["git", "clone", "--shared", str(path), str(floor := folder / "floor")])
    timed(["cp", "-a", str(path / "node_modules"), str(floor)])
    floors = [f"{time.monotonic() - started:.1f} s, `git clone` and `cp`", f"target {TARGET_SECONDS} s"]
    one_copy = f"{_megabytes(floor)} MB, one copy"
    shutil.rmtree(floor)

    size = f"{TRACKED:,} files and {MEGABYTES} MB of dependencies"
    for label, setup in (("no `setup`", None), ("with `setup`", SETUP)):
        state = folder / "state"
        for run, against in zip(RUNS, floors, strict=True):
            before, after = _run(path, state, f"{run}-{'setup' if setup else 'plain'}", setup)
            yield f"To the first agent call, {size}, {label}, {run} run", f"{before:.1f} s", against
            yield "From the agent's end to the commit in that run", f"{after:.1f} s", ""
        yield f"The clone on disk, {label}", f"{_megabytes(state)} MB", one_copy
        shutil.rmtree(state)


def _run(path, state, story, setup):
    """Build one story. Return the seconds until the agent starts, and from its end until the branch has the commit."""
    began, ended = state.with_name("began"), state.with_name("ended")
    agent = f'touch "{began}"; echo done > {story}.txt; touch "{ended}"'
    keys = {"confine": False, "review": False, "agent_command": agent} | ({"setup": setup} if setup else {})
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in keys.items()]
    _write(path / ".ralph/config.toml", "".join([*lines, '[quality_gates]\ntest = "test -d node_modules"\n']).encode())
    plan = path / "prd.json"
    stories = json.loads(plan.read_text())["userStories"] if plan.exists() else []
    stories.append({"id": story, "title": story, "acceptanceCriteria": ["It is there"], "passes": False})
    plan.write_text(json.dumps({"branchName": "bench", "userStories": stories}, indent=2))
    commit_all(path)

    started = time.time()
    timed([*RALPH, "run"], cwd=path, env={**os.environ, "XDG_STATE_HOME": str(state)})
    assert (path / f"{story}.txt").exists()
    committed = (path / ".git/logs/refs/heads/bench").stat().st_mtime
    return began.stat().st_mtime - started, committed - ended.stat().st_mtime


def _write_sources(path):
    _write(path / ".gitignore", b"node_modules/\n")
    for n in range(TRACKED):
        _write(path / f"src/area{n // 1000}/part{n // 20}/file{n}.js", f"export const value = {n};\n".encode() * 40)


def _write_dependencies(path):
    """As in a real `node_modules`, most files are a few kilobytes, and a few large ones hold much of the total."""
    chance = random.Random(0)
    weights = [chance.lognormvariate(0, 2) for _ in range(PACKAGES * FILES_IN_A_PACKAGE)]
    scale = MEGABYTES * 10**6 / sum(weights)
    (path / ".bin").mkdir(parents=True)
    for n, weight in enumerate(weights):
        package, index = divmod(n, FILES_IN_A_PACKAGE)
        name = f"{('lib', 'lib/util', 'dist', 'types')[index % 4]}/file{index}.js" if index else "package.json"
        _write(path / f"package{package}" / name, chance.randbytes(round(weight * scale)))
        if index == 1 and package % 20 == 0:
            (path / f".bin/package{package}").symlink_to(f"../package{package}/{name}")


def _write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)


def _megabytes(folder):
    kibibytes = subprocess.run(["du", "-sk", folder], check=True, capture_output=True).stdout.split()[0]
    return int(kibibytes) * 1024 // 10**6
