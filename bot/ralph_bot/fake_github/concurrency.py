"""The `concurrency` groups of the files in workflows/. A group holds one run that may run, and one that is pending."""

from ralph_bot.fake_github.models import Run
from ralph_bot.github.repo_address import BASE_WORKFLOW, SWEEP_WORKFLOW, WORKFLOW

_FIXED_GROUPS = {SWEEP_WORKFLOW: "ralph-sweep", BASE_WORKFLOW: "ralph-base"}


def group_of(run: Run) -> str | None:
    if run.workflow == WORKFLOW:
        # GitHub compares the names of groups without regard to case.
        return f"ralph-{run.inputs.get('ticket') or run.id}".lower()
    return _FIXED_GROUPS.get(run.workflow)


def others_in_group(runs: list[Run], run: Run) -> list[Run]:
    """Return the other unfinished runs of the run's group."""
    group = group_of(run)
    unfinished = (other for other in runs if other.status != "completed" and other is not run)
    return [other for other in unfinished if group and group_of(other) == group]
