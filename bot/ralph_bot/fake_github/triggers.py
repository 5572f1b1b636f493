"""Which events start Ralph's workflows: the `on:` and job-level `if:` of the files in workflows/."""

from ralph_bot.fake_github import pulls, runs
from ralph_bot.fake_github.instance import Repo
from ralph_bot.fake_github.models import RepoEvent
from ralph_bot.github.repo_address import BASE_WORKFLOW, RELAY_WORKFLOW, SWEEP_WORKFLOW, WORKFLOW
from ralph_bot.loop.model.state import LABEL
from ralph_bot.loop.model.target import issue_named_by
from ralph_bot.text.messages.commits import MORE_STORIES
from ralph_bot.text.messages.markers import BODY_START

_OWN = (WORKFLOW, RELAY_WORKFLOW, SWEEP_WORKFLOW)
RELAYED = {
    "pull_request": ("closed", "reopened", "synchronize", "dequeued", "labeled", "unlabeled"),
    "pull_request_review": ("submitted", "edited", "dismissed"),
    "pull_request_review_comment": ("created", "edited", "deleted"),
    "workflow_run": ("completed",),
}


def start_workflows(repo: Repo, event: RepoEvent) -> None:
    """Queue the runs for an event. GITHUB_TOKEN's events start none, and its pushes leave runs to approve."""
    pull = event.issue.pull if event.issue and event.name.startswith("pull_request") else None
    if pull and event.label and repo.settings.private and not event.sender.is_actions:
        # There the relay hears of labels through `pull_request_target`, which runs on the default branch.
        if repo.workflows.get(RELAY_WORKFLOW) and (number := _relayed_number(repo, event)):
            runs.ralph_run(repo, RELAY_WORKFLOW, "pull_request_target", event.sender, {"issue": str(number)})
        return
    # A pull request's own events run on its merge commit, and one with conflicts has none.
    if pull and event.name in RELAYED and pulls.conflicts(repo, pull):
        return
    if event.sender.is_actions:
        if pull and event.action in ("synchronize", "reopened") and repo.workflows.get(RELAY_WORKFLOW):
            # Approval comes before any job's `if:`.
            held = runs.new_run(repo, RELAY_WORKFLOW, "Ralph relay", event.name, event.sender, pull.branch, pull.head)
            held.status, held.conclusion = "completed", "action_required"
        return
    closed = event.issue if (event.name, event.action) == ("issues", "closed") else None
    is_unheard = closed is not None and LABEL not in map(str.lower, closed.labels)
    if repo.workflows.get(BASE_WORKFLOW) and (event.name == "push" or is_unheard):
        runs.ralph_run(repo, BASE_WORKFLOW, event.name, event.sender, {})
    if event.issue and repo.workflows.get(WORKFLOW) and _wakes(repo, event):
        runs.ralph_run(repo, WORKFLOW, event.name, event.sender, {"issue": str(event.issue.number)})
    elif repo.workflows.get(RELAY_WORKFLOW) and (number := _relayed_number(repo, event)):
        # A pull request's own events run on its branch, and so show among its checks.
        branch = pull.branch if pull and not pull.fork and repo.head(pull.branch) else ""
        run = runs.ralph_run(repo, RELAY_WORKFLOW, event.name, event.sender, {"issue": str(number)}, branch)
        if pull and pull.fork:
            # Its token can only read, so it cannot dispatch.
            run.status, run.conclusion = "completed", "failure"
    elif repo.workflows.get(SWEEP_WORKFLOW) and _ends_ci_on_another_branch(repo, event):
        runs.ralph_run(repo, SWEEP_WORKFLOW, event.name, event.sender, {})


def _wakes(repo: Repo, event: RepoEvent) -> bool:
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


def _relayed_number(repo: Repo, event: RepoEvent) -> int | None:
    if event.action not in RELAYED.get(event.name, ()):
        return None
    if run := event.run:
        if run.workflow in _OWN or not (number := issue_named_by(run.branch)):
            return None
        return None if MORE_STORIES in repo.storage.log("-1", "--format=%B", run.commit) else number
    if not (event.issue and (pull := event.issue.pull)):
        return None
    own = None if pull.fork else issue_named_by(pull.branch)
    if event.label:
        return own or event.issue.number if event.label.lower() == LABEL else None
    if pull.fork or (own and event.action == "synchronize" and event.sender.login.endswith("[bot]")):
        return None
    is_request = event.comment and "/ralph" in event.comment.body.lower()
    if event.action == "created" and not is_request:
        return None
    return own or (event.issue.number if is_request or LABEL in map(str.lower, event.issue.labels) else None)


def _ends_ci_on_another_branch(repo: Repo, event: RepoEvent) -> bool:
    run = event.run if (event.name, event.action) == ("workflow_run", "completed") else None
    return bool(run and run.workflow not in _OWN and not issue_named_by(run.branch) and repo.pulls_from(run.branch))
