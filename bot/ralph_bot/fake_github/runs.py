"""Workflows, their runs and artifacts, and the checks and statuses on commits."""

import io
import zipfile
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from flask import redirect, request
from werkzeug import Response

from ralph_bot.fake_github.instance import Repo
from ralph_bot.fake_github.models import (
    ACTIONS_APP,
    CheckRun,
    CommitStatus,
    Refusal,
    RepoEvent,
    RunArtifact,
    Token,
    WorkflowRun,
    invalid,
    or_404,
)
from ralph_bot.fake_github.payloads import Payloads
from ralph_bot.fake_github.routing import Routes, current_site, page
from ralph_bot.github.repo_address import BASE_WORKFLOW, SWEEP_WORKFLOW, WORKFLOW

route = Routes(__name__)
_INPUTS = {"issue", "ticket"}
_SEARCH_TERMS = {"actor", "branch", "check_suite_id", "created", "event", "head_sha", "status"}
_MAX_FOUND = 1000


@route("GET actions/workflows/<workflow>", Payloads.workflow, needs="actions")
def get_workflow(repo: Repo, workflow: str) -> str:
    or_404(repo.workflows.get(workflow))
    return workflow


@route("PUT actions/workflows/<workflow>/<any(enable, disable):switch>", needs="actions")
def switch_workflow(repo: Repo, workflow: str, switch: str) -> None:
    if not or_404(repo.workflows.get(workflow)) and switch == "disable":
        raise Refusal(403, "Unable to disable a workflow that is not active.")
    repo.workflows[workflow] = switch == "enable"


def new_run(repo: Repo, workflow: str, name: str, event: str, by: Token, branch: str, commit: str) -> WorkflowRun:
    run = WorkflowRun(repo.next_id(), repo.next_id(), workflow, name, name, event, branch, commit, by.login, repo.now())
    repo.runs.append(run)
    return run


def ralph_run(repo: Repo, workflow: str, event: str, by: Token, inputs: dict[str, str], ref: str = "") -> WorkflowRun:
    run = new_run(repo, workflow, "Ralph", event, by, ref or repo.default_branch, repo.head(ref) or "")
    run.inputs, run.title = inputs, f"Ralph #{inputs.get('issue', '')} {inputs.get('ticket', '')}".strip()
    _join_group(repo, run)
    return run


@route("POST actions/workflows/<workflow>/dispatches", needs="actions", status=200)
def answer_dispatch(
    repo: Repo,
    by: Token,
    workflow: str,
    ref: str,
    inputs: dict[str, str] | None = None,
    return_run_details: bool = False,
) -> object:
    run = Payloads(repo).run(dispatch(repo, by, workflow, ref, inputs))
    details = {"workflow_run_id": run["id"], "run_url": run["url"], "html_url": run["html_url"]}
    return details if return_run_details else ("", 204)


def dispatch(repo: Repo, by: Token, workflow: str, ref: str, inputs: dict[str, str] | None = None) -> WorkflowRun:
    if not or_404(repo.workflows.get(workflow)):
        raise Refusal(422, "Cannot trigger a 'workflow_dispatch' on a disabled workflow")
    if repo.head(ref) is None:
        raise Refusal(422, f"No ref found for: {ref}")
    if unexpected := set(inputs or ()) - (_INPUTS if workflow == WORKFLOW else set()):
        raise Refusal(422, f"Unexpected inputs provided: {sorted(unexpected)}")
    return ralph_run(repo, workflow, "workflow_dispatch", by, inputs or {}, ref)


@route("GET actions/runs", Payloads.run, needs="actions", key="workflow_runs")
@route("GET actions/workflows/<workflow>/runs", Payloads.run, needs="actions", key="workflow_runs")
def list_runs(repo: Repo, workflow: str = "", head_sha: str = "") -> list[WorkflowRun]:
    if workflow:
        get_workflow(repo, workflow)
    found = [run for run in reversed(repo.runs) if workflow in ("", run.workflow) and head_sha in ("", run.commit)]
    if _SEARCH_TERMS & request.args.keys():
        indexed = repo.now() - timedelta(seconds=repo.settings.search_lag)
        return [run for run in found if run.created_at <= indexed][:_MAX_FOUND]
    return found


