"""What /metrics shows. The route is open, so no label names a repository or an owner."""

from prometheus_client import Counter, Gauge, Histogram

deliveries = Counter("ralph_deliveries", "Webhook deliveries.", ["event", "outcome"])
submitted = Counter("ralph_submissions", "Tasks offered to the pool.", ["outcome"])
tasks = Counter("ralph_tasks", "Tasks that have ended.", ["kind", "outcome"])
task_seconds = Histogram("ralph_task_seconds", "Time per task.", ["kind"], buckets=(0.5, 1, 2, 5, 15, 60, 300))
token_requests = Counter("ralph_token_requests", "Requests to /token.", ["outcome"])
sweeps = Counter("ralph_sweeps", "Listings of the installations.", ["outcome"])
last_sweep = Gauge("ralph_last_sweep_timestamp_seconds", "The last complete listing.")
unfinished = Gauge("ralph_tasks_unfinished", "Tasks waiting or under way.")
alarms = Gauge("ralph_alarms", "Tasks set for later.")
