"""What /metrics shows. The route is open, so no label names a repository or an owner."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self, unfinished: Callable[[], float], timers: Callable[[], float]) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.deliveries = Counter("ralph_deliveries", "Webhook deliveries.", ("event", "outcome"), registry=registry)
        self.submitted = Counter("ralph_submissions", "Tasks offered to the pool.", ("outcome",), registry=registry)
        self.tasks = Counter("ralph_tasks", "Tasks that have ended.", ("kind", "outcome"), registry=registry)
        self.task_seconds = Histogram(
            "ralph_task_seconds", "Time per task.", ("kind",), buckets=(0.5, 1, 2, 5, 15, 60, 300), registry=registry
        )
        self.swaps = Counter("ralph_token_requests", "Requests to /token.", ("outcome",), registry=registry)
        self.sweeps = Counter("ralph_sweeps", "Listings of the installations.", ("outcome",), registry=registry)
        self.last_sweep = Gauge("ralph_last_sweep_timestamp_seconds", "The last complete listing.", registry=registry)
        Gauge("ralph_tasks_unfinished", "Tasks waiting or under way.", registry=registry).set_function(unfinished)
        Gauge("ralph_alarms", "Tasks set for later.", registry=registry).set_function(timers)
