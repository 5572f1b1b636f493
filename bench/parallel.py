"""How much time `ralph run` saves by building independent stories at once."""

import json

from bench.commands import commit_all
from bench.meter import RALPH, timed

STORIES, WIDTH, AGENT_SECONDS, TARGET = 6, 3, 5, 0.45


def measure(folder):
    timed([*RALPH, "run", "--help"])
    (serial, serial_calls), (parallel, calls) = (_run(folder / f"width-{width}", width) for width in (1, WIDTH))
    figure = f"`ralph run`, {STORIES} independent stories, agent of {AGENT_SECONDS} s, width {WIDTH}"
    ratio = f"{parallel / serial:.2f} times; target {TARGET}"
    yield figure, f"{parallel:.1f} s ({ratio})", f"{serial:.1f} s, width 1"
    yield "Agent calls in that run", calls, f"{serial_calls}, width 1"


def _run(folder, width):
    """Return the seconds that the whole command takes, and its agent calls."""
    path, calls = folder / "repository", folder / "calls"
    (path / ".ralph").mkdir(parents=True)
    stories = [
        {"id": f"S{n}", "title": f"Story {n}", "acceptanceCriteria": ["It is there"], "dependsOn": []}
        for n in range(STORIES)
    ]
    agent = f'echo >> "{calls}"; sleep {AGENT_SECONDS}; echo done > "$RALPH_STORY_ID.txt"'
    keys = f"parallel_stories = {width}\nreview = false\nagent_command = {json.dumps(agent)}\nsetup = 'true'\n"
    (path / "prd.json").write_text(json.dumps({"userStories": stories}, indent=2))
    (path / ".ralph/config.toml").write_text(f'confine = false\n{keys}[quality_gates]\ntest = "true"\n')
    commit_all(path)
    seconds = timed([*RALPH, "run"], cwd=path).seconds
    assert len(list(path.glob("S*.txt"))) == STORIES
    return seconds, len(calls.read_text().splitlines())
