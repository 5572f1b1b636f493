"""Starts workflow runs, finds them and how they ended, and downloads their artifacts."""

import re
import tempfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice, takewhile
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from ralph_bot.github.client import Client, Endpoints, GitHubError, Json, NotPermitted, RateLimited, Uncertain, ignoring
from ralph_bot.github.repo_address import SWEEP_WORKFLOW, WORKFLOW
from ralph_bot.loop.model.facts import Run
from ralph_bot.loop.model.result import Failure, Fault
from ralph_bot.loop.model.ticket import Ticket

_READ, _WRITE = "actions: read", "actions: write"
# A job that runs out of time counts as cancelled.
_CUT_SHORT = ("failure", "cancelled", "timed_out", "startup_failure")
# A ticket's runs are among the newest, and each entry is large because it includes two repository objects.
_SHORT_PAGE = 30
# A job that runs out of time also ends as cancelled. Only its annotation tells the two apart.
_TIMED_OUT = "exceeded the maximum execution time"
# actions/work/action.yml writes these.
NO_AGENT = "Ralph started no agent, because"
CANNOT_UPLOAD = f"{NO_AGENT} an artifact could not be uploaded."
# The result of a `work` job that finds a cancel which came too late for the run that it was meant for.
CANCELLED_EARLIER = Failure(fault=Fault.WITHDRAWN, message="Someone cancelled the run before this one.")
_WORK_ACTION = "/actions/work@"
# Enterprise Server 3.19 refuses a dispatch that has this key.
_RUN_DETAILS = "return_run_details"


@dataclass(frozen=True)
class TicketRun:
    id: int
    url: str
    has_started: bool
    has_ended: bool
    attempt: int
    is_cancelled: bool
    is_for_ticket: bool


@dataclass(frozen=True)
class Artifact:
    id: int
    size: int
    name: str


@dataclass(frozen=True)
class RunJob:
    id: int
    name: str
    status: str
    conclusion: str | None
    steps: list[Json]

    @property
    def step(self) -> str:
        """Return the name of the step that is running, or else of the first that failed."""
        running = [step for step in self.steps if step["status"] == "in_progress"]
        failed = [step for step in self.steps if step["conclusion"] == "failure"]
        return next((step["name"] for step in running or failed), "")


@dataclass(frozen=True)
class Recent:
    # The status of each unfinished dispatched run, under every word of its name. One of the words is its ticket id.
    unfinished: dict[str, str] = field(default_factory=dict)
    # The issues and pull requests with a run that failed or was cut short, and no later one that succeeded.
    failed: set[int] = field(default_factory=set)
    # When the last run for each issue or pull request was created.
    last_run: dict[int, datetime] = field(default_factory=dict)


def result_artifact_prefix(ticket_id: str) -> str:
    return f"ralph-result-{ticket_id}-"


def _ticket_run(run: Json, ticket: Ticket) -> TicketRun:
    return TicketRun(
        id=run["id"],
        url=run["html_url"],
        has_started=run["status"] not in ("queued", "pending", "requested", "waiting"),
        has_ended=run["status"] == "completed",
        attempt=run.get("run_attempt", 1),
        is_cancelled=run["conclusion"] == "cancelled",
        # Another branch's copy of the workflow is not trusted.
        is_for_ticket=run["event"] == "workflow_dispatch"
        and ticket.id in run["display_title"].split()
        and run["head_branch"] == ticket.default_branch
        and run["head_repository"]["id"] == run["repository"]["id"],
    )


