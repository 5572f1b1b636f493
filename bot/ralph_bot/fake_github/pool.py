"""Executes a repository's queued runs at the same time, as GitHub's hosted runners do."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from time import sleep

from ralph_bot.fake_github.models import WorkflowRun
from ralph_bot.fake_github.runner import Runner

# As many as an account on GitHub's free plan has.
RUNNERS = 20
_POLL_SECONDS = 0.05


class RunnerPool:
    """Leaving the `with` block waits for the runs that have started."""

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
            sleep(_POLL_SECONDS)
        ended, self._running = wait(self._running, _POLL_SECONDS, FIRST_COMPLETED)
        for each in ended:
            each.result()
