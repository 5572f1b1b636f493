"""Start-up, the action's install, and the loop on a laptop."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

from bench.meter import RALPH, median_seconds, timed

INSTALL = Path(__file__).parent.parent / "actions" / "install.sh"
FEW, MANY = 2, 32


def measure(folder):
    floor = median_seconds([sys.executable, "-c", "import typer"])
    yield "`ralph --help`", f"{median_seconds([*RALPH, '--help']):.2f} s", f"{floor:.2f} s, importing Typer"

    installs = [timed(["bash", str(INSTALL), str(folder / f"install-{n}")]).seconds for n in range(3)]
    fetch = [sys.executable, "-m", "pip", "download", "--no-cache-dir", "--no-deps", "--dest", str(folder / "uv"), "uv"]
    yield "The action's install, empty cache", f"{median(installs):.1f} s", f"{timed(fetch).seconds:.1f} s, fetching uv"

    for label, pause in (("instant agent", ""), ("agent of 1 s", "sleep 1; ")):
        agent = f'{pause}echo done > "$RALPH_STORY_ID.txt"'
        many = MANY if not pause else FEW + 5
        ours, bare = (
            (loop(_repository(folder, many), many, agent) - loop(_repository(folder, FEW), FEW, agent)) / (many - FEW)
            for loop in (_ralph_loop, _shell_loop)
        )
        figure = f"`ralph run`, an iteration, {label}"
        yield figure, f"{ours * 1000:.0f} ms ({ours / bare:.1f} times)", f"{bare * 1000:.0f} ms, a shell loop"


def _repository(folder, count):
    path = folder / "repository"
    shutil.rmtree(path, ignore_errors=True)
    (path / ".ralph").mkdir(parents=True)
    stories = [{"id": f"S{n}", "title": f"Story {n}", "acceptanceCriteria": ["It is there"]} for n in range(count)]
    (path / "prd.json").write_text(json.dumps({"userStories": stories}, indent=2))
    (path / ".ralph/config.toml").write_text('review = false\n[quality_gates]\ntest = "true"\n')
    script = (
        "git init; git config user.name Bench; git config user.email bench@example.com; git add .; git commit -m Start"
    )
    subprocess.run(["sh", "-ec", script], cwd=path, check=True, capture_output=True)
    return path


def _ralph_loop(path, count, agent):
    return timed([*RALPH, "run", "--max-iterations", str(count), "--agent-command", agent], cwd=path).seconds


def _shell_loop(path, count, agent):
    step = 'RALPH_STORY_ID=S$n bash -c "$AGENT" < prd.json && bash -c true && git add -A && git commit -m "S$n"'
    script = f"for n in $(seq {count}); do {step}; done"
    return timed(["bash", "-ec", script], cwd=path, env={**os.environ, "AGENT": agent}).seconds
