"""The server's tasks, and where they wait: for a thread, or for their time."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class RepoTask:
    """Steers one issue or pull request or, with no number, sweeps the repository. Equal tasks run once."""

    repo: str
    number: int | None = None
    # A thorough sweep also steers loops that wait for a person, in case a comment's webhook was lost.
    thorough: bool = False
    # For the log: why, and the id of the delivery that asked.
    cause: str = field(default="", compare=False)
    delivery: str = field(default="", compare=False)
    failures: int = field(default=0, compare=False)

    @property
    def about(self) -> dict[str, object]:
        return {"repo": self.repo, "issue": self.number, "cause": self.cause, "delivery": self.delivery}

    @property
    def kind(self) -> str:
        return "sweep" if self.number is None else "wake"


Admission = Literal["queued", "coalesced", "refused"]


class Pool:
    """Threads that repositories share in turn, with one task each at a time. So one that hangs blocks one thread."""

    def __init__(
        self, run: Callable[[RepoTask], None], workers: int, capacity: int = 20_000, per_repo: int = 500
    ) -> None:
        self._perform, self._workers = run, workers
        self._capacity, self._per_repo = capacity, per_repo
        lock = threading.Lock()
        self._work, self._idle = threading.Condition(lock), threading.Condition(lock)
        # Repositories in the order of their turns, each with its tasks in order of arrival. Wake-ups go first.
        self._lanes: dict[str, dict[str, dict[RepoTask, None]]] = {"wake": {}, "sweep": {}}
        self._busy: set[str] = set()
        self._open = True
        self._waiting = 0

    @property
    def unfinished(self) -> int:
        with self._work:
            return self._waiting + len(self._busy)

    def start(self) -> None:
        for number in range(self._workers):
            threading.Thread(target=self._serve, name=f"steer-{number}", daemon=True).start()

    def submit(self, task: RepoTask) -> Admission:
        """Queue a task. One that is already running is queued again, because it may have read GitHub too early."""
        with self._work:
            lane = self._lanes[task.kind]
            tasks = lane.get(task.repo, {})
            if task in tasks:
                return "coalesced"
            if not self._open or self._waiting >= self._capacity or len(tasks) >= self._per_repo:
                return "refused"
            lane.setdefault(task.repo, tasks)[task] = None
            self._waiting += 1
            self._work.notify()
            return "queued"

    def close(self, timeout: float) -> int:
        """Stop accepting tasks, finish the wake-ups if time allows, and return the number of tasks left."""
        with self._work:
            self._open = False
            self._waiting -= sum(map(len, self._lanes["sweep"].values()))
            self._lanes["sweep"].clear()
            self._work.notify_all()
            self._idle.wait_for(lambda: not (self._waiting or self._busy), timeout)
            left, self._waiting = self._waiting + len(self._busy), 0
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

    def _take(self) -> RepoTask | None:
        with self._work:
            while True:
                for lane in self._lanes.values():
                    if repo := next((repo for repo in lane if repo not in self._busy), None):
                        tasks = lane.pop(repo)
                        del tasks[task := next(iter(tasks))]
                        if tasks:
                            lane[repo] = tasks
                        self._busy.add(repo)
                        self._waiting -= 1
                        return task
                if not self._open:
                    return None
                self._work.wait()


class Timers:
    """Holds delayed tasks, in memory only. After a restart the sweep schedules them again."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._set: dict[RepoTask, tuple[float, RepoTask]] = {}

    def __len__(self) -> int:
        return len(self._set)

    def set(self, task: RepoTask, seconds: float) -> None:
        """Schedule a task. If it is already scheduled the earlier time wins, since each run schedules the next."""
        due = self._clock() + seconds
        with self._lock:
            if task not in self._set or due < self._set[task][0]:
                self._set[task] = (due, task)

    def take_due(self) -> list[RepoTask]:
        with self._lock:
            due = [task for task, (moment, _) in self._set.items() if moment <= self._clock()]
            return [self._set.pop(task)[1] for task in due]
