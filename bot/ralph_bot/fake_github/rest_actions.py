"""REST: workflow runs, artifacts, check runs and commit statuses."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from flask import redirect, request

from ralph_bot.fake_github import runs
from ralph_bot.fake_github.models import CheckRun, Refusal, or_404
from ralph_bot.fake_github.routing import Call, Routes, page

route = Routes("actions")
_SEARCH_TERMS = {"actor", "branch", "check_suite_id", "created", "event", "head_sha", "status"}
_MAX_FOUND = 1000


@route("GET /actions/runs", reads="actions")
@route("GET /actions/workflows/<workflow>/runs", reads="actions")
def list_runs(call: Call, workflow: str | None = None) -> Any:
    if workflow and workflow not in call.repo.workflows:
        raise Refusal(404, "Not Found")
    wanted = request.args.get
    since = datetime.fromisoformat(request.args["created"].removeprefix(">=")) if wanted("created") else None
    found = [
        run
        for run in reversed(call.repo.runs)
        if workflow in (None, run.workflow)
        and wanted("event") in (None, run.event)
        and wanted("status") in (None, run.status, run.conclusion)
        and wanted("head_sha") in (None, run.commit)
        and (since is None or run.created_at >= since)
    ]
    if _SEARCH_TERMS & request.args.keys():
        indexed = call.repo.now() - timedelta(seconds=call.repo.settings.search_lag)
        found = [run for run in found if run.created_at <= indexed][:_MAX_FOUND]
    return page(found, call.json.run, "workflow_runs")


@route("POST /actions/workflows/<workflow>/dispatches")
def dispatch(call: Call, workflow: str) -> None:
    runs.dispatch(call.repo, call.by, workflow, call.body["ref"], call.body.get("inputs", {}))


@route("PUT /actions/workflows/<workflow>/<any(enable, disable):switch>")
def switch_workflow(call: Call, workflow: str, switch: str) -> None:
    call.repo.require(call.by, "actions", "write")
    if not or_404(call.repo.workflows.get(workflow)) and switch == "disable":
        raise Refusal(403, "Unable to disable a workflow that is not active.")
    call.repo.workflows[workflow] = switch == "enable"


@route("GET /actions/runs/<int:run_id>/attempts/<int:number>", reads="actions")
def get_attempt(call: Call, run_id: int, number: int) -> Any:
    run = call.repo.run(run_id)
    if not 1 <= number <= run.attempt:
        raise Refusal(404, "Not Found")
    if number < run.attempt:
        run = replace(run, status="completed", conclusion=run.earlier[number - 1], earlier=run.earlier[: number - 1])
    return call.json.run(run)


@route("POST /actions/runs/<int:run_id>/rerun-failed-jobs")
def rerun(call: Call, run_id: int) -> Any:
    runs.rerun(call.repo, call.by, call.repo.run(run_id))
    return {}, 201


@route("POST /actions/runs/<int:run_id>/cancel")
def cancel(call: Call, run_id: int) -> Any:
    runs.cancel(call.repo, call.by, call.repo.run(run_id))
    return {}, 202


@route("GET /actions/runs/<int:run_id>/jobs", reads="actions")
def list_jobs(call: Call, run_id: int) -> Any:
    run = call.repo.run(run_id)
    return page(run.own_jobs, lambda job: call.json.job(run, job), "jobs")


@route("POST /actions/runs/<int:run_id>/approve")
def approve(call: Call, run_id: int) -> Any:
    runs.approve(call.repo, call.by, call.repo.run(run_id))
    return {}, 201


@route("GET /actions/runs/<int:run_id>/artifacts", reads="actions")
def list_artifacts(call: Call, run_id: int) -> Any:
    return page([item for item in call.repo.artifacts if item.run == run_id], call.json.artifact, "artifacts")


@route("DELETE /actions/artifacts/<int:item>")
def delete_artifact(call: Call, item: int) -> None:
    call.repo.require(call.by, "actions", "write")
    call.repo.artifacts.remove(or_404(next((found for found in call.repo.artifacts if found.id == item), None)))


@route("GET /actions/artifacts/<int:item>/zip", reads="actions")
@route("GET /actions/jobs/<int:item>/logs", reads="actions")
def download(call: Call, item: int) -> Any:
    return redirect(f"{call.site.url}/storage/{call.repo.name}/{item}")


@route("GET /commits/<commit>/check-runs", reads="checks")
def list_check_runs(call: Call, commit: str) -> Any:
    latest: dict[tuple[int, str], CheckRun] = {}
    for check in call.repo.check_runs:
        if check.commit == commit and request.args.get("check_name") in (None, check.name):
            latest[check.suite, check.name] = check
    return page(list(latest.values())[::-1], call.json.check_run, "check_runs")


@route("GET /check-runs/<int:check_id>/annotations", reads="checks")
def list_annotations(call: Call, check_id: int) -> Any:
    checks = [*call.repo.check_runs, *(job for run in call.repo.runs for job in run.own_jobs)]
    found = [note for check in checks if check.id == check_id for note in check.annotations]
    return page(found, lambda note: call.json.annotation(*note))


@route("GET /commits/<commit>/status", reads="statuses")
def combined_status(call: Call, commit: str) -> Any:
    latest = list({status.context: status for status in call.repo.statuses if status.commit == commit}.values())
    states = {status.state for status in latest}
    # With no statuses at all, the combined state is "pending".
    state = "failure" if states & {"failure", "error"} else "success" if states == {"success"} else "pending"
    url = f"{call.json.api}/commits/{commit}"
    about = {"sha": commit, "repository": call.json.repository(), "commit_url": url, "url": f"{url}/status"}
    return page(latest, call.json.status, "statuses", state=state, **about)


@route("POST /statuses/<commit>")
def create_status(call: Call, commit: str) -> Any:
    body = {"context": "default", "description": "", "target_url": None} | call.body
    status = runs.set_status(
        call.repo, call.by, commit, body["context"], body["state"], body["description"], body["target_url"]
    )
    return call.json.status(status), 201
