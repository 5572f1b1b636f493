"""Which events start Ralph's workflows: the `on:` and job-level `if:` of the files in workflows/."""

import re

from ralph_bot.forge.place import RELAY_WORKFLOW, WORKFLOW
from ralph_bot.loop.state import LABEL
from ralph_bot.sandbox import runs
from ralph_bot.sandbox.repository import Repo
from ralph_bot.sandbox.things import Event
from ralph_bot.text.commits import MORE_TO_COME
from ralph_bot.text.markers import BODY_START

_BRANCH = re.compile(r"ralph/issue-(\d+)")


def start_workflows(repo: Repo, event: Event) -> None:
    """Nothing that GITHUB_TOKEN causes starts a run, and that includes the end of a run that it started."""
    if event.sender.is_actions:
        return
    if event.issue and repo.workflows.get(WORKFLOW) and _wakes(repo, event):
        runs.ralph_run(repo, WORKFLOW, event.name, event.sender, {"issue": str(event.issue.number)})
    elif repo.workflows.get(RELAY_WORKFLOW) and (found := _BRANCH.fullmatch(_relayed_branch(repo, event))):
        # A pull request's own events run on its branch, and so show among its checks.
        branch = found[0] if event.issue and repo.head(found[0]) else ""
        runs.ralph_run(repo, RELAY_WORKFLOW, event.name, event.sender, {"issue": found[1]}, branch)


def _wakes(repo: Repo, event: Event) -> bool:
    assert event.issue
    issue = event.issue
    if event.name == "issues":
        if event.action in ("labeled", "unlabeled"):
            return event.label == LABEL
        unblocks = event.action == "closed" and any(issue.number in other.blocked_by for other in repo.issues.values())
        return unblocks or (event.action != "opened" and LABEL in issue.labels)
    if event.name != "issue_comment" or event.comment is None or event.comment.body.startswith("<!-- ralph:"):
        return False
    return LABEL in issue.labels or BODY_START in issue.body or "/ralph" in event.comment.body.lower()


def _relayed_branch(repo: Repo, event: Event) -> str:
    if run := event.run:
        if run.workflow in (WORKFLOW, RELAY_WORKFLOW) or not _BRANCH.fullmatch(run.branch):
            return ""
        return "" if MORE_TO_COME in repo.storage.git("log", "-1", "--format=%B", run.commit) else run.branch
    pull = event.issue.pull if event.issue else None
    if pull is None or pull.fork or event.name == "issue_comment":
        return ""
    by_person = not event.sender.login.endswith("[bot]")
    wanted = (
        event.name != "pull_request"
        or event.action in ("closed", "reopened")
        or (event.action == "synchronize" and by_person)
    )
    return pull.branch if wanted else ""