@route("GET actions/runs/<int:run>/attempts/<int:number>", Payloads.run, needs="actions")
def get_attempt(run: WorkflowRun, number: int) -> WorkflowRun:
    if 1 <= number < run.attempt:
        return replace(run, status="completed", conclusion=run.earlier[number - 1], earlier=run.earlier[: number - 1])
    return or_404(run if number == run.attempt else None)


def finish(repo: Repo, run: WorkflowRun, conclusion: str) -> None:
    held_the_group = run.status != "pending"
    run.status, run.conclusion = "completed", conclusion
    for other in _others_in_group(repo, run) if held_the_group else ():
        other.status = "queued" if other.status == "pending" else other.status
    repo.emit(RepoEvent("workflow_run", "completed", Token(run.actor), run=run))


@route("POST actions/runs/<int:run>/rerun-failed-jobs", needs="actions")
def rerun(repo: Repo, by: Token, run: WorkflowRun) -> None:
    if run.status != "completed" or run.conclusion in ("success", "action_required"):
        raise Refusal(403, "This workflow run cannot be retried")
    _attempt_again(repo, by, run)


@route("POST actions/runs/<int:run>/approve", needs="actions")
def approve(repo: Repo, by: Token, run: WorkflowRun) -> None:
    """The held attempt, which has no jobs, stays the first."""
    if by.permissions is not None or run.conclusion != "action_required":
        raise Refusal(403, "This run is not waiting for approval from a person")
    _attempt_again(repo, by, run)


def _attempt_again(repo: Repo, by: Token, run: WorkflowRun) -> None:
    run.earlier.append(run.conclusion)
    run.conclusion, run.actor = None, by.login
    _join_group(repo, run)


@route("POST actions/runs/<int:run>/cancel", needs="actions", status=202)
def cancel(repo: Repo, by: Token, run: WorkflowRun) -> None:
    if run.status == "completed":
        raise Refusal(409, "Cannot cancel a workflow run that is completed.")
    end_early(repo, run, f"The run was canceled by @{by.login}.")


def end_early(repo: Repo, run: WorkflowRun, annotation: str) -> None:
    """A run that has started goes on to its `steer` job, which has `if: always()`."""
    run.cancellation = annotation
    if run.status in ("queued", "pending"):
        finish(repo, run, "cancelled")
    else:
        run.interrupt()


def group_of(run: WorkflowRun) -> str | None:
    """Return the `concurrency` group, as in workflows/. It holds one run that may run, and one that is pending."""
    if run.workflow == WORKFLOW:
        # GitHub compares the names of groups without regard to case.
        return f"ralph-{run.inputs.get('ticket') or run.id}".lower()
    return {SWEEP_WORKFLOW: "ralph-sweep", BASE_WORKFLOW: f"ralph-base-{run.event}"}.get(run.workflow)


def _join_group(repo: Repo, run: WorkflowRun) -> None:
    """Make the run wait if its concurrency group is taken. It replaces the run that was waiting."""
    others = _others_in_group(repo, run)
    for other in (other for other in others if other.status == "pending"):
        end_early(repo, other, "Canceling since a higher priority waiting request exists")
    run.status = "pending" if any(other.status != "completed" for other in others) else "queued"


def _others_in_group(repo: Repo, run: WorkflowRun) -> list[WorkflowRun]:
    unfinished = (other for other in repo.runs if other.status != "completed" and other is not run)
    return [other for other in unfinished if group_of(run) and group_of(other) == group_of(run)]


@route("GET actions/runs/<int:run>/jobs", needs="actions", key="jobs")
def list_jobs(repo: Repo, run: WorkflowRun) -> list[object]:
    return [Payloads(repo).job(run, job) for job in run.own_jobs]


