"""The work behind the routes: the pool, the timer and the sweep of the installations."""

import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from ralph_bot.errors import RalphError
from ralph_bot.github.app import SERVER_PERMISSIONS, App
from ralph_bot.server import logs
from ralph_bot.server.settings import Settings
from ralph_bot.server.task_runner import TaskResult, run_in_process
from ralph_bot.server.tasks import Admission, Pool, Task, Timers

THOROUGH_EVERY = 6
RETRY_PAUSES = (5, 30, 120, 600)
_TICK = 0.25
_SECONDS = (0.5, 1, 2, 5, 15, 60, 300)
# A token must outlast the task that takes it.
_MARGIN = 20 * 60


class Service:
    def __init__(self, settings: Settings, app: App) -> None:
        self._settings, self._app, self._tokens = settings, app, Tokens(app)
        self._pool, self._timers = Pool(self._perform, settings.workers), Timers()
        self._stopping = threading.Event()
        self._folder = Path(tempfile.mkdtemp(prefix="ralph-server-"))
        self.metrics = Metrics(lambda: self._pool.unfinished, lambda: len(self._timers))

    def start(self) -> None:
        self._pool.start()
        for job in (self._submit_due_tasks, self._sweep_for_ever):
            threading.Thread(target=job, daemon=True).start()

    def stop(self, timeout: float) -> None:
        """Stop the service. An unfinished task is picked up later, as it would be after a crash."""
        self._stopping.set()
        left = self._pool.close(timeout)
        shutil.rmtree(self._folder, ignore_errors=True)
        logs.info("stopped", unfinished=left)

    def submit(self, task: Task) -> Admission:
        admission = self._pool.submit(task)
        self.metrics.submitted.labels(admission).inc()
        if admission == "refused":
            self._timers.set(Task(task.repo, thorough=True, cause="overflow"), RETRY_PAUSES[1])
        return admission

    def _later(self, task: Task, seconds: float) -> None:
        if seconds <= 0:
            self.submit(task)
        else:
            self._timers.set(task, seconds)

    def _submit_due_tasks(self) -> None:
        while not self._stopping.wait(_TICK):
            for task in self._timers.take_due():
                self.submit(task)

    def _perform(self, task: Task) -> None:
        started = time.monotonic()
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            result = run_in_process(task, self._settings.address(task.repo), self._tokens.get(task.repo), self._folder)
        except Exception as error:
            result = TaskResult(fault=logs.describe_error(error))
        for follow_up, pause in result.later:
            self._later(follow_up, pause)
        seconds = time.monotonic() - started
        if result.fault:
            self._tokens.forget(task.repo)
            retry_in = RETRY_PAUSES[task.failures] if task.failures < len(RETRY_PAUSES) else None
            if retry_in:
                self._timers.set(replace(task, failures=task.failures + 1), retry_in)
            logs.error(f"{task.kind} failed", **task.about, **result.fault, retry_in=retry_in)
        else:
            logs.info(f"{task.kind} done", **task.about, status=result.status, seconds=round(seconds, 3))
        self.metrics.tasks.labels(task.kind, "failed" if result.fault else "done").inc()
        self.metrics.task_seconds.labels(task.kind).observe(seconds)

    def _sweep_for_ever(self) -> None:
        """Sweep at each interval. The first sweep is thorough, because webhooks were lost before the start."""
        interval, pause, failures = self._settings.sweep_interval, 0.0, 0
        # Sweeps made, by installation: one that cannot be listed does not make the others' sweeps thorough.
        counts: dict[int, int] = {}
        while not self._stopping.wait(pause):
            try:
                complete = self._sweep_installations(counts)
            except Exception as error:
                complete = False
                logs.error("the installations could not be listed", **logs.describe_error(error))
            self.metrics.sweeps.labels("done" if complete else "failed").inc()
            if complete:
                self.metrics.last_sweep.set_to_current_time()
            failures = 0 if complete else failures + 1
            pause = min(interval, RETRY_PAUSES[failures - 1]) if 0 < failures <= len(RETRY_PAUSES) else interval

    def _sweep_installations(self, counts: dict[int, int]) -> bool:
        complete = True
        for installation in self._app.installations():
            if not self._settings.allows(installation.owner):
                continue
            count = counts.get(installation.id, 0)
            thorough = count % THOROUGH_EVERY == 0
            try:
                for repo in self._app.repositories(installation):
                    if thorough or repo.has_open_issues:
                        self.submit(Task(repo.name, thorough=thorough, cause="sweep"))
                counts[installation.id] = count + 1
            except RalphError as error:
                complete = False
                logs.error("repositories could not be listed", **logs.describe_error(error), owner=installation.owner)
        return complete


class Metrics:
    """What /metrics shows. The route is open, so no label names a repository or an owner."""

    def __init__(self, unfinished: Callable[[], float], timers: Callable[[], float]) -> None:
        self.registry = reg = CollectorRegistry()
        ProcessCollector(registry=reg)
        self.deliveries = Counter("ralph_deliveries", "Webhook deliveries.", ("event", "outcome"), registry=reg)
        self.submitted = Counter("ralph_submissions", "Tasks offered to the pool.", ("outcome",), registry=reg)
        self.tasks = Counter("ralph_tasks", "Tasks that have ended.", ("kind", "outcome"), registry=reg)
        self.task_seconds = Histogram("ralph_task_seconds", "Time per task.", ("kind",), buckets=_SECONDS, registry=reg)
        self.token_requests = Counter("ralph_token_requests", "Requests to /token.", ("outcome",), registry=reg)
        self.sweeps = Counter("ralph_sweeps", "Listings of the installations.", ("outcome",), registry=reg)
        self.last_sweep = Gauge("ralph_last_sweep_timestamp_seconds", "The last complete listing.", registry=reg)
        Gauge("ralph_tasks_unfinished", "Tasks waiting or under way.", registry=reg).set_function(unfinished)
        Gauge("ralph_alarms", "Tasks set for later.", registry=reg).set_function(timers)


class Tokens:
    """Caches the server's installation tokens. It needs no lock, because a repository's tasks run one at a time."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._held: dict[str, tuple[str, float]] = {}

    def get(self, repo: str) -> str:
        token, good_until = self._held.get(repo, ("", 0.0))
        if time.time() >= good_until:
            grant = self._app.grant(repo, SERVER_PERMISSIONS)
            token = grant.token
            self._held[repo] = (token, time.time() + grant.lifetime - _MARGIN)
        return token

    def forget(self, repo: str) -> None:
        self._held.pop(repo, None)
