"""Holds delayed tasks, in memory only. After a restart the sweep schedules them again."""

import threading
import time
from collections.abc import Callable

from ralph_bot.server.task import Task


class Timers:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._set: dict[Task, tuple[float, Task]] = {}

    def __len__(self) -> int:
        return len(self._set)

    def set(self, task: Task, seconds: float) -> None:
        """Schedule a task. If it is already scheduled the earlier time wins, since each run schedules the next."""
        due = self._clock() + seconds
        with self._lock:
            if task not in self._set or due < self._set[task][0]:
                self._set[task] = (due, task)

    def take_due(self) -> list[Task]:
        now = self._clock()
        with self._lock:
            due = [task for moment, task in self._set.values() if moment <= now]
            for task in due:
                del self._set[task]
        return due