class Actions(Endpoints):
    def runs_of(self, ticket: Ticket) -> list[TicketRun]:
        return self.runs_by_ticket([ticket])[ticket.id]

    def runs_by_ticket(self, tickets: Collection[Ticket]) -> dict[str, list[TicketRun]]:
        """Return each ticket's runs, oldest first, from one listing."""
        listed = self._runs_since(min(ticket.issued_at for ticket in tickets), _SHORT_PAGE) if tickets else []
        listed.sort(key=lambda run: run["id"])
        parsed = ((each, [_ticket_run(run, each) for run in listed]) for each in tickets)
        return {each.id: [run for run in runs if run.is_for_ticket] for each, runs in parsed}

    def run_urls(self, tickets: Collection[Ticket]) -> dict[str, str]:
        """Return the address of each ticket's run, or of the list of runs if GitHub does not tell."""
        urls = {ticket.id: f"{self._client.address.url}/actions" for ticket in tickets}
        with suppress(GitHubError):
            listed = self.runs_by_ticket(tickets).items()
            urls |= {ticket: min(runs, key=lambda run: run.has_ended).url for ticket, runs in listed if runs}
        return urls

    def recent(self, since: datetime) -> Recent:
        recent = Recent()
        for run in reversed(self._runs_since(since)):
            if run["event"] == "workflow_dispatch" and run["status"] != "completed":
                recent.unfinished.update(dict.fromkeys(run["display_title"].split(), run["status"]))
            for number in map(int, re.findall(r"#(\d+)", run["display_title"])):
                if run["conclusion"] != "skipped":
                    recent.last_run[number] = datetime.fromisoformat(run["created_at"])
                if run["conclusion"] in _CUT_SHORT:
                    recent.failed.add(number)
                elif run["conclusion"] == "success":
                    recent.failed.discard(number)
        return recent

    def _runs_since(self, moment: datetime, per_page: int = 100, at_least: int = 0) -> list[Json]:
        """List recent runs. A filter would use GitHub's search, which stops at 1,000 runs and can lag by days."""
        path, since = f"actions/workflows/{WORKFLOW}/runs", moment - timedelta(minutes=1)
        newest_first = self._client.pages(path, "workflow_runs", needs=_READ, per_page=per_page)
        with ignoring(404):
            first = list(islice(newest_first, at_least))
            return [*first, *takewhile(lambda run: datetime.fromisoformat(run["created_at"]) >= since, newest_first)]
        return []

    def result_of(self, run: TicketRun, ticket: Ticket) -> Artifact | None:
        return self._first_upload(run.id, result_artifact_prefix(ticket.id))

    def open_file(self, run: int, name: str) -> IO[bytes] | None:
        """Open one of the run's files for people, if it uploaded any. It stays readable without its folder."""
        if (artifact := self._first_upload(run, "ralph-files-")) is None:
            return None
        with tempfile.TemporaryDirectory(prefix="ralph-") as folder:
            self.download(artifact, path := Path(folder, "files.zip"))
            with ZipFile(path) as archive:
                return archive.open(name)

    def _first_upload(self, run: int, prefix: str) -> Artifact | None:
        found = (item for item in self.artifacts_of(run) if item.name.startswith(prefix))
        return min(found, key=lambda item: item.id, default=None)

    def artifacts_of(self, run: int) -> list[Artifact]:
        artifacts = self._client.pages(f"actions/runs/{run}/artifacts", "artifacts", needs=_READ)
        return [Artifact(item["id"], item["size_in_bytes"], item["name"]) for item in artifacts if not item["expired"]]

    def delete(self, artifact: Artifact) -> None:
        with ignoring(404):
            self._client.call("DELETE", f"actions/artifacts/{artifact.id}", needs=_WRITE)

    def jobs_of(self, run: TicketRun) -> list[RunJob]:
        jobs = sorted(self._client.pages(f"actions/runs/{run.id}/jobs", "jobs", needs=_READ), key=lambda job: job["id"])
        return [
            RunJob(job["id"], job["name"], job["status"], job["conclusion"], job.get("steps") or []) for job in jobs
        ]

    def unfinished_on(self, commit: str) -> list[int]:
        runs = self._client.pages("actions/runs", "workflow_runs", needs=_READ, head_sha=commit)
        return [run["id"] for run in runs if run["status"] != "completed"]

    def newest_runs(self, ticket: Ticket) -> list[TicketRun]:
        """Return the runs since the ticket was opened, and the older ones that the same request lists."""
        return [_ticket_run(run, ticket) for run in self._runs_since(ticket.issued_at, at_least=99)]

    def earlier_result_exists(self, ticket: Ticket, runs: list[TicketRun], own_run: int | None) -> bool:
        earlier = [run for run in runs if run.is_for_ticket and (run.id != own_run or run.attempt > 1)]
        return any(self.result_of(run, ticket) for run in earlier)

    def download(self, artifact: Artifact, target: Path) -> None:
        path = f"actions/artifacts/{artifact.id}/zip"
        with self._client.download(path, _READ) as response, target.open("wb") as file:
            file.writelines(response.iter_content(1 << 16))

    def dispatch(self, default_branch: str, issue: int, ticket: str, asks_for_run: bool = True) -> str:
        """Return the address of the new run, if GitHub gives it."""
        path, details = f"actions/workflows/{WORKFLOW}/dispatches", {_RUN_DETAILS: True} if asks_for_run else {}
        body = {"ref": default_branch, "inputs": {"issue": str(issue), "ticket": ticket}, **details}
        try:
            return str((self._client.call("POST", path, body, needs=_WRITE) or {}).get("html_url", ""))
        except (Uncertain, RateLimited, NotPermitted):
            raise
        except GitHubError as error:
            if asks_for_run and _RUN_DETAILS in str(error):
                return self.dispatch(default_branch, issue, ticket, asks_for_run=False)
            fix = f"Make sure that .github/workflows/{WORKFLOW} is on the default branch, and enabled."
            raise NotPermitted(f"Ralph cannot start its workflow. {error}. {fix}", error.status) from error

    def dispatch_sweep(self, default_branch: str) -> None:
        path = f"actions/workflows/{SWEEP_WORKFLOW}/dispatches"
        self._client.call("POST", path, {"ref": default_branch}, needs=_WRITE)

    def cancel(self, run: int) -> None:
        """Cancel the run. Its `steer` job still runs, and so do the steps that upload its checkpoint."""
        with ignoring(409):
            self._client.call("POST", f"actions/runs/{run}/cancel", {}, needs=_WRITE)

    def rerun_failed_jobs(self, run: int) -> None:
        """Re-run a run's failed jobs. A refusal is ignored, because the checks will show what happened."""
        try:
            self._client.call("POST", f"actions/runs/{run}/rerun-failed-jobs", {}, needs=_WRITE)
        except GitHubError as error:
            if not error.is_refusal:
                raise

    def set_enabled(self, workflow: str, enabled: bool) -> None:
        verb = "enable" if enabled else "disable"
        try:
            self._client.call("PUT", f"actions/workflows/{workflow}/{verb}", needs=_WRITE)
        except GitHubError as error:
            # With the App server there is no sweep workflow; and disabling a disabled one is refused.
            if error.status != 404 and "not active" not in str(error):
                raise


