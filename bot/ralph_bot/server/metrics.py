"""What /metrics shows. The route is open, so no label names a repository or an owner."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.5, 1, 2, 5, 15, 60, 300)


class Metrics:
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
