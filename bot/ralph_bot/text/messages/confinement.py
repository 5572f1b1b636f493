"""Says what confinement blocked, and how to allow it."""

import json
from collections.abc import Collection, Iterable

from ralph_bot.config import Config
from ralph_bot.config.hosts import matches_any, split_host
from ralph_bot.loop.model.result import MAX_BLOCKED_HOSTS
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Status


def line_that_allows(config: Config, hosts: Iterable[str]) -> str:
    return f"allowed_hosts = {json.dumps(list(dict.fromkeys([*config.allowed_hosts, *hosts])))}"


def blocked_hosts(state: State, allowed: Collection[str] = ()) -> list[str]:
    """Return the hosts that were refused to the last run, and to each step that has not succeeded since."""
    if state.status in (Status.READY, Status.MERGED):
        return []
    latest = {(run.step, run.story): run for run in state.current_runs}
    unfinished = {None, *(story.id for story in state.stories_that_are("open", "blocked"))}
    runs = (run for run in latest.values() if (run.failure and run.story in unfinished) or run is state.ledger[-1])
    hosts = dict.fromkeys(
        host for run in runs for host in (run.failure and run.failure.blocked_hosts) or run.blocked_hosts
    )
    return [host for host in hosts if not matches_any(*split_host(host), allowed)][:MAX_BLOCKED_HOSTS]


def blocked_hosts_note(state: State, config: Config) -> list[str]:
    """Return a line for the terminal, if any host was blocked."""
    if not (hosts := blocked_hosts(state, config.allowed_hosts)):
        return []
    return [
        f"Blocked hosts: {', '.join(hosts)}. This line of configuration allows them: {line_that_allows(config, hosts)}"
    ]
