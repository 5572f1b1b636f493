"""Starts a repository's chores as their workflow does, and finds their issues."""

from ralph_bot.fake_github import runs
from ralph_bot.fake_github.models import Token
from tests.rig.people import Issue

DAY = 24 * 3600
SWEEP = "ralph-sweep.yml"


def tick(github, days=0):
    """Queue a scheduled run of ralph-chores.yml, so many days later."""
    github.site.advance(days * DAY)
    with github.site.lock:
        runs.ralph_run(github.repo, "ralph-chores.yml", "schedule", Token("alice"), {})


def opened(github):
    """The issues that Ralph has opened, oldest first."""
    return [Issue(github, raw) for raw in github.repo.issues.values() if raw.author.endswith("[bot]") and not raw.pull]
