"""A fixed number of threads, which repositories share in turn."""

import threading
from collections.abc import Callable
from typing import Literal

from ralph_bot.server.task import Task

Admission = Literal["queued", "coalesced", "refused"]


class Pool:
    """Runs at most one task for each repository at a time, so one that hangs blocks only a single thread."""

    def __init__(self, run: Callable[[Task], None], workers: int, capacity: int = 20_000, per_repo: int = 500) -> None:
        self._perform, self._workers = run, workers
        self._capacity, self._per_repo = capacity, per_repo
        lock = threading.Lock()
        self._work, self._idle = threading.Condition(lock), threading.Condition(lock)
        # Repositories in the order of their turns, each with its tasks in order of arrival. Wake-ups go first.
        self._lanes: dict[str, dict[str, dict[Task, None]]] = {"wake": {}, "sweep": {}}
        self._busy: set[str] = set()
        self._open = True
        self.waiting = 0

    @property
    def running(self) -> int:
        return len(self._busy)

    @property
    def unfinished(self) -> int:
        with self._work:
            return self.waiting + self.running

    def start(self) -> None:
        for number in range(self._workers):
            threading.Thread(target=self._serve, name=f"steer-{number}", daemon=True).start()

    def submit(self, task: Task) -> Admission:
        """Queue a task. One that is already running is queued again, because it may have read GitHub too early."""
        with self._work:
            lane = self._lanes[task.kind]
            tasks = lane.get(task.repo, {})
            if task in tasks:
                return "coalesced"
            if not self._open or self.waiting >= self._capacity or len(tasks) >= self._per_repo:
                return "refused"
            lane.setdefault(task.repo, tasks)[task] = None
            self.waiting += 1
            self._work.notify()
            return "queued"

    def close(self, timeout: float) -> int:
        """Stop accepting tasks, finish the wake-ups if time allows, and return the number of tasks left."""
        with self._work:
            self._open = False
            self.waiting -= sum(map(len, self._lanes["sweep"].values()))
            self._lanes["sweep"].clear()
            self._work.notify_all()
            self._idle.wait_for(lambda: not (self.waiting or self._busy), timeout)
            left, self.waiting = self.waiting + self.running, 0
            self._lanes["wake"].clear()
            return left

    def _serve(self) -> None:
        while task := self._take():
            try:
                self._perform(task)
            finally:
                with self._work:
                    self._busy.remove(task.repo)
                    self._work.notify()
                    self._idle.notify_all()

    def _take(self) -> Task | None:
        with self._work:
            while True:
                for lane in self._lanes.values():
                    if repo := next((repo for repo in lane if repo not in self._busy), None):
                        tasks = lane.pop(repo)
                        del tasks[task := next(iter(tasks))]
                        if tasks:
                            lane[repo] = tasks
                        self._busy.add(repo)
                        self.waiting -= 1
                        return task
                if not self._open:
                    return None
                self._work.wait()
