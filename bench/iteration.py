"""What one steady iteration costs."""

import sys
from statistics import median

from bench.meter import median_seconds, metered
from tests.rig.github import stories

STORIES = 9
_LIBRARIES = "import typer, pydantic_settings, github, git, jinja2, markdown_it, pathspec"


def measure(folder):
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

        # The first run opens the pull request, and the last asks for the review.
        steady = list(zip(meter.readings["work"], meter.readings["steer"][1:], strict=False))[1 : STORIES - 1]
        yield "API requests in a steady run", max(work.requests + steer.requests for work, steer in steady), ""
        seconds = median(work.seconds + steer.seconds for work, steer in steady)
        floor = 2 * median_seconds([sys.executable, "-c", _LIBRARIES], env=github.plain_env)
        yield (
            "`work` plus `steer`",
            f"{seconds:.2f} s ({seconds / floor:.1f} times)",
            f"{floor:.2f} s, two bare imports",
        )
        yield "Peak memory of `steer`", f"{max(job.megabytes for job in meter.readings['steer']):.0f} MB", ""

        # The first prompt has next to nothing but Ralph's words: a three-word issue and one-line stories.
        characters = len(agent.prompts[0])
        yield "A first story's whole prompt", f"{characters} characters, about {characters // 4} tokens", ""
