"""Finds out how a run's `work` job ended: whether a person cancelled it, and whether an agent may have started."""

from contextlib import suppress

from ralph_bot.github.actions import TicketRun
from ralph_bot.github.client import Client, Json, NotPermitted
from ralph_bot.loop.model.facts import Run
from ralph_bot.loop.model.result import Failure, Fault

# A job that runs out of time also ends as cancelled. Only its annotation tells the two apart.
_TIMED_OUT = "exceeded the maximum execution time"
# actions/work/action.yml writes these.
NO_AGENT = "Ralph started no agent, because"
CANNOT_UPLOAD = f"{NO_AGENT} an artifact could not be uploaded."
# The result of a `work` job that finds a cancel which came too late for the run that it was meant for.
CANCELLED_EARLIER = Failure(fault=Fault.WITHDRAWN, message="Someone cancelled the run before this one.")
_WORK_ACTION = "/actions/work@"


def ending_of(client: Client, run: TicketRun, is_over: bool) -> Run:
    """`is_over` says that the run's `work` job is known to have ended."""
    jobs = list(client.pages(f"actions/runs/{run.id}/jobs", "jobs", needs="actions: read"))
    # If someone has renamed it, it is still the first, because `steer` waits for it.
    work = min(jobs, key=lambda job: (job["name"] != "work", job["id"]), default=None)
    if work is None:
        return Run(run.url, run.has_started, is_over, run.is_cancelled, agent_may_have_run=not run.is_cancelled)
    if not (is_over or work["status"] == "completed"):
        return Run(run.url, started=True, ended=False)
    messages = _annotations(client, work) if work["conclusion"] != "success" else ""
    steps = work.get("steps") or []
    was_skipped = any(_WORK_ACTION in step["name"] and step["conclusion"] == "skipped" for step in steps)
    # A job whose runner was lost can have no steps either.
    never_started = not steps and work["conclusion"] == "cancelled"
    return Run(
        run.url,
        started=True,
        ended=True,
        cancelled=work["conclusion"] == "cancelled" and _TIMED_OUT not in messages,
        agent_may_have_run=not (NO_AGENT in messages or was_skipped or never_started),
        cannot_upload=CANNOT_UPLOAD in messages,
    )


def _annotations(client: Client, job: Json) -> str:
    """Without the permission, a job that timed out is taken for a cancelled one, which spends nothing more."""
    with suppress(NotPermitted):
        found = client.find(f"check-runs/{job['id']}/annotations", needs="checks: read", per_page=100)
        return "\n".join(annotation["message"] or "" for annotation in found or ())
    return ""
