"""The work behind the routes: the pool, the timer and the sweep of the installations."""

import shutil
import tempfile
import threading
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ralph_bot.errors import RalphError
from ralph_bot.github.app import SERVER_PERMISSIONS, App, Installation
from ralph_bot.server import logs, metrics
from ralph_bot.server.settings import Settings
from ralph_bot.server.task_runner import TaskResult, run_in_process
from ralph_bot.server.tasks import Admission, Pool, RepoTask, Timers

THOROUGH_EVERY = 6
# Seconds, by the number of earlier failures.
RETRY_PAUSES = {0: 5, 1: 30, 2: 120, 3: 600}
_TICK = 0.25
# A token must outlast the task that takes it.
_MARGIN = 20 * 60


class Service:
    def __init__(self, settings: Settings, app: App) -> None:
        self._settings, self._app = settings, app
        self._pool, self._timers = Pool(self._perform, settings.workers), Timers()
        self._stopping = threading.Event()
        self._folder = Path(tempfile.mkdtemp(prefix="ralph-server-"))
        # Each repository's token, and until when it is good. No lock is needed, because its tasks run one at a time.
        self._tokens: dict[str, tuple[str, float]] = {}
        # Sweeps made, by installation: one that cannot be listed does not make the others' sweeps thorough.
        self._sweeps: Counter[int] = Counter()

    def start(self) -> None:
        metrics.unfinished.set_function(lambda: self._pool.unfinished)
        metrics.alarms.set_function(lambda: len(self._timers))
        self._pool.start()
        for job in (self._submit_due_tasks, self._sweep_for_ever):
            threading.Thread(target=job, daemon=True).start()

    def stop(self, timeout: float) -> None:
        """Stop the service. An unfinished task is picked up later, as it would be after a crash."""
        self._stopping.set()
        left = self._pool.close(timeout)
        shutil.rmtree(self._folder, ignore_errors=True)
        logs.info("stopped", unfinished=left)

    def submit(self, task: RepoTask) -> Admission:
        admission = self._pool.submit(task)
        metrics.submitted.labels(admission).inc()
        if admission == "refused":
            self._timers.set(RepoTask(task.repo, thorough=True, cause="overflow"), RETRY_PAUSES[1])
        return admission

    def _submit_due_tasks(self) -> None:
        while not self._stopping.wait(_TICK):
            for task in self._timers.take_due():
                self.submit(task)

    def _token(self, repo: str) -> str:
        if repo not in self._tokens or time.time() >= self._tokens[repo][1]:
            grant = self._app.grant(repo, SERVER_PERMISSIONS)
            self._tokens[repo] = grant.token, time.time() + grant.lifetime - _MARGIN
        return self._tokens[repo][0]

    def _perform(self, task: RepoTask) -> None:
        started = time.monotonic()
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            result = run_in_process(task, self._settings.address(task.repo), self._token(task.repo), self._folder)
        except Exception as error:
            result = TaskResult(fault=logs.error_fields(error))
        for follow_up, pause in result.later.items():
            if pause > 0:
                self._timers.set(follow_up, pause)
            else:
                self.submit(follow_up)
        seconds = time.monotonic() - started
        if result.fault:
            self._tokens.pop(task.repo, None)
            if retry_in := RETRY_PAUSES.get(task.failures):
                self._timers.set(replace(task, failures=task.failures + 1), retry_in)
            logs.error(f"{task.kind} failed", **task.about, **result.fault, retry_in=retry_in)
        else:
            logs.info(f"{task.kind} done", **task.about, status=result.status, seconds=round(seconds, 3))
        metrics.tasks.labels(task.kind, "failed" if result.fault else "done").inc()
        metrics.task_seconds.labels(task.kind).observe(seconds)

    def _sweep_for_ever(self) -> None:
        """Sweep at each interval. The first sweep is thorough, because webhooks were lost before the start."""
        interval, pause, failures = self._settings.sweep_interval, 0.0, 0
        while not self._stopping.wait(pause):
            try:
                swept = [self._sweep(each) for each in self._app.installations() if self._settings.allows(each.owner)]
            except Exception as error:
                swept = [False]
                logs.error("the installations could not be listed", **logs.error_fields(error))
            metrics.sweeps.labels("done" if all(swept) else "failed").inc()
            if all(swept):
                metrics.last_sweep.set_to_current_time()
                pause, failures = interval, 0
            else:
                pause, failures = min(interval, RETRY_PAUSES.get(failures, interval)), failures + 1

    def _sweep(self, installation: Installation) -> bool:
        """Submit a sweep of each of its repositories, and return whether all could be listed."""
        thorough = self._sweeps[installation.id] % THOROUGH_EVERY == 0
        try:
            for repo in self._app.repositories(installation):
                if thorough or repo.has_open_issues:
                    self.submit(RepoTask(repo.name, thorough=thorough, cause="sweep"))
        except RalphError as error:
            logs.error("repositories could not be listed", **logs.error_fields(error), owner=installation.owner)
            return False
        self._sweeps[installation.id] += 1
        return True
