"""Start-up, the action's install, and the loop on a laptop."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from statistics import median

from bench.meter import INSTALL, RALPH, median_seconds, timed

FEW, MANY = 2, 32


def measure(folder):
    floor = median_seconds([sys.executable, "-c", "import typer"])
    yield "`ralph --help`", f"{median_seconds([*RALPH, '--help']):.2f} s", f"{floor:.2f} s, importing Typer"

    installs = [timed([*INSTALL, str(folder / f"install-{n}")]).seconds for n in range(3)]
    fetch = [sys.executable, "-m", "pip", "download", "--no-cache-dir", "--no-deps", "--dest", str(folder / "uv"), "uv"]
    yield "The action's install, empty cache", f"{median(installs):.1f} s", f"{timed(fetch).seconds:.1f} s, fetching uv"

    for label, pause, many in (("instant agent", "", MANY), ("agent of 0.1 s", "sleep 0.1; ", MANY // 2)):
        agent = f'{pause}echo done > "$RALPH_STORY_ID.txt"'
        rounds = [[_per_iteration(loop, folder, many, agent) for loop in (ralph_loop, shell_loop)] for _ in range(3)]
        ours, bare = map(median, zip(*rounds, strict=True))
        figure = f"`ralph run`, an iteration, {label}"
        yield figure, f"{ours * 1000:.0f} ms ({ours / bare:.1f} times)", f"{bare * 1000:.0f} ms, a shell loop"
    ours, bare = (_per_iteration(partial(git_use, loop), folder, MANY, agent) for loop in (ralph_loop, shell_loop))
    yield "Git processes in such an iteration", f"{ours:.0f}", f"{bare:.0f}, the shell loop"


def _per_iteration(loop, folder, many, agent):
    """The difference between a long run and a short one leaves out the start-up."""
    return (loop(repository(folder, many), many, agent) - loop(repository(folder, FEW), FEW, agent)) / (many - FEW)


def git_use(loop, path, count, agent):
    trace = path / ".git" / "trace"
    loop(path, count, agent, GIT_TRACE=str(trace))
    return trace.read_text().count("built-in: git")


def repository(folder, count):
    path = folder / "repository"
    for left_by_the_last_run in (path, folder / "state"):
        shutil.rmtree(left_by_the_last_run, ignore_errors=True)
    (path / ".ralph").mkdir(parents=True)
    stories = [{"id": f"S{n}", "title": f"Story {n}", "acceptanceCriteria": ["It is there"]} for n in range(count)]
    (path / "prd.json").write_text(json.dumps({"userStories": stories}, indent=2))
    (path / ".ralph/config.toml").write_text('confine = false\nreview = false\n[quality_gates]\ntest = "true"\n')
    commit_all(path)
    return path


def commit_all(path):
    script = (
        "git init; git config user.name Bench; git config user.email bench@example.com; git add .; git commit -m Start"
    )
    subprocess.run(["sh", "-ec", script], cwd=path, check=True, capture_output=True)


def ralph_loop(path, count, agent, **env):
    command = [*RALPH, "run", "--max-iterations", str(count), "--agent-command", agent]
    return timed(command, cwd=path, env={**os.environ, **env}).seconds


def shell_loop(path, count, agent, **env):
    step = 'RALPH_STORY_ID=S$n bash -c "$AGENT" < prd.json && bash -c true && git add -A && git commit -m "S$n"'
    script = f"for n in $(seq {count}); do {step}; done"
    return timed(["bash", "-ec", script], cwd=path, env={**os.environ, **env, "AGENT": agent}).seconds
