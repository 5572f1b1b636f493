"""How much time a loop in Actions saves by building independent stories at once, and how many more jobs it needs."""

import time
from contextlib import closing
from dataclasses import dataclass

from ralph_bot.fake_github.runner import JobProcesses
from ralph_bot.fake_github.web import serving
from tests.rig.agent import Agent, says
from tests.rig.github import GitHub, independent_stories

STORIES, WIDTH, AGENT_SECONDS = 6, 3, 30


@dataclass
class Loop:
    seconds: float
    jobs: int
    agent_calls: int
    runs_without_agent: int


def measure(folder):
    wide, serial = (_loop(folder / f"width-{width}", width) for width in (WIDTH, 1))
    figure = f"Fake GitHub, {STORIES} independent stories, agent of {AGENT_SECONDS} s, width {WIDTH}"
    yield (
        figure,
        f"{wide.seconds:.0f} s ({wide.seconds / serial.seconds:.2f} times)",
        f"{serial.seconds:.0f} s, width 1",
    )
    yield "Agent calls in that loop", wide.agent_calls, f"{serial.agent_calls}, width 1"
    yield "Jobs in that loop", f"{wide.jobs} ({wide.jobs - serial.jobs} more)", f"{serial.jobs}, width 1"
    yield "Its runs that only verify", wide.runs_without_agent, f"{serial.runs_without_agent}, width 1"


def _loop(folder, width):
    """Measure from the label to the ready pull request. Every job is a new process, and starts as soon as it may."""
    with serving(folder / "sandbox") as site, closing(JobProcesses()) as processes:
        agent = Agent(folder / "agent")
        agent.always("story", f'sleep {AGENT_SECONDS}; echo done > "$RALPH_STORY_ID.txt"', says(outcome="done"))
        github = GitHub(site, agent, processes)
        # As in production, the last job waits for checks instead of leaving them to the sweep.
        del github.runner.env["RALPH_CHECKS_POLL"]
        github.configure(f"parallel_stories = {width}\nreview = false")
        started = time.monotonic()
        issue = github.open_issue(independent_stories(STORIES))
        github.run_at_once()
        seconds = time.monotonic() - started
        assert (issue.status, len(issue.commits)) == ("ready", STORIES), issue.status_comment
        jobs = sum(run.jobs for run in github.repo.runs)
        return Loop(seconds, jobs, len(agent.calls), sum(not run.agent_ran for run in issue.state.ledger))
