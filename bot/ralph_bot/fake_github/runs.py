"""Operations on workflow runs and checks."""

import io
import zipfile
from pathlib import Path

from ralph_bot.fake_github import models
from ralph_bot.fake_github.models import ACTIONS_LOGIN, CheckRun, CommitStatus, Event, Refusal, Run, Token, or_404
from ralph_bot.fake_github.repository import Repo
from ralph_bot.github.repo_address import BASE_WORKFLOW, SWEEP_WORKFLOW, WORKFLOW

_INPUTS = {"issue", "ticket"}


def new_run(repo: Repo, workflow: str, name: str, event: str, by: Token, branch: str, commit: str) -> Run:
    run = Run(repo.next_id(), repo.next_id(), workflow, name, name, event, branch, commit, by.login, repo.now())
    repo.runs.append(run)
    return run


def ralph_run(repo: Repo, workflow: str, event: str, by: Token, inputs: dict[str, str], branch: str = "") -> Run:
    branch = branch or repo.default_branch
    run = new_run(repo, workflow, "Ralph", event, by, branch, repo.head(branch) or "")
    run.inputs, run.title = inputs, f"Ralph #{inputs.get('issue', '')} {inputs.get('ticket', '')}".strip()
    _join_group(repo, run)
    return run


def _join_group(repo: Repo, run: Run) -> None:
    """Make the run wait if its concurrency group is taken. It replaces the run that was waiting."""
    others = _others_in_group(repo.runs, run)
    for other in (other for other in others if other.status == "pending"):
        end_early(repo, other, "Canceling since a higher priority waiting request exists")
    run.status = "pending" if any(other.status != "completed" for other in others) else "queued"


def dispatch(repo: Repo, by: Token, workflow: str, branch: str, inputs: dict[str, str]) -> Run:
    repo.require(by, "actions", "write")
    if not or_404(repo.workflows.get(workflow)):
        raise Refusal(422, "Cannot trigger a 'workflow_dispatch' on a disabled workflow")
    if repo.head(branch) is None:
        raise Refusal(422, f"No ref found for: {branch}")
    if unexpected := inputs.keys() - (_INPUTS if workflow == WORKFLOW else set()):
        raise Refusal(422, f"Unexpected inputs provided: {sorted(unexpected)}")
    return ralph_run(repo, workflow, "workflow_dispatch", by, inputs, branch)


def finish(repo: Repo, run: Run, conclusion: str) -> None:
    held_the_group = run.status != "pending"
    run.status, run.conclusion = "completed", conclusion
    for other in _others_in_group(repo.runs, run) if held_the_group else ():
        other.status = "queued" if other.status == "pending" else other.status
    repo.emit(Event("workflow_run", "completed", Token(run.actor), run=run))


def rerun(repo: Repo, by: Token, run: Run) -> None:
    repo.require(by, "actions", "write")
    if run.status != "completed" or run.conclusion in ("success", "action_required"):
        raise Refusal(403, "This workflow run cannot be retried")
    _attempt_again(repo, run)
    run.actor = ACTIONS_LOGIN if by.is_actions else by.login


def cancel(repo: Repo, by: Token, run: Run) -> None:
    repo.require(by, "actions", "write")
    if run.status == "completed":
        raise Refusal(409, "Cannot cancel a workflow run that is completed.")
    end_early(repo, run, f"The run was canceled by @{by.login}.")


def end_early(repo: Repo, run: Run, annotation: str) -> None:
    """A run that has started goes on to its `steer` job, which has `if: always()`."""
    run.cancellation = annotation
    if run.status in ("queued", "pending"):
        finish(repo, run, "cancelled")
    else:
        run.interrupt()


def approve(repo: Repo, by: Token, run: Run) -> None:
    if by.permissions is not None or run.conclusion != "action_required":
        raise Refusal(403, "This run is not waiting for approval from a person")
    repo.require(by, "actions", "write")
    # The held attempt, which has no jobs, stays the first.
    _attempt_again(repo, run)
    run.actor = by.login


def _attempt_again(repo: Repo, run: Run) -> None:
    run.earlier.append(run.conclusion)
    run.conclusion = None
    _join_group(repo, run)


def new_check(repo: Repo, name: str, commit: str, suite: int, app: int = models.ACTIONS_APP) -> CheckRun:
    repo.check_runs.append(check := CheckRun(repo.next_id(), name, commit, suite, app, repo.now()))
    return check


def set_status(repo: Repo, by: Token, sha: str, context: str, state: str, about: str, url: str | None) -> CommitStatus:
    repo.require(by, "statuses", "write")
    repo.statuses.append(status := CommitStatus(repo.next_id(), context, sha, state, repo.now(), about, url))
    repo.emit(Event("status", "", by, check=status))
    return status


def upload(repo: Repo, run: Run, name: str, folder: Path) -> None:
    """Upload as upload-artifact does: hidden files are skipped, and an empty folder gives no artifact."""
    found = {path.relative_to(folder): path for path in sorted(folder.rglob("*")) if path.is_file()}
    found = {inside: path for inside, path in found.items() if not any(part[0] == "." for part in inside.parts)}
    if found and not repo.settings.artifact_storage_is_full:
        with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
            for inside, path in found.items():
                archive.write(path, inside)
        repo.artifacts.append(models.Artifact(repo.next_id(), run.id, name, zipped.getvalue(), repo.now()))


def group_of(run: Run) -> str | None:
    """Return the `concurrency` group, as in workflows/. It holds one run that may run, and one that is pending."""
    if run.workflow == WORKFLOW:
        # GitHub compares the names of groups without regard to case.
        return f"ralph-{run.inputs.get('ticket') or run.id}".lower()
    return {SWEEP_WORKFLOW: "ralph-sweep", BASE_WORKFLOW: "ralph-base"}.get(run.workflow)


def _others_in_group(runs: list[Run], run: Run) -> list[Run]:
    """Return the other unfinished runs of the run's group."""
    group = group_of(run)
    unfinished = (other for other in runs if other.status != "completed" and other is not run)
    return [other for other in unfinished if group and group_of(other) == group]
