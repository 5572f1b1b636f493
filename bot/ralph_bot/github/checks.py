"""Reads the checks on a commit, and the reasons for their failures."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Literal
from urllib.parse import quote

from ralph_bot.github.client import Client, Json, ignoring
from ralph_bot.github.repo_address import OWN_WORKFLOWS
from ralph_bot.github.repo_settings import RepoSettings
from ralph_bot.loop.model.facts import Check, Checks
from ralph_bot.loop.model.steps import FailedCheck
from ralph_bot.text.sanitize.escape import plain, shortened
from ralph_bot.text.sanitize.excerpt import failing_step

CheckVerdict = Literal["pending", "passed", "skipped", "failed", "held", "needs_person"]
_OWN = {f".github/workflows/{name}" for name in OWN_WORKFLOWS}
_VERDICTS: dict[str | None, CheckVerdict] = {
    "success": "passed",
    "pending": "pending",
    "neutral": "skipped",
    "skipped": "skipped",
    "action_required": "needs_person",
    "startup_failure": "needs_person",
    "stale": "needs_person",
}
# These checks are about the pull request's formalities, and no code change can fix them.
_NOT_ABOUT_CODE = re.compile(
    r"(?i)\b(cla|dco|easycla|cla-?assistant|approvals?|sign-?off|wip|(pr|pull request)[ -]title|semantic pull request"
    r"|(required?|check|enforce)[ -]labels?)\b"
)
# GitHub adds a job's matrix values to its name, as in `lint (packages/approvals)`.
_MATRIX_VALUES = re.compile(r"(?<=\S) \(.*\)$")
_ABOUT_CODE = re.compile(r"(?i)\b(tests?|e2e|build|compile|type-?check|coverage)\b")
_CHECKS, _STATUSES, _ACTIONS = "checks: read", "statuses: read", "actions: read"


class CommitChecks:
    def __init__(self, client: Client, ignored: Sequence[str]) -> None:
        self._client = client
        self._ignored = [pattern.lower() for pattern in ignored]

    def on(self, commit: str, base_branch: str) -> Checks:
        runs, jobs = self._runs_and_jobs(commit)
        for run in runs:
            run["path"] = run["path"].partition("@")[0]
            run["name"] = run.get("name") or run["path"]
        by_suite = {run["check_suite_id"]: run for run in runs}
        # A run that skipped every job, as one for a label or an edit may, supersedes no run that did something.
        runs.sort(key=lambda run: (run["conclusion"] != "skipped", run["id"]))
        newest = {(run["path"], run["event"]): run for run in runs}
        current = {r["id"]: r for r in newest.values() if r["path"] not in _OWN and not self._ignores(r["name"])}
        reruns = {run["id"] for run in current.values() if self._was_rerun(run)}

        checks, satisfied, explained = [], set(), set()
        for job in _latest(jobs, by_suite):
            run = by_suite.get(_suite_of(job))
            if run and run["id"] not in current:
                satisfied |= {(job["name"], None)} if self._ignores(run["name"]) else set()
                continue
            check = _job_check(job, run, was_rerun=bool(run and run["id"] in reruns))
            if run and check.verdict not in ("passed", "skipped"):
                explained.add(run["id"])
            # A dispatched run's jobs attach to the commit, but GitHub does not let them satisfy a requirement.
            if not run or run["event"] != "workflow_dispatch":
                satisfied |= {(check.name, None), (check.name, (job["app"] or {}).get("id"))}
            checks.append(check)
        checks += [extra for run in current.values() if (extra := _run_check(run, run["id"] in explained))]
        statuses = [_status_check(status) for status in self._statuses(commit)]

        required, must_be_current = self._required(base_branch)
        missing = {name for name, app in required - satisfied if all(status.name != name for status in statuses)}
        return Checks(
            reported=tuple(check for check in (*checks, *statuses) if not self._ignores(check.name)),
            required_missing=tuple(sorted(name for name in missing if not self._ignores(name))),
            must_be_current=must_be_current,
        )

    def red_among(self, names: Iterable[str], commit: str) -> frozenset[str]:
        """Return the names that fail on the commit. Each is queried by name, since Ralph's runs add many checks."""
        red = {status["context"] for status in self._statuses(commit) if status["state"] in ("failure", "error")}
        for name in set(names) - red:
            jobs = self._client.pages(f"commits/{commit}/check-runs", "check_runs", needs=_CHECKS, check_name=name)
            done = [job for job in jobs if job["conclusion"] in ("success", "failure", "timed_out")]
            if done and max(done, key=lambda job: job["id"])["conclusion"] != "success":
                red.add(name)
        return frozenset(red)

    def explain(self, check: Check) -> FailedCheck:
        parts = [check.summary]
        if check.has_annotations:
            notes = self._client.call("GET", f"check-runs/{check.id}/annotations", needs=_CHECKS, per_page=20)
            parts += [f"{note['path']}:{note['start_line']}: {note['message']}" for note in notes if note["message"]]
        text = shortened(plain("\n".join(part for part in parts if part)), 3000)
        log = self._log(check.id) if check.run else ""
        return FailedCheck(name=check.name, url=check.url, excerpt=f"{text}\n\n{log}".strip())

    def _was_rerun(self, run: Json) -> bool:
        """A run that a person approved is attempt 2, but its first attempt ran no job. Only a red run is looked up."""
        attempt: int = run.get("run_attempt", 1)
        if attempt != 2 or run["conclusion"] in (None, "success", "skipped"):
            return attempt > 1
        first = self._client.find(f"actions/runs/{run['id']}/attempts/1", needs=_ACTIONS)
        return first is None or "action_required" not in (first["status"], first["conclusion"])

    def _log(self, job: int) -> str:
        with ignoring(404, 410), self._client.download(f"actions/jobs/{job}/logs", _ACTIONS) as response:
            return failing_step(_lines(response.iter_content(1 << 16)))
        return "GitHub has no log for this job."

    def _ignores(self, name: str) -> bool:
        return any(name.lower() == pattern or fnmatchcase(name.lower(), pattern) for pattern in self._ignored)

    def _runs_and_jobs(self, commit: str) -> tuple[list[Json], list[Json]]:
        """Return a commit's runs and jobs. If the search index seems to lag, also read the newest runs."""
        found = self._client.pages("actions/runs", "workflow_runs", needs=_ACTIONS, head_sha=commit)
        runs = {run["check_suite_id"]: run for run in found}
        jobs = list(self._client.pages(f"commits/{commit}/check-runs", "check_runs", needs=_CHECKS))
        suites = {_suite_of(job) for job in jobs if (job["app"] or {}).get("slug") == "github-actions"}
        if not runs or suites - runs.keys():
            newest = self._client.call("GET", "actions/runs", needs=_ACTIONS, per_page=100)["workflow_runs"]
            runs = {run["check_suite_id"]: run for run in newest if run["head_sha"] == commit} | runs
        return list(runs.values()), jobs

    def _statuses(self, commit: str) -> Iterator[Json]:
        return self._client.pages(f"commits/{commit}/status", "statuses", needs=_STATUSES)

    def _required(self, branch: str) -> tuple[set[tuple[str, int | None]], bool]:
        rules = []
        with ignoring(403, 404):
            rules = RepoSettings(self._client).rules(branch)
        terms = [rule.terms for rule in rules if "required_status_checks" in rule.terms]
        required = {(c["context"], c.get("integration_id")) for term in terms for c in term["required_status_checks"]}
        about = self._client.call("GET", f"branches/{quote(branch, safe='')}", needs="contents: read")
        classic = about.get("protection", {}).get("required_status_checks", {})
        if classic.get("enforcement_level") != "off":
            required |= {(context, None) for context in classic.get("contexts", ())}
        return required, any(term["strict_required_status_checks_policy"] for term in terms)