def upload(repo: Repo, run: WorkflowRun, name: str, folder: Path) -> None:
    """Upload as upload-artifact does: hidden files are skipped, and an empty folder gives no artifact."""
    found = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    shown = [path for path in found if not any(part[0] == "." for part in path.parts)]
    if shown and not repo.settings.artifact_storage_is_full:
        with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
            for path in shown:
                archive.write(folder / path, path)
        repo.artifacts.append(RunArtifact(repo.next_id(), run.id, name, zipped.getvalue(), repo.now()))


@route("GET actions/runs/<int:run_id>/artifacts", Payloads.artifact, needs="actions", key="artifacts")
def list_artifacts(repo: Repo, run_id: int) -> list[RunArtifact]:
    return [artifact for artifact in repo.artifacts if artifact.run == run_id]


@route("GET actions/artifacts/<int:item>/zip", needs="actions")
@route("GET actions/jobs/<int:item>/logs", needs="actions")
def download(repo: Repo, item: int) -> Response:
    return redirect(f"{repo.site.url}/storage/{repo.name}/{item}")


@route.get("/storage/<owner>/<name>/<int:item>")
def stored(owner: str, name: str, item: int) -> bytes:
    """Serve an artifact or a log after a redirect. Like GitHub's storage, this refuses a GitHub token."""
    if request.authorization:
        raise Refusal(401, "Server failed to authenticate the request.")
    repo = current_site().repos[f"{owner}/{name}"]
    blobs = {each.id: each.zipped for each in repo.artifacts} | {job.id: job.log for job in repo.jobs()}
    if not blobs.get(item):
        raise Refusal(404, "The specified blob does not exist.")
    return blobs[item]


def new_check(repo: Repo, name: str, commit: str, suite: int, app: int = ACTIONS_APP) -> CheckRun:
    repo.check_runs.append(check := CheckRun(repo.next_id(), name, commit, suite, app, repo.now()))
    return check


@route("GET commits/<commit>/check-runs", Payloads.check_run, needs="checks", key="check_runs")
def checks_on(repo: Repo, commit: str, check_name: str = "") -> list[CheckRun]:
    """Return the latest check of each name in each suite, newest first."""
    latest = {(check.suite, check.name): check for check in repo.check_runs if check.commit == commit}
    return [check for check in reversed(latest.values()) if check_name in ("", check.name)]


@route("GET check-runs/<int:check_id>/annotations", Payloads.annotation, needs="checks")
def list_annotations(repo: Repo, check_id: int) -> list[tuple[str, int, str]]:
    return [note for job in repo.jobs() if job.id == check_id for note in job.annotations]


@route("POST statuses/<sha>", Payloads.status, needs="statuses")
def set_status(
    repo: Repo,
    by: Token,
    sha: str,
    context: str = "default",
    state: str = "",
    description: str = "",
    target_url: str | None = None,
) -> CommitStatus:
    if state not in ("error", "failure", "pending", "success"):
        raise invalid("state is not included in the list")
    status = CommitStatus(repo.next_id(), context, sha, state, repo.now(), description, target_url)
    repo.statuses.append(status)
    repo.emit(RepoEvent("status", "", by, status=status))
    return status


def statuses_on(repo: Repo, commit: str) -> list[CommitStatus]:
    return list({status.context: status for status in repo.statuses if status.commit == commit}.values())


@route("GET commits/<commit>/status", needs="statuses")
def combined_status(repo: Repo, commit: str) -> Response:
    latest, shown = statuses_on(repo, commit), Payloads(repo)
    states = {status.state for status in latest}
    # With no statuses at all, the combined state is "pending".
    state = "failure" if states & {"failure", "error"} else "success" if states == {"success"} else "pending"
    url = f"{shown.api}/commits/{commit}"
    about = {"sha": commit, "repository": shown.repository(), "commit_url": url, "url": f"{url}/status"}
    return page(latest, shown.status, "statuses", state=state, **about)
