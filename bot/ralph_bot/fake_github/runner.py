"""Starts `work` and `steer` as Actions would: each a process of its own, with its own token and permissions."""

import json
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from pathlib import Path

from ralph_bot.attempt.agents.registry import KEY_NAMES
from ralph_bot.fake_github import runs
from ralph_bot.fake_github.ci import Ci
from ralph_bot.fake_github.instance import Instance, Repo
from ralph_bot.fake_github.models import ACTIONS_APP, ACTIONS_LOGIN, CheckRun, Token, WorkflowRun
from ralph_bot.github.actions import CANNOT_UPLOAD, result_artifact_prefix
from ralph_bot.github.repo_address import (
    BASE_WORKFLOW,
    CHORES_WORKFLOW,
    OWN_WORKFLOWS,
    RELAY_WORKFLOW,
    SWEEP_WORKFLOW,
    WORKFLOW,
)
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
# As many as an account on GitHub's free plan has.
RUNNERS = 20
_POLL_SECONDS = 0.05
_ACTIONS = Token(ACTIONS_LOGIN)
# Runs `ralph` with these arguments, environment and folder, appends its output to the file, and gives its exit status.
Launcher = Callable[[Sequence[str], Mapping[str, str], Path, Path], int]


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
            elif run.workflow in (BASE_WORKFLOW, CHORES_WORKFLOW):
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
        run.work_job = job = self.new_job(run, "work")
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
        run.steer_job = job = self.new_job(run, "steer")
        before = len(run.log)
        code = self._job(run, arguments, self.steer_permissions, env)
        _end_job(job, "failure" if code else "success", run.log[before:])
        # The last step of actions/steer.
        may_enable = self.steer_permissions.get("actions") == "write" and SWEEP_WORKFLOW in self.repo.workflows
        if code and "issue" in run.inputs and may_enable:
            self.repo.workflows[SWEEP_WORKFLOW] = True
        return code

    def new_job(self, run: WorkflowRun, name: str) -> CheckRun:
        return CheckRun(self.site.next_id(), name, run.commit, run.suite, ACTIONS_APP, self.site.now(), "in_progress")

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


class JobProcesses:
    """Runs the jobs' `ralph` commands as processes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.is_closed = False
        # By their job's token.
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def launch(self, arguments: Sequence[str], env: Mapping[str, str], cwd: Path, log: Path) -> int:
        # -P keeps the work tree off the import path.
        command, token = [sys.executable, "-P", "-m", "ralph_bot", *arguments], env["GITHUB_TOKEN"]
        with self._lock, log.open("ab") as output:
            if self.is_closed:
                return -signal.SIGKILL
            process = subprocess.Popen(
                command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
            self._running[token] = process
        try:
            return process.wait()
        finally:
            with self._lock:
                self._running.pop(token).kill()

    def interrupt(self, token: str) -> None:
        """Send the signal with which Actions cancels a job."""
        if process := self._running.get(token):
            process.send_signal(signal.SIGINT)

    def close(self) -> None:
        """End the running jobs, and start no more. SIGTERM lets `work` end its agent too."""
        with self._lock:
            self.is_closed = True
            for process in self._running.values():
                process.terminate()


class RunnerPool:
    """Executes queued runs at the same time. Leaving the `with` block waits for the runs that have started."""

    def __init__(
        self, runner: Runner, size: int = RUNNERS, execute: Callable[[WorkflowRun], None] | None = None
    ) -> None:
        self._runner, self._size, self._execute = runner, size, execute or runner.execute
        self._threads = ThreadPoolExecutor(size)
        self._running: set[Future[None]] = set()

    def __enter__(self) -> "RunnerPool":
        return self

    def __exit__(self, *raised: object) -> None:
        self._threads.shutdown()

    @property
    def is_idle(self) -> bool:
        return not self._running and self._runner.queued() is None

    def start_queued(self) -> list[WorkflowRun]:
        """Start the queued runs for which a runner is free, oldest first, and return them."""
        started = []
        with self._runner.site.lock:
            while len(self._running) < self._size and (run := self._runner.queued()):
                run.status = "in_progress"
                self._running.add(self._threads.submit(self._execute, run))
                started.append(run)
        return started

    def wait(self) -> None:
        """Wait a moment, or until a run ends. An error of the fake's own in that run is raised here."""
        if not self._running:
            time.sleep(_POLL_SECONDS)
        ended, self._running = wait(self._running, _POLL_SECONDS, FIRST_COMPLETED)
        for each in ended:
            each.result()
