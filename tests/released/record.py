"""Records the fixtures in format-1/ with the release that wrote that format.

It uses that release's own code and test rig, so run it in a checkout of commit a335570:

    PYTHONPATH=. .venv/bin/python /path/to/record.py /path/to/tests/released/format-1
"""

import shutil
import sys
from functools import partial
from pathlib import Path

from ralph_bot.sandbox import runs, things
from ralph_bot.sandbox.web import serving
from recording import dump_github, export, record

from tests.rig.agent import says
from tests.rig.laptop import prd

HALF_DONE = ("echo half > half.txt", "echo the widget is upside down > broken", says(outcome="done", notes="Turn it"))


def open_ticket(github, agent):
    """The second story's run has been dispatched and has not started."""
    github.open_issue()
    github.run_until(iterations=1)


def run_under_way(github, agent):
    """The second story's `work` job has uploaded its result, and its `steer` job has failed."""
    github.open_issue()
    github.run_until(iterations=1)
    github.runner.work(run := github.runner.queued(ci=False))
    runs.finish(github.repo, run, "failure")


def saved_patch(github, agent):
    """The second story has failed its gate, and a person has paused the loop."""
    issue = github.open_issue()
    agent.once("story", *HALF_DONE, story="US-002")
    github.run_until(iterations=1)
    github.during_next_iteration(lambda: issue.comment("Keep the old flag working.\n\n/ralph pause"))
    github.run_until_idle()


def question(github, agent):
    github.open_issue()
    agent.once("story", "echo half > half.txt", says(outcome="question", question="Tabs or spaces?"), story="US-002")
    github.run_until_idle()


def ready(github, agent):
    github.open_issue()
    github.run_until_idle()


def local(laptop, agent):
    """The first story has passed. The second has failed its gate in the run's last iteration."""
    config = laptop.read(".ralph/config.toml").partition("\n")[2]
    laptop.write({".ralph/config.toml": config, "prd.json": prd("One", "Two")})
    laptop.git("add", "--all")
    laptop.git("commit", "--quiet", "--amend", "-m", "Start")
    agent.once("story", "echo half > half.txt", "echo BROKEN > widget.txt", story="US-2")
    laptop.expect(1, "run", "--max-iterations", "2", "--agent-command", agent.command)


def save_laptop(laptop, target):
    (loop,) = (laptop.path / ".git/ralph/loops").iterdir()
    shutil.copy(loop, target)
    (target / "refs.fast-export").write_bytes(export(laptop.path / ".git", "--branches"))


if __name__ == "__main__":
    on_github = (open_ticket, run_under_way, saved_patch, question, ready)
    record(Path(sys.argv[1]), serving, on_github, (local,), partial(dump_github, things), save_laptop)
