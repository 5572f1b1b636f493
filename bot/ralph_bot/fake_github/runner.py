"""Starts `work` and `steer` as Actions would: each a process of its own, with its own token and permissions."""

import json
import random
import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from ralph_bot.attempt.agents.registry import KEY_NAMES
from ralph_bot.fake_github import runs
from ralph_bot.fake_github.action_sources import resolve_error
from ralph_bot.fake_github.ci import Ci
from ralph_bot.fake_github.instance import Instance, Repo
from ralph_bot.fake_github.models import ACTIONS_APP, ACTIONS_LOGIN, CheckRun, Token, WorkflowRun
from ralph_bot.fake_github.processes import Launcher
from ralph_bot.github.actions import result_artifact_prefix
from ralph_bot.github.repo_address import BASE_WORKFLOW, OWN_WORKFLOWS, RELAY_WORKFLOW, SWEEP_WORKFLOW, WORKFLOW
from ralph_bot.github.run_endings import CANNOT_UPLOAD
from ralph_bot.store.git_ref import read_state, state_ref

WORK_PERMISSIONS = dict.fromkeys(("contents", "actions", "issues", "pull_requests"), "read")
STEER_PERMISSIONS = {
    **dict.fromkeys(("contents", "issues", "pull_requests", "actions"), "write"),
    **dict.fromkeys(("checks", "statuses"), "read"),
}
# A job with this variable has `id-token: write`.
ID_TOKEN_URL = "ACTIONS_ID_TOKEN_REQUEST_URL"
SWEEP_INTERVAL = 600
# GitHub drops most ticks of a frequent schedule.
TICKS_KEPT = 0.25
_ACTIONS = Token(ACTIONS_LOGIN)


def _conclusion(run: WorkflowRun, failed: bool) -> str:
    return "cancelled" if run.cancellation else "failure" if failed else "success"


def _end_job(job: CheckRun, conclusion: str, log: str, *errors: str) -> None:
    job.status, job.conclusion, job.log = "completed", conclusion, log.encode()
    job.steps = {"Set up job": "success", f"Run ralph/ralph/actions/{job.name}@main": conclusion}
    job.annotations = [(".github", 1, error) for error in errors if error]