def ending_of(client: Client, run: TicketRun, is_over: bool) -> Run:
    """Find out how the run's `work` job ended. `is_over` says that it is known to have ended."""
    # If someone has renamed it, it is still the first, because `steer` waits for it.
    work = min(Actions(client).jobs_of(run), key=lambda job: job.name != "work", default=None)
    if work is None:
        return Run(run.url, run.has_started, is_over, run.is_cancelled, agent_may_have_run=not run.is_cancelled)
    if not (is_over or work.status == "completed"):
        return Run(run.url, started=True, ended=False)
    notes = None
    if work.conclusion != "success":
        # Without the permission, a job that timed out is taken for a cancelled one, which spends nothing more.
        with suppress(NotPermitted):
            notes = client.find(f"check-runs/{work.id}/annotations", needs="checks: read", per_page=100)
    messages = "\n".join(note["message"] or "" for note in notes or ())
    was_skipped = any(_WORK_ACTION in step["name"] and step["conclusion"] == "skipped" for step in work.steps)
    # A job whose runner was lost can have no steps either.
    never_started = not work.steps and work.conclusion == "cancelled"
    return Run(
        run.url,
        started=True,
        ended=True,
        cancelled=work.conclusion == "cancelled" and _TIMED_OUT not in messages,
        agent_may_have_run=not (NO_AGENT in messages or was_skipped or never_started),
        cannot_upload=CANNOT_UPLOAD in messages,
    )