def _suite_of(job: Json) -> Json:
    return (job["check_suite"] or {}).get("id")


def _latest(jobs: Iterable[Json], by_suite: dict[int, Json]) -> Iterable[Json]:
    """Drop superseded check runs. GitHub does that only within one suite."""
    latest = {}
    for job in sorted(jobs, key=lambda job: job["id"]):
        # Two jobs of one workflow may share a name, and neither replaces the other.
        latest[job["id"] if _suite_of(job) in by_suite else ((job["app"] or {}).get("id"), job["name"])] = job
    return latest.values()


def _job_check(job: Json, run: Json, was_rerun: bool) -> Check:
    cannot_rerun = job["conclusion"] == "cancelled" and (was_rerun or not run)
    verdict: CheckVerdict = _VERDICTS.get(job["conclusion"], "failed")
    if job["status"] != "completed":
        verdict = "held" if job["status"] == "waiting" else "pending"
    elif verdict == "failed" and run and run["status"] != "completed":
        # Its run is still going, or going again.
        verdict = "pending"
    elif verdict == "failed" and (_is_a_formality(job["name"]) or cannot_rerun):
        verdict = "needs_person"
    output = job["output"]
    return Check(
        name=job["name"],
        verdict=verdict,
        url=job["html_url"] if run else job["details_url"] or job["html_url"] or "",
        id=job["id"],
        summary="\n".join(filter(None, (output["title"], output["summary"], output["text"]))),
        has_annotations=bool(output["annotations_count"]),
        run=run["id"] if run else None,
        was_rerun=was_rerun,
        is_external=not run,
    )


def _run_check(run: Json, explained: bool) -> Check | None:
    """Return a check for what a run's jobs do not show. Jobs that wait for others do not exist yet."""
    verdict: CheckVerdict
    if "action_required" in (run["status"], run["conclusion"]):
        verdict = "held"
    elif explained:
        return None
    elif run["status"] != "completed":
        verdict = "pending"
    elif run["conclusion"] in ("success", "skipped", "neutral"):
        return None
    else:
        verdict = "needs_person"
    return Check(name=run["name"], verdict=verdict, url=run["html_url"], id=run["id"])


def _is_a_formality(name: str) -> bool:
    # A reusable workflow's job is named after its caller too, as in `build / DCO`.
    name = _MATRIX_VALUES.sub("", name)
    return bool(_NOT_ABOUT_CODE.search(name.replace("/", " "))) and not _ABOUT_CODE.search(name.rpartition(" / ")[2])


def _status_check(status: Json) -> Check:
    verdict: CheckVerdict = _VERDICTS.get(status["state"], "failed")
    if verdict == "failed" and _is_a_formality(status["context"]):
        verdict = "needs_person"
    url, summary = status["target_url"] or "", status["description"] or ""
    return Check(status["context"], verdict, url, status["id"], summary, is_external=True)


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    rest = b""
    for chunk in chunks:
        whole, _, rest = (rest[:2000] + chunk).rpartition(b"\n")
        if whole:
            yield from whole.decode(errors="replace").split("\n")
    yield rest.decode(errors="replace")