@dataclass
class Runner:
    site: Instance
    repo: Repo
    launch: Launcher
    # Cancels the job that has this token.
    interrupt: Callable[[str], None]
    # What every job starts from, and what only `steer` gets.
    env: dict[str, str]
    steer_env: dict[str, str] = field(default_factory=dict)
    steer_permissions: dict[str, str] = field(default_factory=lambda: dict(STEER_PERMISSIONS))
    work_permissions: dict[str, str] = field(default_factory=lambda: dict(WORK_PERMISSIONS))
    ci: list[Ci] = field(default_factory=list)
    # Called between an iteration's two jobs.
    after_work: Callable[[WorkflowRun], None] = lambda run: None
    chance: random.Random = field(default_factory=lambda: random.Random(1))

    def queued(self, ci: bool | None = None) -> WorkflowRun | None:
        """Return the oldest queued run. `ci` limits the search to the repository's own CI, or to Ralph's runs."""
        known = (*OWN_WORKFLOWS, *(workflow.workflow for workflow in self.ci))
        with self.site.lock:
            waiting = (run for run in self.repo.runs if run.status == "queued" and run.workflow in known)
            return next((run for run in waiting if ci in (None, run.workflow not in OWN_WORKFLOWS)), None)

    def tick(self) -> bool:
        """Advance the clock to the next scheduled sweep, and queue it. Return False if the sweep is disabled."""
        if not self.repo.workflows.get(SWEEP_WORKFLOW):
            return False
        self.site.advance(SWEEP_INTERVAL)
        while self.chance.random() > TICKS_KEPT:
            self.site.advance(SWEEP_INTERVAL)
        with self.site.lock:
            runs.ralph_run(self.repo, SWEEP_WORKFLOW, "schedule", _ACTIONS, {})
        return True

    def execute(self, run: WorkflowRun) -> None:
        if workflow := next((workflow for workflow in self.ci if workflow.workflow == run.workflow), None):
            workflow.execute(run)
            return
        started, run.status = time.monotonic(), "in_progress"
        failed = False
        if run.workflow in (WORKFLOW, SWEEP_WORKFLOW):
            if "ticket" in run.inputs:
                failed = self.work(run) != 0
                self.after_work(run)
            failed = self.steer(run) != 0 or failed
        run.seconds = time.monotonic() - started
        with self.site.lock:
            if run.workflow == RELAY_WORKFLOW:
                self._relay(run)
            elif run.workflow == BASE_WORKFLOW:
                run.jobs, self.repo.workflows[SWEEP_WORKFLOW] = 1, True
                runs.dispatch(self.repo, _ACTIONS, SWEEP_WORKFLOW, self.repo.default_branch)
            runs.finish(self.repo, run, _conclusion(run, failed))

    def _relay(self, run: WorkflowRun) -> None:
        job = runs.new_check(self.repo, "relay", run.commit, run.suite)
        # A held run that someone approved has no issue: the job's `if:` drops a bot's push.
        job.status, job.conclusion = "completed", "success" if run.inputs else "skipped"
        run.jobs = int(bool(run.inputs))
        if run.inputs and self.repo.workflows.get(WORKFLOW):
            runs.dispatch(self.repo, _ACTIONS, WORKFLOW, self.repo.default_branch, run.inputs)

    def step_of(self, run: WorkflowRun) -> tuple[str, str | None] | None:
        """Return the step and story of the run's ticket, if that is still open."""
        commit = self.repo.refs.get(state_ref(int(run.inputs["issue"]))) if "ticket" in run.inputs else None
        tickets = read_state(self.repo.storage.objects, commit).state.tickets if commit else {}
        return (ticket.step.name, ticket.story) if (ticket := tickets.get(run.inputs.get("ticket", ""))) else None

    def work(self, run: WorkflowRun) -> int:
        run.step = (self.step_of(run) or (None,))[0]
        ticket, out = run.inputs["ticket"], self.site.folder / "jobs" / f"{run.id}-out"
        arguments = ["work", "--issue", run.inputs["issue"], "--ticket", ticket, "--out", str(out)]
        run.work_job = job = self._new_job(run, "work")
        if self._fails_to_start(job):
            return 1
        # The action first uploads a test artifact.
        can_upload = not self.repo.settings.artifact_storage_is_full
        code = self._job(run, arguments, self.work_permissions, self.env) if can_upload else 1
        with self.site.lock:
            _end_job(job, _conclusion(run, code != 0), run.log, run.cancellation, "" if can_upload else CANNOT_UPLOAD)
            runs.upload(self.repo, run, f"{result_artifact_prefix(ticket)}{run.attempt}", out / "result")
            runs.upload(self.repo, run, f"ralph-files-{ticket}-{run.attempt}", out / "files")
        shutil.rmtree(out, ignore_errors=True)
        return code

    def steer(self, run: WorkflowRun) -> int:
        arguments = ["steer", "--issue", run.inputs["issue"]] if "issue" in run.inputs else ["steer", "--sweep"]
        env = {name: value for name, value in self.env.items() if name not in KEY_NAMES} | self.steer_env
        run.steer_job = job = self._new_job(run, "steer")
        if self._fails_to_start(job):
            return 1
        before = len(run.log)
        code = self._job(run, arguments, self.steer_permissions, env)
        _end_job(job, "failure" if code else "success", run.log[before:])
        # The last step of actions/steer.
        may_enable = self.steer_permissions.get("actions") == "write" and SWEEP_WORKFLOW in self.repo.workflows
        if code and "issue" in run.inputs and may_enable:
            self.repo.workflows[SWEEP_WORKFLOW] = True
        return code

    def _new_job(self, run: WorkflowRun, name: str) -> CheckRun:
        return CheckRun(self.site.next_id(), name, run.commit, run.suite, ACTIONS_APP, self.site.now(), "in_progress")

    def _fails_to_start(self, job: CheckRun) -> bool:
        if error := resolve_error(self.site, self.repo):
            _end_job(job, "failure", f"##[error]{error}\n", error)
            job.steps = {"Set up job": "failure"}
        return bool(error)

    def _job(self, run: WorkflowRun, args: list[str], permissions: dict[str, str], env: Mapping[str, str]) -> int:
        folder, log = self.site.folder / "jobs" / f"{run.id}-{args[0]}", self.site.folder / "logs" / f"{run.id}.log"
        for path in (folder / "workspace", folder / "temp", log.parent):
            path.mkdir(parents=True, exist_ok=True)
        (folder / "event.json").write_text(json.dumps({"repository": {"private": self.repo.settings.private}}))
        terms = Token(ACTIONS_LOGIN, permissions, (self.repo.name,), run.id)
        tokens = {"GITHUB_TOKEN": (token := self.site.issue_token(terms))}
        if ID_TOKEN_URL in env:
            terms = replace(terms, permissions={"id-token": "write"})
            tokens["ACTIONS_ID_TOKEN_REQUEST_TOKEN"] = self.site.issue_token(terms)
        runner_env = {
            "CI": "true",
            "GITHUB_ACTIONS": "true",
            **tokens,
            "GITHUB_API_URL": self.site.api_url,
            "GITHUB_SERVER_URL": self.site.url,
            "GITHUB_REPOSITORY": self.repo.name,
            "GITHUB_RUN_ID": str(run.id),
            "GITHUB_WORKSPACE": str(folder / "workspace"),
            "GITHUB_EVENT_PATH": str(folder / "event.json"),
            "RUNNER_TEMP": str(folder / "temp"),
            "ACTIONS_RUNTIME_TOKEN": f"runtime-{token[::-1]}",
            **{f"GITHUB_{file}": str(folder / file) for file in ("ENV", "PATH", "OUTPUT", "STEP_SUMMARY")},
        }
        run.jobs += 1
        if args[0] == "work":
            run.interrupt = lambda: self.interrupt(token)
        try:
            return self.launch(args, {**env, **runner_env}, folder / "workspace", log)
        finally:
            # A token ends with its job.
            for secret in tokens.values():
                del self.site.tokens[secret]
            run.log = log.read_text(errors="replace") if log.exists() else ""
            if (folder / "STEP_SUMMARY").exists():
                run.summary += (folder / "STEP_SUMMARY").read_text()
            shutil.rmtree(folder, ignore_errors=True)
