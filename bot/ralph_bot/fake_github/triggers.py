"""Which events start Ralph's workflows: the `on:` and job-level `if:` of the files in workflows/."""

import re

from ralph_bot.fake_github import pulls, runs
from ralph_bot.fake_github.models import Event
from ralph_bot.fake_github.repository import Repo
from ralph_bot.github.repo_address import RELAY_WORKFLOW, WORKFLOW
from ralph_bot.loop.model.state import LABEL
from ralph_bot.messages.commits import MORE_STORIES
from ralph_bot.messages.markers import BODY_START

_BRANCH = re.compile(r"ralph/issue-([1-9]\d*)")
RELAYED = {
    "pull_request": ("closed", "reopened", "synchronize"),
    "pull_request_review": ("submitted", "edited", "dismissed"),
    "pull_request_review_comment": ("edited", "deleted"),
    "workflow_run": ("completed",),
}


def start_workflows(repo: Repo, event: Event) -> None:
    """Queue the runs for an event. GITHUB_TOKEN's events start none, and its pushes leave runs to approve."""
    pull = event.issue.pull if event.issue and event.name.startswith("pull_request") else None
    # A pull request's own events run on its merge commit, and one with conflicts has none.
    if pull and event.name in RELAYED and pulls.conflicts(repo, pull):
        return
    if event.sender.is_actions:
        if pull and event.action in ("synchronize", "reopened") and repo.workflows.get(RELAY_WORKFLOW):
            # Approval comes before any job's `if:`.
            held = runs.new_run(repo, RELAY_WORKFLOW, "Ralph relay", event.name, event.sender, pull.branch, pull.head)
            held.status, held.conclusion = "completed", "action_required"
    elif event.issue and repo.workflows.get(WORKFLOW) and _wakes(repo, event):
        runs.ralph_run(repo, WORKFLOW, event.name, event.sender, {"issue": str(event.issue.number)})
    elif repo.workflows.get(RELAY_WORKFLOW) and (found := _BRANCH.fullmatch(_relayed_branch(repo, event))):
        # A pull request's own events run on its branch, and so show among its checks.
        branch = found[0] if event.issue and repo.head(found[0]) else ""
        runs.ralph_run(repo, RELAY_WORKFLOW, event.name, event.sender, {"issue": found[1]}, branch)


def _wakes(repo: Repo, event: Event) -> bool:
    """Return whether the event starts ralph.yml. Actions compares text without regard to case."""
    assert event.issue
    issue = event.issue
    labelled = LABEL in map(str.lower, issue.labels)
    if event.name == "issues":
        if event.action in ("labeled", "unlabeled"):
            return event.label.lower() == LABEL
        unblocks = event.action == "closed" and any(issue.number in other.blocked_by for other in repo.issues.values())
        return unblocks or (labelled and event.action in ("edited", "closed", "reopened"))
    if event.name != "issue_comment" or event.comment is None:
        return False
    words = event.comment.body.lower()
    return not words.startswith("<!-- ralph:") and (labelled or BODY_START in issue.body.lower() or "/ralph" in words)


def _relayed_branch(repo: Repo, event: Event) -> str:
    if event.action not in RELAYED.get(event.name, ()):
        return ""
    if run := event.run:
        if run.workflow in (WORKFLOW, RELAY_WORKFLOW) or not _BRANCH.fullmatch(run.branch):
            return ""
        return "" if MORE_STORIES in repo.storage.git("log", "-1", "--format=%B", run.commit) else run.branch
    pull = event.issue.pull if event.issue else None
    if pull is None or pull.fork or (event.action == "synchronize" and event.sender.login.endswith("[bot]")):
        return ""
    return pull.branch
