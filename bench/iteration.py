"""What one steady iteration costs."""

import shutil
import sys
from statistics import median

from bench.meter import INSTALL, median_seconds, metered, timed
from tests.rig.github import stories

STORIES = 9
_LIBRARIES = "import typer, pydantic_settings, github, git, jinja2, markdown_it, pathspec"


def measure(folder):
    yield from with_bytecode(folder)
    yield from _without_bytecode(folder)


def with_bytecode(folder):
    with metered(folder) as (github, agent, meter):
        github.add_ci()
        issue = github.open_issue(stories(STORIES))
        github.run_until_idle()
        assert issue.status == "ready"
        yield f"Agent calls for {STORIES} stories", len(agent.calls), f"{STORIES} and a review"

        runs = [run for run in github.repo.runs if run.workflow.startswith("ralph")]
        tickets = [index for index, run in enumerate(runs) if run.step == "story"]
        between = sum(run.jobs for run in runs[tickets[0] : tickets[-1]]) / (STORIES - 1)
        yield "Jobs per iteration; sweep enabled when idle", f"{between:g}; {github.runner.tick()}", "2; False"

        steady = _steady_runs(meter)
        yield "API requests in a steady run", max(work.requests + steer.requests for work, steer in steady), ""
        yield "`work` plus `steer`", *_against_imports(steady, [sys.executable], github.plain_env)
        yield "Peak memory of `steer`", f"{max(job.megabytes for job in meter.readings['steer']):.0f} MB", ""

        # The first prompt has next to nothing but Ralph's words: a three-word issue and one-line stories.
        characters = len(agent.prompts[0])
        yield "A first story's whole prompt", f"{characters} characters, about {characters / 3.5:.0f} tokens", ""


def _without_bytecode(folder):
    # A job starts from the action's install, which has no bytecode. -B keeps it that way.
    timed([*INSTALL, str(folder / "install")])
    python = [str(folder / "install/venv/bin/python"), "-I", "-B"]
    for cache in list((folder / "install/venv").rglob("__pycache__")):
        shutil.rmtree(cache)
    with metered(folder, [*python, "-m", "ralph_bot"]) as (github, _, meter):
        github.open_issue(stories(STORIES))
        github.run_until(iterations=STORIES - 1)
        yield "The same with no bytecode", *_against_imports(_steady_runs(meter), python, github.plain_env)


def _steady_runs(meter):
    """The first run opens the pull request, and the last asks for the review."""
    return list(zip(meter.readings["work"], meter.readings["steer"][1:], strict=False))[1 : STORIES - 1]


def _against_imports(runs, python, env):
    seconds = median(work.seconds + steer.seconds for work, steer in runs)
    floor = 2 * median_seconds([*python, "-c", _LIBRARIES], env=env)
    return f"{seconds:.2f} s ({seconds / floor:.1f} times)", f"{floor:.2f} s, two bare imports"
