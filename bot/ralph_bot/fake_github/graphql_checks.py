"""A commit's checks as GraphQL objects."""

from ralph_bot.fake_github.models import Token
from ralph_bot.fake_github.payloads import Json
from ralph_bot.fake_github.repository import Repo


def contexts(repo: Repo, viewer: Token, commit: str) -> list[Json]:
    for permission in ("checks", "statuses"):
        repo.require(viewer, permission, "read")
    jobs = {(job.suite, job.name): job for job in repo.check_runs if job.commit == commit}
    statuses = {status.context: status for status in repo.statuses if status.commit == commit}
    return [
        *({"__typename": "CheckRun", "name": job.name, "status": job.status.upper()} for job in jobs.values()),
        *({"__typename": "StatusContext", "context": name, "state": s.state.upper()} for name, s in statuses.items()),
    ]


def suites(repo: Repo, viewer: Token, commit: str) -> list[Json]:
    for permission in ("checks", "actions"):
        repo.require(viewer, permission, "read")
    return [
        {
            "status": run.status.upper(),
            "conclusion": run.conclusion and run.conclusion.upper(),
            "workflowRun": {"workflow": {"name": run.name}},
        }
        for run in repo.runs
        if run.commit == commit
    ]
